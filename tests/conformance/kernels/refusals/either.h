// Chooses between a statement that tt-metal accepts and one that it refuses. Each is in brackets.
#pragma once

#define BARE(...) \
    { __VA_ARGS__; }

#if REFUSED
#define EITHER(accepted, refused) BARE refused
#else
#define EITHER(accepted, refused) BARE accepted
#endif
