"""How a program ended, and the device's times in what it printed."""

import re
from collections import defaultdict
from dataclasses import dataclass

TIME = re.compile(r"(\d+(?:\.\d+)?) (us|ms|s)\b( \(modelled\))?")
MICROSECONDS = {"us": 1.0, "ms": 1e3, "s": 1e6}


@dataclass
class Outcome:
    name: str
    verdict: str
    output: str

    @property
    def failed(self) -> bool:
        return self.verdict == "failed"


@dataclass(frozen=True)
class Timing:
    """One time that both targets printed, in microseconds. `line` has `...` in its place."""

    line: str
    on_metal: float
    on_emulator: float


def shape(line: str) -> str:
    """A line without its numbers and its padding, which differ between the targets."""
    return re.sub(r"[\d.]+|\s+", "", TIME.sub("TIME", line))


def timings(on_metal: str, on_emulator: str, simulated: bool) -> list[Timing]:
    """Pairs the lines of one shape in their order, and takes the times that the emulator modelled.

    >>> emulator = "load: 3.0 ms (wall)\\n8 cores in 6.9 us (modelled)"
    >>> timings("load: 9.5 ms (wall)\\nnote\\n8 cores in 1.20 ms", emulator, simulated=False)
    [Timing(line='8 cores in ...', on_metal=1200.0, on_emulator=6.9)]

    An example may open the emulator whatever the target. A card measured nothing then.

    >>> timings(emulator, emulator, simulated=False)
    []
    """
    lines: dict[str, list[str]] = defaultdict(list)
    for line in on_emulator.splitlines():
        lines[shape(line)].append(line)
    found = []
    for line in on_metal.splitlines():
        partner = lines[shape(line)].pop(0) if lines[shape(line)] else ""
        for time, model in zip(TIME.finditer(line), TIME.finditer(partner), strict=False):
            if model[3] and (simulated or not time[3]):
                label = f"{line[: time.start()]}...{line[time.end() :]}".strip()
                both = (float(one[1]) * MICROSECONDS[one[2]] for one in (time, model))
                found.append(Timing(label, *both))
    return found
