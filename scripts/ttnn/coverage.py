"""Reports the share of the ttnn wheel's single-chip kernels that the emulator's API covers.

A kernel is covered if

- each include, its helper headers' too, is ttnn's own, a standard header or one of ours;
- each tt-metal function that it calls, itself or through any helper that it names, is in our
  headers and is called by a kernel of `tests/kernel_api`, whose values those tests check;
- each tt-metal type and constant that it names is in our headers.

Both sides of every `#if` count, unless the chip decides it. Functions are matched by name, and
nothing is compiled.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cpp

ROOT = Path(__file__).resolve().parents[2]
HEADERS = ROOT / "crates/komorebi-emulator/include"
TESTS = ROOT / "tests/kernel_api/kernels"
GOALS = {"dataflow": 70, "compute": 35}

STANDARD = re.compile(r"[a-z_]+|(std(int|def|bool|lib)|string|math|limits|assert|float)\.h")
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


def our_names() -> set[str]:
    """Every name in the emulator's headers, once the preprocessor has expanded their macros."""
    names: set[str] = set()
    own = HEADERS / "komorebi"  # tt-metal's headers include what they need of these
    headers = sorted(path for path in HEADERS.rglob("*.h*") if not path.is_relative_to(own))
    with tempfile.TemporaryDirectory() as folder:
        services = Path(folder, "komorebi/emulator/services.h")  # the worker generates it
        services.parent.mkdir(parents=True)
        services.touch()
        for processor in ("COMPILE_FOR_TRISC", "COMPILE_FOR_BRISC"):
            # Each header refuses one of the two, with an error that does not stop the output.
            text = "".join(f'#include "{path}"\n' for path in headers)
            command = [
                "g++",
                "-E",
                "-dD",
                f"-D{processor}",
                f"-I{HEADERS}",
                f"-I{folder}",
            ]
            done = subprocess.run(
                [*command, "-xc++", "-"],
                input=text,
                capture_output=True,
                text=True,
                check=False,
            )
            if "fatal error" in done.stderr:
                sys.exit(done.stderr)
            for path, part in re.findall(r'(?ms)^# \d+ "(.*?)"(.*?)(?=^# \d+ "|\Z)', done.stdout):
                if Path(path).is_relative_to(HEADERS):
                    names.update(re.findall(r"[A-Za-z_]\w*", cpp.NOISE.sub(" ", part)))
    return names


class Wheel:
    def __init__(self, folder: Path) -> None:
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
        self.ours = our_names()
        self.tested: set[str] = set()
        for path in TESTS.rglob("*.*"):
            for text in (cpp.read(path).text, *cpp.read(path).bodies.values()):
                self.tested.update(*cpp.uses(text))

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
            if not STANDARD.fullmatch(name) and not (HEADERS / name).is_file()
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
            called |= (methods - own_functions) & self.methods
            # A method that both a helper and we have may be either's.
            called |= methods & self.methods & self.ours
            for name in called:
                if name not in self.ours:
                    lacks.add(f"{name}()")
                elif name not in self.tested:
                    lacks.add(f"{name}() has no test")
            lacks |= (names & self.constants) - local - self.ours
            lacks |= set(re.findall(r"\.(fifo_\w+|tiles_acked|tiles_received)", text)) - self.ours
            if re.search(r"\.fifo_\w+\s*[-+]?=[^=]", text):
                lacks.add("a store to a buffer's state")
        return lacks

    def kernels(self) -> tuple[list[Kernel], int]:
        """The single-chip kernels, and the number of the others."""
        kernels, others = [], 0
        for path in sorted(self.own.rglob("*.cpp")):
            if "quasar" in str(path.relative_to(self.own)):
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
    options = parser.parse_args()
    if not (options.wheel / "tt_metal/hw/inc/api").is_dir():
        parser.error(f"{options.wheel} is not the `ttnn` folder of an unpacked ttnn wheel")
    wheel = Wheel(options.wheel.resolve())
    kernels, others = wheel.kernels()
    print(f"{len(kernels)} single-chip kernels; {others} more use several chips")
    reached = True
    for kind, goal in GOALS.items():
        some = [kernel for kernel in kernels if kernel.kind == kind]
        covered = sum(not kernel.lacks for kernel in some)
        share = 100 * covered / len(some)
        print(f"{kind}: {covered} of {len(some)} covered, {share:.1f}% (goal: {goal}%)")
        reached &= share >= goal
        advise(some, options.next)
        for kernel in some if options.kernels else []:
            print(f"  {kernel.path.relative_to(wheel.own)}: {', '.join(sorted(kernel.lacks))}")
    return 0 if reached else 1


if __name__ == "__main__":
    sys.exit(main())
