"""Bounds the stack of each linked kernel. tt-metal checks code and data, but not the stack.

A processor's stack shares its small private memory with the globals, and overflows in silence.
"""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

PRIVATE_MEMORY = 0xFFB00000
PRIVATE_BYTES = {"brisc": 8192, "ncrisc": 8192, "trisc0": 4096, "trisc1": 4096, "trisc2": 4096}


class UnboundedError(Exception):
    """The code's use of the stack cannot be read off it."""


@dataclass
class Function:
    frame: int = 0
    callees: set[int] = field(default_factory=set)
    indirect: bool = False


def listing(elf: Path) -> str:
    # The folder that tt-metal builds in has a link to its compiler.
    sfpi = next(folder / "sfpi" for folder in elf.parents if (folder / "sfpi").exists())
    objdump = sfpi / "compiler/bin/riscv-tt-elf-objdump"
    command = [str(objdump), "--syms", "--disassemble", "--no-show-raw-insn", str(elf)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def functions(text: str) -> dict[int, Function]:
    """By address. A frame is the sum of all that a function subtracts from the stack pointer."""
    starts = {int(at, 16) for at in re.findall(r"^(\w{8}) .{6}F \.text", text, re.MULTILINE)}
    found: dict[int, Function] = {}
    current = Function()
    constants: dict[str, int] = {}
    for at, name, rest in re.findall(r"^ *([0-9a-f]+):\t(\S+)\t?(.*)$", text, re.MULTILINE):
        if int(at, 16) in starts or not found:
            current = found.setdefault(int(at, 16), Function())
        operands = rest.split(" ")[0].split(",")
        target = re.search(r"\b([0-9a-f]+) <", rest)
        if operands[0] == "sp" and name in ("addi", "add", "sub"):
            if name != "addi" and operands[2] not in constants:
                raise UnboundedError("a frame's size is decided at run time")
            step = int(operands[2]) if name == "addi" else constants[operands[2]]
            current.frame += max(0, step if name == "sub" else -step)
        elif name in ("jal", "j", "jalr", "jr") and target:
            address = int(target[1], 16)
            if address in starts and (name in ("jal", "jalr") or found.get(address) is not current):
                current.callees.add(address)
        elif name == "jalr":
            current.indirect = True
        elif name == "lui":
            constants[operands[0]] = ((int(operands[1], 16) ^ 0x80000) - 0x80000) << 12
        elif name == "addi" and operands[1] in constants:
            constants[operands[0]] = constants[operands[1]] + int(operands[2])
        else:
            constants.pop(operands[0], None)
    # The C library's memset jumps into its own unrolled stores.
    for at in re.findall(r"^(\w{8}) .* memset$", text, re.MULTILINE):
        found.get(int(at, 16), Function()).indirect = False
    return found


def depth(found: dict[int, Function], at: int, path: tuple[int, ...] = ()) -> int:
    function = found.get(at, Function())
    if at in path:
        raise UnboundedError("it is recursive")
    if function.indirect:
        raise UnboundedError("it calls through a pointer")
    below = (depth(found, callee, (*path, at)) for callee in function.callees)
    return function.frame + max(below, default=0)


def symbol(text: str, name: str) -> int:
    match = re.search(rf"^(\w{{8}}) .* {name}$", text, re.MULTILINE)
    if not match:
        raise UnboundedError(f"it has no symbol {name}")
    return int(match[1], 16)


def firmware_frames(elf: Path) -> int:
    """The frames that lie under a kernel's."""
    text = listing(elf)
    found = functions(text)
    return found[min(found)].frame + found[symbol(text, "main")].frame


def source_of(elf: Path) -> str:
    """Follows tt-metal's generated file to the snapshot, whose first line names the source."""
    build = elf.parents[1]
    generated = next(
        p for p in (build / "kernel_includes.hpp", build / "chlkc_math.cpp") if p.exists()
    )
    entry = Path(re.findall(r'#include "(/.*)"', generated.read_text())[-1])
    return (entry.parent / "komorebi_copy_0.h").read_text().split('"')[1]


def check(cache: Path) -> tuple[str, list[str]]:
    """Checks every kernel that tt-metal has built under `cache`. Returns a summary and failures."""
    built = cache.glob("sources/*/tt-metal/*/kernels/*/*/*/*.elf")
    elfs = sorted(elf for elf in built if elf.stem in PRIVATE_BYTES)
    if not elfs:
        return "no stacks were checked", [f"there is no linked kernel under {cache}"]
    under = {
        name: firmware_frames(next(cache.glob(f"sources/*/tt-metal/*/firmware/{name}/{name}.elf")))
        for name in PRIVATE_BYTES
    }
    failures, spare = [], []
    with ThreadPoolExecutor(2) as pool:
        for elf, text in zip(elfs, pool.map(listing, elfs), strict=True):
            where = f"{source_of(elf)} on {elf.stem}"
            try:
                found = functions(text)
                needed = under[elf.stem] + depth(found, symbol(text, "_start"))
                room = PRIVATE_MEMORY + PRIVATE_BYTES[elf.stem] - symbol(text, "__stack_base")
            except UnboundedError as error:
                failures.append(f"the stack of {where} has no bound: {error}")
                continue
            spare.append((room - needed, f"{where} takes {needed} of {room} bytes"))
            if needed > room:
                failures.append(f"the stack of {spare[-1][1]}")
    tightest = f"; at the tightest, {min(spare)[1]}" if spare else ""
    return f"bounded the stacks of {len(spare)} binaries{tightest}", failures
