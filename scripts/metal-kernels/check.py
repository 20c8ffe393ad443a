"""Tries the repository's kernels with Tenstorrent's real compiler and headers.

Runs every example and the ops' tests on the emulator, to learn what each kernel is compiled with.
Then every kernel must compile and link with tt-metal and fit a core's code, data and stack limits.

A kernel that nothing ran is tried with default settings. One that is not meant for a Tensix says so
in a comment with the words `Not for a Tensix:`, or is listed in `LEFT_OUT` in records.py.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import records
import stack


def compile_with_tt_metal(chosen: list[records.Record], cache: Path) -> list[str]:
    program = records.cargo_build(["--example=compile_recorded"])["compile_recorded"]
    command = [program, *(str(record.path) for record in chosen)]
    environment = os.environ | {"KOMOREBI_CACHE": str(cache)}
    # Nothing runs, so compile as for a card.
    environment.pop("TT_METAL_DISABLE_SFPLOADMACRO", None)
    status = subprocess.run(command, cwd=records.ROOT, env=environment, check=False).returncode
    return ["tt-metal did not build every kernel; see above"] if status != 0 else []


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="scripts/check-metal-kernels",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "only",
        nargs="*",
        help="names of examples, `ops`, or `others` for the tests and the like (default: all)",
    )
    parser.add_argument(
        "--variants",
        type=int,
        default=6,
        help="most settings to try for one source file (default: %(default)s)",
    )
    options = parser.parse_args()
    if options.variants < 1:
        parser.error("--variants is at least 1")
    known = [*records.examples(), "ops", "others"]
    if unknown := set(options.only) - set(known):
        parser.error(f"there is no example called {', '.join(sorted(unknown))}")
    programs = options.only or known

    started = time.monotonic()

    def say(text: str) -> None:
        print(f"[{time.monotonic() - started:4.0f} s] {text}", flush=True)

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        failures = records.run_programs(programs, scratch)
        found = records.read(scratch)
        unrun = records.for_unrun(programs, found, scratch)
        chosen = records.choose(found, options.variants) + unrun
        sources = len({record.text for record in chosen})
        say(f"{sources} sources ({len(unrun)} that nothing ran) in {len(chosen)} settings")
        failures += compile_with_tt_metal(chosen, scratch / "cache")
        say("gave them all to tt-metal to compile and link")
        summary, too_deep = stack.check(scratch / "cache")
        failures += too_deep
        say(summary)
    for failure in dict.fromkeys(failures):
        print(f"error: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
