"""Has g++ check a kernel against the emulator's headers, with stand-ins for what its host gives.

The real arguments and macros are in ttnn's host code, which the wheel holds only compiled. So the
kernel's own `static_assert`s, which judge those numbers, are overlooked. Any other error counts.
"""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

import cpp

LANGUAGE = ["-std=gnu++20", "-fpermissive", "-w", "-DARCH_BLACKHOLE", "-DKERNEL_BUILD"]
PROCESSOR = {
    "dataflow": "COMPILE_FOR_BRISC NOC_INDEX=0",
    "compute": "COMPILE_FOR_TRISC=0 TRISC_UNPACK TRISC_MATH TRISC_PACK DST_ACCUM_MODE=false "
    "APPROX=false DST_SYNC_MODE=DstSync::SyncHalf",
}
# Every buffer holds bf16 tiles, and the fidelity is HiFi4.
FACTS = ",".join([str(2048 << 16 | 32 << 8 | 5)] * 64 + ["4"])
# The host's macros that are not numbers.
MACROS = {
    **{
        f"FILL_TILE_WITH_FIRST_{part}{side}": f"fill_tile_with_first_{part.lower()}"
        for part in ("ROW", "COLUMN", "ROW_RM", "COLUMN_RM")
        for side in ("", "_B")
    },
    "REDUCE_OP": "ckernel::PoolType::SUM",
    "REDUCE_DIM": "ckernel::ReduceDim::REDUCE_ROW",
    "BCAST_LLKOP": "EltwiseBinaryType::ELWADD",
    "BCAST_DIM": "BroadcastType::ROW",
    "BCAST_OP": "add_tiles_bcast",
    "ADDCMUL_DATA_FORMAT": "DataFormat::Int32",
    "CHAIN_BCAST_OP": "compute_kernel_lib::BinaryFpuOp::Add",
    "CHAIN_BCAST_DIM": "compute_kernel_lib::BroadcastDim::Row",
    "BINARY_OP": "add_tiles",
    "BINARY_OP_TYPE": "EltwiseBinaryType::ELWADD",
    "ELTWISE_OP": "add_tiles",
    "ELTWISE_OP_TYPE": "EltwiseBinaryType::ELWADD",
    "BF16_ROUNDING_MODE": "DstRoundingMode::NearestEven",
    "COPY_DEST_DATA_FORMAT": "DataFormat::Float16_b",
    "FILL_PAD_DATA_FMT": "DataFormat::Float16_b",
    "FILL_PAD_FILL_FN": "fill_tile_bitcast",
}
# The macros that the kernels with these paths always get, and that no error asks for by name.
GIVEN = {
    "binary_ng/": [f"PROCESS_{side}_ACTIVATIONS(i)=" for side in ("LHS", "RHS", "POST")],
    "binary_ng/.*(bcast|binary|binary_sfpu).cpp": ["BCAST_INPUT=0"],
    "binary_ng/.*_bcast": ["SRC_BCAST=1"],
    "binary_ng/.*binary_sfpu": [
        "BINARY_SFPU_INIT=add_binary_tile_init();",
        "BINARY_SFPU_OP=add_binary_tile",
    ],
    "binary_ng/.*where": [
        "WHERE_DATA_FORMAT=Float16_b",
        "BINARY_SFPU_INIT=where_tile_init();",
        "BINARY_SFPU_OP=where_tile<DataFormat::Float16_b>",
    ],
    "ternary_addc_ops": [
        "TERNARY_SFPU_OP_INIT=addcmul_tile_init",
        "TERNARY_SFPU_OP_FUNC=addcmul_tile<DataFormat::Float16_b>",
    ],
    "ternary_sfpu": [
        "TERNARY_SFPU_OP_INIT=where_tile_init",
        "TERNARY_SFPU_OP_FUNC=where_tile<DataFormat::Float16_b>",
    ],
    "accumulation_compute": [
        "BINARY_OP_INIT=add_binary_tile_init",
        "BINARY_OP=add_binary_tile",
        "FILL_TILE=fill_tile_bitcast",
    ],
    "mac_tss": [
        "SFPU_OP_MAC_INCLUDE=1",
        "SFPU_OP_CHAIN_0=mac_tile<DataFormat::Float16_b>(0, 1, 2, 0);",
    ],
}
ALIAS = re.compile(r"template <([^;{}]*)>(\s*using [^;]*;)")
ERROR = re.compile(r"(?m)^(.*?):\d+:\d+: (?:fatal |internal compiler )?error: (.*)")
UNDECLARED = re.compile(r"'([A-Z][A-Z0-9_]+)' (?:was not|has not been) declared")


