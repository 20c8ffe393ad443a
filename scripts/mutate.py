#!/usr/bin/env python3
"""Measures how many mistakes in order and set-up the emulator names with its default settings.

A mutant is a kernel of an example or an op with one barrier, wait, init or semaphore call removed,
or exchanged with the call after it. It is wrong if its program fails with no seed or under any of
some seeds, and named if the run with no seed gives a report. No file of the checkout is changed:
an example sees the mutant through a private mount, and an op's text is replaced in a copy of the
executable that embeds it.
"""

import argparse
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
GOAL = 95
CALL = re.compile(r"\s*[\w:.]+(<.*>)?\(.*\);\s*(//.*)?")
MUTATED = re.compile(
    r"\s*(\w+_(barrier|flushed|init|uninit|init_short|hw_startup)|cb_wait_front|cb_reserve_back"
    r"|tile_regs_\w+|noc_semaphore_\w+|\w*reconfig_\w+)\b"
)
TINY_MODEL = ("decoder", "a_tiny_model_is_right_on_any_target")
# The example or test that runs each op, with its arguments.
DRIVERS = {
    **dict.fromkeys(
        ("arg-max", "attention", "embedding", "fused-gemv", "rms-norm", "rotary"), TINY_MODEL
    ),
    **dict.fromkeys(("field-algebra", "gather-scatter", "helmholtz"), ("poisson",)),
    "elementwise": ("any_target", "ops::elementwise::convert"),
    "gemm": ("matmul",),
    "matmul": ("mlp",),
    "operator": ("operator",),
}
# These show reports on purpose.
FAULTY = ("finding_a_bug", "when_it_goes_wrong")


@dataclass(frozen=True, order=True)
class Mutant:
    path: Path
    line: int
    swaps: bool
    driver: tuple[str, ...]

    def text(self) -> bytes:
        """As long as the original."""
        lines = self.path.read_bytes().split(b"\n")
        own, after = lines[self.line : self.line + 2]
        lines[self.line : self.line + 2] = [after, own] if self.swaps else [b" " * len(own), after]
        return b"\n".join(lines)

    def __str__(self) -> str:
        call = self.path.read_text().split("\n")[self.line].strip()
        verb = "swapped with the next" if self.swaps else "removed"
        return f"{self.path.relative_to(ROOT)}:{self.line + 1}: {call} {verb}"


def mutants() -> Iterator[Mutant]:
    folders: dict[Path, tuple[str, ...]] = {
        folder: (folder.name,)
        for folder in (ROOT / "examples").iterdir()
        if folder.name not in FAULTY
    }
    folders |= {ROOT / "device-kernels/ops" / op: driver for op, driver in DRIVERS.items()}
    for folder, driver in folders.items():
        for path in (path for path in folder.rglob("*") if path.suffix in (".cpp", ".hpp", ".h")):
            lines = path.read_text().split("\n")
            for number, line in enumerate(lines):
                if CALL.fullmatch(line) and MUTATED.match(line):
                    yield Mutant(path, number, False, driver)
                    if CALL.fullmatch(lines[number + 1]):
                        yield Mutant(path, number, True, driver)


def build() -> dict[str, Path]:
    """Each executable, by name."""
    command = "cargo build -q --locked --workspace --examples --test any_target --test decoder"
    output = subprocess.check_output([*command.split(), "--message-format=json"], cwd=ROOT)
    built = (json.loads(line) for line in output.splitlines())
    return {it["target"]["name"]: Path(it["executable"]) for it in built if it.get("executable")}


def run(command: list[str], seed: int | None, folder: str) -> tuple[bool, str | None]:
    """Whether it passes, and the code of its report."""
    settings = {"KOMOREBI_SEED": "" if seed is None else str(seed), "KOMOREBI_CXXFLAGS": ""}
    done = subprocess.run(
        ["timeout", "120", *command],
        capture_output=True,
        cwd=folder,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        check=False,
    )
    code = re.search(rb"error\[([\w-]+)\]", done.stdout + done.stderr)
    return done.returncode == 0, code[1].decode() if code else None


def judge(mutant: Mutant, executable: Path, seeds: int) -> str:
    """The code of its report, "missed" or "harmless"."""
    with tempfile.TemporaryDirectory() as folder:
        changed, arguments = Path(folder) / "mutant", mutant.driver[1:]
        if mutant.path.is_relative_to(ROOT / "examples"):
            changed.write_bytes(mutant.text())
            script = 'mount --bind "$1" "$2" && shift 2 && exec "$@"'
            command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
            command += [str(changed), str(mutant.path), str(executable), *arguments]
        else:
            program, source = executable.read_bytes(), mutant.path.read_bytes()
            if source not in program:
                sys.exit(f"{executable} does not embed {mutant.path}")
            changed.write_bytes(program.replace(source, mutant.text()))
            changed.chmod(0o755)
            command = [str(changed), *arguments]
        passes, code = run(command, None, folder)
        if not passes:
            # A limit on time says only that something is wrong.
            return "missed" if code in (None, "deadline", "timeout") else str(code)
        is_wrong = any(not run(command, seed, folder)[0] for seed in range(1, seeds + 1))
        return "missed" if is_wrong else "harmless"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, help="try only so many mutants, drawn at random")
    parser.add_argument("--draw", type=int, default=1, help="the seed of that draw")
    parser.add_argument("--seeds", type=int, default=8, help="schedules for a mutant that passes")
    parser.add_argument("--only", default="", help="take only the mutants that match this pattern")
    options = parser.parse_args()
    every = sorted(it for it in mutants() if re.search(options.only, str(it)))
    count = min(options.count or len(every), len(every))
    chosen, executables = sorted(random.Random(options.draw).sample(every, count)), build()
    with tempfile.TemporaryDirectory() as folder:
        for name, *arguments in sorted({it.driver for it in chosen}):
            if not run([str(executables[name]), *arguments], None, folder)[0]:
                sys.exit(f"{name} fails with no mutant")
    verdicts: Counter[str] = Counter()
    for mutant in chosen:
        verdict = judge(mutant, executables[mutant.driver[0]], options.seeds)
        verdicts[verdict] += 1
        print(f"{verdict:18} {mutant}", flush=True)
    wrong = count - verdicts["harmless"]
    named = wrong - verdicts["missed"]
    print(f"{count} of {len(every)} mutants: {wrong} are wrong, and {named} of those are named")
    return 0 if wrong > 0 and 100 * named >= GOAL * wrong else 1


if __name__ == "__main__":
    sys.exit(main())
