// Stands in for tt-metal's header. The shim calls nothing that takes one.
#pragma once
namespace ttsl {
template <class T>
class optional_reference;
}
