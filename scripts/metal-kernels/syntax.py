"""Checks data-movement kernels against the real headers of the tt-metal that they are written for.

No forwarding header takes part. The compute headers need a newer compiler than is packaged.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from records import ROOT, Record
from stack import tool

VERSION = "0.81.1"
CHIP = "hw/inc/internal/tt-1xx"
INCLUDE_DIRS = [
    "..",
    "hw/inc",
    "api",
    "hostdevcommon/api",
    "hw/ckernels/blackhole/metal/common",
    "hw/ckernels/blackhole/metal/llk_io",
    "tt-llk/common",
    "tt-llk/tools/include",
    "tt-llk/tt_llk_blackhole/common/inc",
    CHIP,
    f"{CHIP}/blackhole",
    f"{CHIP}/blackhole/noc",
]
DEFINES = [
    "ARCH_BLACKHOLE",
    "TENSIX_FIRMWARE",
    "KERNEL_BUILD",
    "PROGRAMMABLE_CORE_TYPE=0",
    "NOC_MODE=0",
    "NUM_DRAM_BANKS=8",
    "LOG_BASE_2_OF_NUM_DRAM_BANKS=3",
    "NUM_L1_BANKS=130",
    "IS_NOT_POW2_NUM_L1_BANKS=1",
    "PCIE_NOC_X=19",
    "PCIE_NOC_Y=24",
    "DISPATCH_MESSAGE_ADDR=0",
]
# The values of tt-metal's DataFormat. It has none for f64.
FORMATS = {"f32": 0, "bf16": 5, "bfp8": 6, "bfp4": 7, "i32": 8, "u16": 9, "u32": 24, "u8": 30}


def headers() -> Path:
    """Takes the headers out of the ttnn wheel, once. They appear by rename, whole or not at all."""
    stack = Path(os.environ["TT_METAL_PREFIX"]).parent
    folder = stack / f"headers-{VERSION}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=stack) as scratch:
            download = [
                f"{stack}/python/bin/pip",
                "download",
                "--quiet",
                "--no-deps",
                "--dest",
                scratch,
            ]
            wheel = [
                "--only-binary=:all:",
                "--python-version=3.10",
                "--platform=manylinux_2_34_x86_64",
            ]
            subprocess.run(
                [*download, *wheel, "--disable-pip-version-check", f"ttnn=={VERSION}"],
                stdout=sys.stderr,
                check=True,
            )
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as archive:
                names = [name for name in archive.namelist() if name.startswith("ttnn/tt_metal/")]
                archive.extractall(scratch, [n for n in names if n.endswith((".h", ".hpp", ".cc"))])
            try:
                Path(scratch, "ttnn").rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder / "tt_metal"


def descriptors(record: Record) -> str:
    """The tables of buffer formats that tt-metal generates for a kernel."""
    buffers = {buffer["index"]: buffer for buffer in record.fields["buffers"]}
    unused = {"format": "bf16", "page_bytes": 2048, "tile_rows": 32}
    each = [buffers.get(index, unused) for index in range(64)]
    tables = {
        "src_format": [FORMATS.get(buffer["format"], 255) for buffer in each],
        "tile_size": [buffer["page_bytes"] for buffer in each],
        "tile_r_dim": [buffer["tile_rows"] for buffer in each],
        "tile_c_dim": [32] * 64,
        "tile_face_r_dim": [min(buffer["tile_rows"], 16) for buffer in each],
        "tile_num_faces": [4 if buffer["tile_rows"] == 32 else 2 for buffer in each],
    }
    lines = (
        f"constexpr unsigned unpack_{name}[] = {{{str(row)[1:-1]}}};\n"
        for name, row in tables.items()
    )
    return "#pragma once\n" + "".join(lines)


def check_one(record: Record, metal: Path, scratch: Path) -> list[str]:
    fields = record.fields
    folder = scratch / record.path.stem
    (folder / "komorebi").mkdir(parents=True)
    shutil.copy(ROOT / "crates/komorebi-metal/include/komorebi/target.hpp", folder / "komorebi")
    (folder / "chlkc_descriptors.h").write_text(descriptors(record))
    defines = "".join(f"#define {name} {value}\n" for name, value in fields["defines"])
    (folder / "kernel_includes.hpp").write_text(f'{defines}#include "{fields["source"]}"\n')
    processor, index = ("brisc", 0) if record.kernel == "reader" else ("ncrisc", 1)
    own = [
        f"COMPILE_FOR_{processor.upper()}",
        f"PROCESSOR_INDEX={index}",
        f"NOC_INDEX={index}",
        "KERNEL_COMPILE_TIME_ARGS=" + ",".join(map(str, fields["compile_args"])),
    ]
    include_dirs = [folder, *(metal / name for name in INCLUDE_DIRS), *fields["include_dirs"]]
    command = [
        tool("g++"),
        *("-std=c++17", "-mcpu=tt-bh", "-fsyntax-only"),
        *(f"-I{name}" for name in include_dirs),
        *(f"-D{name}" for name in DEFINES + own),
        str(metal / f"hw/firmware/src/tt-1xx/{processor}k.cc"),
    ]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return []
    return [
        f"{fields['source']} does not compile against tt-metal {VERSION}:\n{result.stderr[:4000]}"
    ]


def check(movers: list[Record], scratch: Path) -> list[str]:
    metal = headers()
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(lambda record: check_one(record, metal, scratch), movers)
        return [failure for found in results for failure in found]
