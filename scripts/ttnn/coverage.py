"""Reports the share of the ttnn wheel's single-chip kernels that the emulator's API covers.

A kernel is covered if

- each include, its helper headers' too, is ttnn's own, a standard header or one of ours;
- each tt-metal function that it calls, itself or through any helper that it names, is in our
  headers and is called by a kernel of `tests/kernel_api_cases`, whose values the tests check;
- each tt-metal type and constant that it names is in our headers;
- g++ accepts it with our headers, as `trial.py` describes.

The first three go by name, and count both sides of every `#if`, unless the chip decides it.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cpp
import trial

ROOT = Path(__file__).resolve().parents[2]
TESTS = ROOT / "tests/kernel_api_cases"
# Its tests look at reports, and not at values.
BROKEN = TESTS / "mistakes.cpp"
GOALS = {"dataflow": 90, "compute": 80}

STANDARD = re.compile(
    r"[a-z_]+|(std(int|def|bool|lib)|string|math|limits|assert|float|sys/types)\.h"
)
SEVERAL_CHIPS = re.compile(r"fabric|socket|ethernet|erisc|(^|/)eth_")
# Where the wheel declares what kernels can call.
DECLARATIONS = (
    "hw/inc",
    "hw/ckernels/blackhole",
    "tt-llk/tt_llk_blackhole",
    "tools/profiler",
)
NOT_BLACKHOLE = re.compile(r"quasar|wormhole|tt-2xx|ethernet|/udm/")


@dataclass
class Kernel:
    path: Path
    kind: str
    lacks: set[str]


def our_headers(scratch: Path) -> Path:
    """Many of the emulator's headers are generated. A new project gets a copy of them all."""
    # These are the targets that `cargo test --workspace` has already built.
    build = ["cargo", "build", "-q", "--locked", "--workspace", "--bin=kmr", "--test=cli"]
    subprocess.run(build, cwd=ROOT, check=True)
    kmr = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "debug/kmr"
    subprocess.run([kmr, "new", scratch / "project"], stdout=subprocess.DEVNULL, check=True)
    return scratch / "project/.komorebi/include"


def our_names(folder: Path) -> set[str]:
    """Every name in the emulator's headers, once the preprocessor has expanded their macros."""
    names: set[str] = set()
    headers = [folder / "komorebi/emulator/prelude.h"] + [
        path
        for path in sorted(folder.rglob("*.h*"))
        # The prelude and tt-metal's headers include what they need of these.
        if not path.is_relative_to(folder / "komorebi") and path.name != "kmx.h"
    ]
    # Each header refuses one of the two, with an error that does not stop the output.
    text = "".join(f'#include "{path}"\n' for path in headers)
    for processor in ("COMPILE_FOR_TRISC", "COMPILE_FOR_BRISC"):
        command = ["g++", "-E", "-dD", f"-D{processor}", f"-I{folder}"]
        done = subprocess.run(
            [*command, "-xc++", "-"], input=text, capture_output=True, text=True, check=False
        )
        if "fatal error" in done.stderr:
            sys.exit(done.stderr)
        for path, part in re.findall(r'(?ms)^# \d+ "(.*?)"(.*?)(?=^# \d+ "|\Z)', done.stdout):
            if Path(path).is_relative_to(folder):
                names.update(re.findall(r"[A-Za-z_]\w*", cpp.NOISE.sub(" ", part)))
    return names


