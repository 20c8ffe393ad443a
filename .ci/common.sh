# Sourced by each part of CI.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/.."

# Each crate is built once, and nothing debugs it.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0
# Our kernels must be free of warnings. With the same flags, the parts share the kernel cache.
export KOMOREBI_CXXFLAGS="-Wall -Wextra -Werror"

# Runs a command with a time limit, and says how long it took.
step() {
    local TIMEFORMAT="== took %0R s, and %0U + %0S s of CPU: ${1##*/} ${2:-}"
    echo "== ${0##*/}, ${SECONDS} s in: $*"
    time timeout --foreground --kill-after=10 2400 "$@"
}

# The simulator is written in Python, and runs about 1.5 times as fast on a build with profile-guided
# optimisation, as conda-forge's is and pyenv's is not.
install_metal_simulator() {
    local python=$PWD/target/python-3.14
    [[ -x $python/bin/python3 ]] || step micromamba create -y -q -p "$python" -c conda-forge python=3.14
    PATH=$python/bin:$PATH step scripts/with-metal-simulator true
}
