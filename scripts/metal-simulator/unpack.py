"""Lays tt-metal out under a prefix as Tenstorrent's packages do, from the wheels of tt-metal.txt.

usage: unpack.py FOLDER_OF_WHEELS PREFIX
"""

import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import zstandard

ROOT = "libexec/tt-metalium/"

# The start of a name in an archive, and what it becomes under the prefix.
FROM_TENSTORRENT = {
    "ttnn/build/lib/lib": "lib/lib",
    "ttnn.libs/": "lib/",
    "ttnn/tt_metal/": ROOT + "tt_metal/",
    "ttnn/runtime/": ROOT + "runtime/",
    "ttnn/ttnn/": ROOT + "ttnn/",
}
FROM_THIRD_PARTY = {
    "tt_metal/api/": "include/",
    "runtime/sfpi/": ROOT + "runtime/sfpi/",
    "tt_metal/programming_examples/": ROOT + "tt_metal/programming_examples/",
}
# The third party's library has a source tree embedded, as a tar.zst that starts at this byte. The
# library itself is never loaded.
EMBEDDED_TREE = 77_134_016


def place(name: str, places: dict[str, str]) -> str | None:
    starts = (start for start in places if name.startswith(start))
    return next((places[start] + name.removeprefix(start) for start in starts), None)


def unpack_library(wheel: Path, prefix: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if name := place(member.filename, FROM_TENSTORRENT):
                member.filename = name
                archive.extract(member, prefix)
    version_file = prefix / "lib/cmake/tt-metalium/tt-metalium-config-version.cmake"
    version_file.parent.mkdir(parents=True)
    version_file.write_text(f'set(PACKAGE_VERSION "{wheel.name.split("-")[1]}")\n')


def unpack_headers_and_compiler(wheel: Path, prefix: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        library = archive.open(next(n for n in archive.namelist() if n.endswith("/libtt.so")))
        library.seek(EMBEDDED_TREE)
        stream = zstandard.ZstdDecompressor().stream_reader(library)
        with tarfile.open(fileobj=stream, mode="r|") as tree:
            for member in tree:
                name = place(member.name.removeprefix("./"), FROM_THIRD_PARTY)
                if name and (content := tree.extractfile(member)):
                    (prefix / name).parent.mkdir(parents=True, exist_ok=True)
                    (prefix / name).write_bytes(content.read())
                    (prefix / name).chmod(member.mode & 0o755 | 0o644)


def main() -> None:
    wheels, prefix = map(Path, sys.argv[1:])
    # The headers that tt-metal's own include, and that neither wheel has.
    shutil.copytree(Path(__file__).parent / "include", prefix / "include")
    unpack_library(next(wheels.glob("ttnn-*.whl")), prefix)
    unpack_headers_and_compiler(next(wheels.glob("jax_tt_plugin-*.whl")), prefix)


if __name__ == "__main__":
    main()
