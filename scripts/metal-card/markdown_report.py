"""Lays out the report."""

import platform
import re
import subprocess
import textwrap
import time
from pathlib import Path

from outcomes import Outcome, timings

MEASURED = (
    "Measured times are the card's own cycle counts at 1.35 GHz. "
    "Modelled times are the emulator's, on the same grid."
)
SIMULATED = (
    "**No card was used.** Simulated times are a simulator's cycle counts at 1.35 GHz, "
    "and say little about a card. Modelled times are the emulator's, on the same grid."
)
OUTPUT_CHARACTERS = 8000


def table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(re.sub(r"([\\|<`*\[])", r"\\\1", cell) for cell in cells) + " |"

    return "\n".join(map(line, [header, ["---"] * len(header), *rows]))


def quoted(output: str) -> str:
    return textwrap.indent(output[-OUTPUT_CHARACTERS:].strip() or "(nothing)", "    ")


def revision(root: Path) -> str:
    command = ["git", "describe", "--always", "--dirty"]
    try:
        return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return "of unknown revision"


def text(
    root: Path,
    simulated: bool,
    doctor: Outcome,
    tests: list[Outcome],
    examples: list[tuple[Outcome, Outcome]],
) -> str:
    """`examples` has each one's outcome on metal and on the emulator."""
    today = time.strftime("%Y-%m-%d")
    parts = [
        f"# Komorebi on {'a simulated Blackhole' if simulated else 'a Blackhole card'}",
        f"Komorebi {revision(root).strip()}, on {platform.platform()}, {today}.",
        quoted(doctor.output),
    ]
    if not tests:
        return "\n\n".join([*parts, "The target does not work here, so nothing else was run.\n"])
    kind = "Simulated" if simulated else "Measured"
    times = [
        [
            metal.name,
            timing.line,
            f"{timing.on_metal:.1f}",
            f"{timing.on_emulator:.1f}",
            f"{timing.on_metal / timing.on_emulator:.2f}" if timing.on_emulator else "",
        ]
        for metal, emulator in examples
        for timing in timings(metal.output, emulator.output, simulated)
    ]
    parts += [
        "## Times",
        SIMULATED if simulated else MEASURED,
        table(["Example", "Line", f"{kind} (us)", "Modelled (us)", f"{kind} / modelled"], times),
        "## Conformance",
        table(["Test", "Result"], [[test.name, test.verdict] for test in tests]),
        "## Examples",
        table(
            ["Example", "On metal", "On the emulator"],
            [[metal.name, metal.verdict, emulator.verdict] for metal, emulator in examples],
        ),
        "## Output on metal",
    ]
    for outcome in [test for test in tests if test.failed] + [metal for metal, _ in examples]:
        parts += [f"### {outcome.name}", quoted(outcome.output)]
    return "\n\n".join(parts) + "\n"
