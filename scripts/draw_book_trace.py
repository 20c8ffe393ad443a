"""Draws the last command of a trace for the tutorial, as SVG on standard output.

KOMOREBI_TRACE=trace.json cargo run --example a_whole_program
python3 scripts/draw_book_trace.py trace.json > tutorial/src/pictures/trace.svg
"""

import json
import sys
from pathlib import Path

CORES = [0, 1, 7]
KERNELS = ["reader", "compute", "writer"]
LEFT, RIGHT, TOP, ROW = 140, 700, 48, 22
WORK, DRAM, BUFFER, CORE = "#15803d", "#93c5fd", "#e4e7eb", "#fdba74"
LEGEND = {
    WORK: "works",
    DRAM: "waits for DRAM",
    BUFFER: "waits for a buffer",
    CORE: "waits for another core",
}


def box(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="{ROW - 4}" fill="{colour}"/>'


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{words}</text>'


def colour_of(wait: str) -> str:
    return DRAM if "DRAM" in wait else BUFFER if "buffer" in wait or "packer" in wait else CORE


def draw(path: Path) -> list[str]:
    events = json.loads(path.read_text())["traceEvents"]
    start, end = [event["ts"] for event in events if event.get("cat") == "command"][-2:]
    scale = (RIGHT - LEFT) / (end - start)
    cores = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    lanes = {
        (cores[e["pid"]], e["args"]["name"]): e["tid"] for e in events if e["name"] == "thread_name"
    }
    parts = [text(16, 30, "the command"), box(LEFT, 17, RIGHT - LEFT, "#c4b5fd")]
    y = TOP
    for core in CORES:
        parts.append(text(16, y + ROW + 13, f"core {core}"))
        for kernel in KERNELS:
            parts.append(text(LEFT - 8, y + 13, kernel, "end"))
            lane = lanes[f"core {core:03}", kernel]
            spans = [e for e in events if e["ph"] == "X" and e["tid"] == lane and e["ts"] >= start]
            # A handler is painted first, and its waits over it.
            for span in sorted(spans, key=lambda span: span["cat"] == "wait"):
                colour = colour_of(span["name"]) if span["cat"] == "wait" else WORK
                parts.append(
                    box(LEFT + (span["ts"] - start) * scale, y, span["dur"] * scale, colour)
                )
            y += ROW
        y += 12
    parts.append(text(16, y + 14, "modelled us"))
    for tick in range(int(end - start) + 1):
        x = LEFT + tick * scale
        parts.append(f'<path d="M{x:.1f} {y - 8}v8" stroke="#52606d"/>')
        parts.append(text(x, y + 14, str(tick), "middle"))
    for x, (colour, words) in zip([LEFT, 225, 370, 525], LEGEND.items(), strict=True):
        parts += [box(x, y + 32, 18, colour), text(x + 24, y + 46, words)]
    size = f'width="720" height="{y + 66}"'
    return [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 720 {y + 66}"',
        'font-family="sans-serif" font-size="13" fill="#1f2933">',
        "<title>A trace of one command</title>",
        f'<rect {size} rx="8" fill="#fbfcfd" stroke="#cbd2d9"/>',
        *parts,
        "</svg>",
    ]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print("\n".join(draw(Path(sys.argv[1]))))