class Wheel:
    def __init__(self, folder: Path, scratch: Path) -> None:
        self.folder = folder
        self.own = folder / "ttnn"
        self.functions = {"get_vararg", "get_common_vararg"}  # a build generates these
        self.methods: set[str] = set()
        self.constants: set[str] = set()
        for place in DECLARATIONS:
            for path in (folder / "tt_metal" / place).rglob("*.h*"):
                if not NOT_BLACKHOLE.search(str(path.relative_to(folder))):
                    self.functions |= cpp.read(path).functions
                    self.constants |= cpp.read(path).constants
                    # The classes that kernels hold are all here.
                    if place == "hw/inc":
                        self.methods |= cpp.read(path).methods
        self.headers = our_headers(scratch)
        self.trial = trial.Trial(self.headers, scratch, self.own, self.functions | self.constants)
        self.ours = our_names(self.headers)
        # A method's name has a dot before it. A test's own functions prove nothing.
        self.tested: set[str] = set()
        for source in map(cpp.read, set(TESTS.rglob("*.*")) - {BROKEN}):
            for text in (source.text, *source.bodies.values()):
                functions, methods, _ = cpp.uses(text)
                self.tested |= functions - (source.functions - self.constants)
                self.tested |= {f".{name}" for name in methods - source.functions}

    def sources(self, kernel: Path) -> tuple[list[cpp.Source], set[str]]:
        """A kernel with the ttnn headers that it reaches, and its other includes."""
        seen, others = [kernel], set()
        for path in seen:
            for name in cpp.read(path).includes:
                found = find(name, path.parent, self.own)
                if not found:
                    others.add(name)
                elif found not in seen:
                    seen.append(found)
        return [cpp.read(path) for path in seen], others

    def lacks(self, sources: list[cpp.Source], includes: set[str]) -> set[str]:
        lacks = {
            f"<{name}>"
            for name in includes
            if not STANDARD.fullmatch(name) and not (self.headers / name).is_file()
        }
        own = {name for source in sources for name in source.bodies}
        own |= {name for source in sources for name in source.enumerators}
        own_functions = {name for source in sources for name in source.functions}
        texts, reached = [sources[0].text, *sources[0].bodies.values()], set[str]()
        for text in texts:
            functions, methods, names = cpp.uses(text)
            for name in (names & own) - reached:
                reached.add(name)
                texts += [source.bodies[name] for source in sources if name in source.bodies]
            local = own | cpp.declared(text) | cpp.declared(sources[0].text)
            called = (functions - local - own_functions) & self.functions
            # A method that both a helper and we have may be either's.
            methods = (methods - (own_functions - self.ours)) & self.methods
            for name in called | {f".{name}" for name in methods}:
                if name.lstrip(".") not in self.ours:
                    lacks.add(f"{name}()")
                elif name not in self.tested:
                    lacks.add(f"{name}() has no test")
            lacks |= (names & self.constants) - local - self.ours
            lacks |= set(re.findall(r"\.(fifo_\w+|tiles_acked|tiles_received)", text)) - self.ours
            if re.search(r"\.fifo_(?!wr_ptr|rd_ptr)\w+\s*[-+]?=[^=]", text):
                lacks.add("a store to a buffer's state")
        return lacks

    def kernels(self, only: str) -> tuple[list[Kernel], int]:
        """The single-chip kernels, and the number of the others."""
        kernels, others = [], 0
        for path in sorted(self.own.rglob("*.cpp")):
            name = str(path.relative_to(self.own))
            if "quasar" in name or not re.search(only, name):
                continue
            if not re.search(r"\bkernel_main\b", cpp.read(path).text):
                continue
            sources, includes = self.sources(path)
            if any(SEVERAL_CHIPS.search(name) for name in includes):
                others += 1
                continue
            direct = sources[0].includes
            moves = any("dataflow_api" in name or name.endswith("/noc.h") for name in direct)
            computes = not moves and any(name.startswith("api/compute") for name in includes)
            kind = "compute" if computes else "dataflow"
            kernels.append(Kernel(path, kind, self.lacks(sources, includes)))
        return kernels, others

    def compile(self, kernel: Kernel) -> None:
        if error := self.trial.failure(kernel.path, kernel.kind, self.sources(kernel.path)[0]):
            kernel.lacks.add(f"g++: {error}")


@cache
def find(name: str, beside: Path, own: Path) -> Path | None:
    """One of ttnn's own headers, looked for as its build does."""
    for folder in (beside, own.parent, own, own / "cpp"):
        path = (folder / name).resolve()
        if path.is_file() and path.is_relative_to(own):
            return path
    return None


def advise(kernels: list[Kernel], count: int) -> None:
    """Prints what to add next, each with the kernels that are covered once it is there."""
    left = [set(kernel.lacks) for kernel in kernels]
    for _ in range(count):
        worth: Counter[str] = Counter()
        for lacks in left:
            worth.update(dict.fromkeys(sorted(lacks), 10_000 // max(len(lacks), 1)))
        if not worth:
            return
        best = worth.most_common(1)[0][0]
        left = [lacks - {best} for lacks in left]
        print(f"  {sum(not lacks for lacks in left):4} {best}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="the unpacked wheel's `ttnn` folder")
    parser.add_argument("--next", type=int, default=0, help="list this many things to add next")
    parser.add_argument("--kernels", action="store_true", help="list what each kernel lacks")
    parser.add_argument("--only", default="", help="count only the paths that match this pattern")
    options = parser.parse_args()
    if not (options.wheel / "tt_metal/hw/inc/api").is_dir():
        parser.error(f"{options.wheel} is not the `ttnn` folder of an unpacked ttnn wheel")
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        wheel = Wheel(options.wheel.resolve(), Path(scratch))
        kernels, others = wheel.kernels(options.only)
        list(pool.map(wheel.compile, [kernel for kernel in kernels if not kernel.lacks]))
    print(f"{len(kernels)} single-chip kernels; {others} more use several chips")
    reached = True
    for kind, goal in GOALS.items():
        some = [kernel for kernel in kernels if kernel.kind == kind]
        covered = sum(not kernel.lacks for kernel in some)
        share = 100 * covered / max(len(some), 1)
        print(f"{kind}: {covered} of {len(some)} covered, {share:.1f}% (goal: {goal}%)")
        reached &= share >= goal
        advise(some, options.next)
        for kernel in some if options.kernels else []:
            print(f"  {kernel.path.relative_to(wheel.own)}: {', '.join(sorted(kernel.lacks))}")
    return 0 if reached else 1


if __name__ == "__main__":
    sys.exit(main())
