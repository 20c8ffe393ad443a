"""Runs the conformance suite and the examples on the metal target, and writes a report in Markdown.

Each example also runs on the emulator, and the report puts the two times of each command side by
side. Under scripts/with-metal-simulator the times are simulated, and the report says so.

The report holds this machine's kernel version, tt-metal's path and the programs' output. Nothing is
sent anywhere. The exit status is 1 if anything failed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import markdown_report
from outcomes import Outcome

ROOT = Path(__file__).resolve().parents[2]
SIMULATED = "TT_METAL_SIMULATOR" in os.environ
# The examples that are small enough for a simulator, each with a grid that is large enough for it.
ON_A_SIMULATOR = {
    "a_whole_program": "4x2",
    "broadcast": "4x2",
    "routed_message": "4x2",
    "streams_and_graphs": "4x2",
    "rmsnorm": "2x1",
    "softmax": "2x1",
}
PROGRAM_SECONDS = 900


@dataclass
class Job:
    name: str
    command: list[str]
    variables: dict[str, str] = field(default_factory=dict)


def run(job: Job) -> Outcome:
    started = time.monotonic()
    with subprocess.Popen(
        job.command,
        cwd=ROOT,
        env=os.environ | {"KOMOREBI_TARGET": "metal"} | job.variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            output = process.communicate(timeout=PROGRAM_SECONDS)[0]
        except subprocess.TimeoutExpired:
            process.kill()
            return Outcome(job.name, "failed", f"It was ended after {PROGRAM_SECONDS} s.")
    outcome = Outcome(job.name, "passed" if process.returncode == 0 else "failed", output)
    if process.returncode != 0:
        outcome.output += f"Its exit status was {process.returncode}."
    target = job.variables.get("KOMOREBI_TARGET", "metal")
    print(f"{job.name} on {target}: {outcome.verdict}, {time.monotonic() - started:.0f} s")
    return outcome


def build(examples: list[str]) -> dict[str, str]:
    """Builds kmr, the suite and the examples, and returns each one's executable."""
    cargo = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics"]
    packages = ["--workspace", "--features=metal"]
    targets = ["--bin=kmr", "--test=conformance", *(f"--example={name}" for name in examples)]
    built = subprocess.run(
        [*cargo, *packages, *targets], cwd=ROOT, stdout=subprocess.PIPE, check=False
    )
    if built.returncode != 0:
        raise SystemExit("error: the programs do not build")
    messages = map(json.loads, built.stdout.splitlines())
    return {one["target"]["name"]: one["executable"] for one in messages if one.get("executable")}


def conformance_jobs(suite: str) -> tuple[list[Job], list[Outcome]]:
    """The tests to run, and those that are skipped.

    Each test has a process of its own, so that a crash loses no other result.
    """
    command = [suite, "--include-ignored"]
    listed = subprocess.run([*command, "--list"], capture_output=True, text=True, check=True)
    names = re.findall(r"^(\S+): test$", listed.stdout, re.MULTILINE)
    # Our simulator is a folder. Tenstorrent's own is a library.
    is_ours = SIMULATED and Path(os.environ["TT_METAL_SIMULATOR"]).is_dir()
    sets = json.loads((ROOT / "tests/sets.json").read_text())
    skips = sets["metal-simulator"]["skip"] if is_ours else {}
    if unknown := set(skips) - set(names):
        raise SystemExit(f"error: tests/sets.json names no test: {', '.join(unknown)}")
    jobs = [Job(name, [*command, "--exact", name]) for name in names if name not in skips]
    return jobs, [Outcome(name, f"skipped: {reason}", "") for name, reason in skips.items()]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/metal-report",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "examples", nargs="*", help="the examples to run (default: all, or six on a simulator)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, default="metal-report.md", help="default: %(default)s"
    )
    parser.add_argument(
        "-j", "--jobs", type=int, default=1, help="how many simulators to run at once (default: 1)"
    )
    options = parser.parse_args()
    known = sorted(main.parent.name for main in ROOT.glob("examples/*/main.rs"))
    if unknown := set(options.examples) - set(known):
        parser.error(f"there is no example called {', '.join(sorted(unknown))}")
    if options.jobs < 1 or (options.jobs > 1 and not SIMULATED):
        parser.error("--jobs is at least 1, and more only under scripts/with-metal-simulator")
    if options.output.is_dir() or not os.access(options.output.absolute().parent, os.W_OK):
        parser.error(f"cannot write a file at {options.output}")
    options.examples = options.examples or (list(ON_A_SIMULATOR) if SIMULATED else known)
    return options


def main() -> int:
    options = parse_arguments()
    built = build(options.examples)
    doctor = run(Job("kmr doctor", [built["kmr"], "doctor", "--target", "metal"]))
    grid = re.search(r"cores \((\d+x\d+)\)", doctor.output)
    tests: list[Outcome] = []
    examples: list[tuple[Outcome, Outcome]] = []
    if doctor.failed or not grid:
        print(doctor.output, file=sys.stderr)
    else:
        # The model must have the grid that the card has.
        grids = ON_A_SIMULATOR if SIMULATED else {}
        example_jobs = [
            Job(name, [built[name]], {"KOMOREBI_GRID": grids.get(name, grid[1])})
            for name in options.examples
        ]
        modelled = [
            run(Job(job.name, job.command, job.variables | {"KOMOREBI_TARGET": "emulator"}))
            for job in example_jobs
        ]
        own_simulator = [str(ROOT / "scripts/with-metal-simulator")] if options.jobs > 1 else []
        test_jobs, skipped = conformance_jobs(built["conformance"])
        jobs = [
            Job(job.name, own_simulator + job.command, job.variables)
            for job in example_jobs + test_jobs
        ]
        with ThreadPoolExecutor(options.jobs) as pool:
            outcomes = list(pool.map(run, jobs))
        examples = list(zip(outcomes[: len(modelled)], modelled, strict=True))
        tests = outcomes[len(modelled) :] + skipped

    options.output.write_text(markdown_report.text(ROOT, SIMULATED, doctor, tests, examples))
    failed = [one for one in [doctor, *tests, *(pair[0] for pair in examples)] if one.failed]
    for outcome in failed if tests else []:
        print(f"\n{outcome.name} failed:\n{outcome.output[-4000:]}", file=sys.stderr)
    print(f"{len(failed)} failed; the report is in {options.output}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