def names(text: str, raw: str, number: int) -> str:
    """A value for each name that the kernel may expect; see `experimental/kernel_args.h`."""

    def used(space: str) -> set[str]:
        return set(re.findall(rf"(?<![\w:]){space}::(\w+)", text))

    constants = used("args") | set(re.findall(r'named_compile_time_arg_val\(\s*"(\w+)"', raw))
    buffers = sorted(used("dfb") | used("scratch"))
    lists = set(
        re.findall(r"(?:tuple_size\w*<decltype|make_tensor_accessors)\(tensor::(\w+)", text)
    )
    tensor = 2048 * 512
    entries = [f"compile,{name},{number}" for name in sorted(constants)]
    entries += [f"buffer,{name},{index % 64}" for index, name in enumerate(buffers)]
    entries += [f"semaphore,{name},0" for name in used("sem")]
    entries += [f"tensor,{name},{tensor}" for name in used("tensor") - lists]
    entries += [f"tensors,{name},({tensor},{tensor})" for name in lists]
    return "".join(f"KM_NAME({entry})" for entry in entries)


def with_auto_parameters(found: re.Match[str]) -> str:
    """An alias template as the emulator rewrites it when g++ crashes; see its `workarounds.rs`."""
    parameters, alias = found[1].split(","), found[2]
    for index, words in enumerate(map(str.split, parameters)):
        if len(words) == 2 and re.search(rf"(?<![\w.:]){re.escape(words[1])}\.\w", alias):
            alias = re.sub(rf"(?<![\w.:]){words[1]}\b", "static_cast<{}>({})".format(*words), alias)
            parameters[index] = parameters[index].replace(words[0], "auto", 1)
    return f"template <{','.join(parameters)}>{alias}"


class Trial:
    def __init__(self, headers: Path, folder: Path, own: Path, declared: set[str]) -> None:
        """`own` is ttnn's folder, and `declared` has tt-metal's names, which no host supplies."""
        self.own, self.declared = own, declared
        self.crashed: set[Path] = set()
        # Most of a check's time would go to the standard headers.
        standard = folder / "standard.h"
        wanted = "algorithm array cstddef cstdint cstring limits tuple type_traits utility"
        standard.write_text("".join(f"#include <{name}>\n" for name in wanted.split()))
        subprocess.run(["g++", *LANGUAGE, "-xc++-header", standard], check=True)
        folders = (own.parent, own, own / "cpp", headers)
        self.command = ["g++", *LANGUAGE, "-fsyntax-only", *(f"-I{path}" for path in folders)]
        self.command += ["-include", str(standard), "-include", "komorebi/emulator/prelude.h"]

    def compile(self, kernel: Path, defines: list[str]) -> subprocess.CompletedProcess[str]:
        def run(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
            plain = os.environ | {"LC_ALL": "C"}
            return subprocess.run(
                command, input=text, capture_output=True, text=True, check=False, env=plain
            )

        command = [*self.command, *(f"-D{define}" for define in defines), str(kernel)]
        if kernel not in self.crashed:
            done = run(command)
            if "internal compiler error" not in done.stderr:
                return done
            self.crashed.add(kernel)
        done = run([*command, "-E", "-fpch-preprocess"])
        if done.returncode != 0:
            return done
        command = ["g++", *LANGUAGE, "-fsyntax-only", "-xc++-cpp-output", "-"]
        return run(command, ALIAS.sub(with_auto_parameters, done.stdout))

    def errors(self, kernel: Path, defines: list[str]) -> Iterator[str]:
        done = self.compile(kernel, defines)
        found = ERROR.findall(done.stderr)
        if done.returncode != 0 and not found:
            yield done.stderr.strip() or f"g++ ended with status {done.returncode}"
        for path, error in found:
            if error.startswith("static assertion failed") and Path(path).is_relative_to(self.own):
                continue
            # The emulator compiles such a kernel again without the pragma.
            if "#pragma GCC unroll" not in error:
                yield error

    def failure(self, kernel: Path, kind: str, sources: list[cpp.Source]) -> str | None:
        """The first error, unless the kernel compiles with some set of stand-ins."""
        text = " ".join(" ".join([source.text, *source.bodies.values()]) for source in sources)
        raw = kernel.read_text(errors="replace")
        macros: set[str] = set()
        first = None
        # Only 2 is also the first word of an accessor.
        for word, number in ((2, 2), (2, 1), (1, 1), (2, 0), (0, 0)):
            defines = [*PROCESSOR[kind].split(), f"KM_PROGRAM_FACTS={FACTS}"]
            defines.append(f"KERNEL_COMPILE_TIME_ARGS={','.join([str(word)] * 200)}")
            defines.append(f"KM_NAMES={names(text, raw, number)}")
            for pattern, always in GIVEN.items():
                defines += always if re.search(pattern, str(kernel)) else []
            while True:
                given = [f"{name}={MACROS.get(name, 1)}" for name in macros]
                errors = list(self.errors(kernel, defines + given))
                wanted = set(UNDECLARED.findall("\n".join(errors))) - self.declared - macros
                if not wanted:
                    break
                macros |= wanted
            if not errors:
                return None
            first = first or errors[0]
        return first
