#!/usr/bin/env -S setsid sh
# Stands where tt-metal looks for its compiler, and runs the real one. See build_folder.rs.
folder=${0%/runtime/sfpi/*}

# The host lets go of this lock when the compile is over time, or when the host ends. `setsid` has
# given this script a process group of its own, which holds the compiler and all that it starts.
flock --shared "$KOMOREBI_METAL_COMPILE_LOCK" sh -c 'kill -KILL 0' >/dev/null 2>&1 &
watcher=$!

# Headers in these folders would not be in a kernel's snapshot, so an edit would go unnoticed.
unset CPATH CPLUS_INCLUDE_PATH
{ messages=$("$folder/sfpi/compiler/bin/riscv-tt-elf-g++" "$@" 2>&1 >&3); } 3>&1
status=$?
kill "$watcher" 2>/dev/null

if [ "$status" -ne 0 ]; then
    printf '%s\n' "$messages" >&2
elif [ -n "$messages" ]; then
    # tt-metal builds a kernel in kernels/NAME/HASH/PROCESSOR.
    kernel=${PWD%/*/*}
    printf '%s\n' "$messages" >>"$folder/warnings/${kernel##*/}"
fi
exit "$status"
