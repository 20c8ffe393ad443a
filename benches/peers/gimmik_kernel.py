"""Prints GiMMiK's kernels for a matrix: usage `c|cuda float|double N`, with rows on stdin.

For C-OpenMP it is one. Each for CUDA starts with a line `//// BLOCKS THREADS_X THREADS_Y`.
"""

import sys

import gimmik  # type: ignore[import-untyped, import-not-found, unused-ignore]
import numpy as np


def main() -> None:
    dtype = {"float": np.float32, "double": np.float64}[sys.argv[2]]
    a, n = np.loadtxt(sys.stdin, ndmin=2), int(sys.argv[3])
    if sys.argv[1] == "c":
        generator = gimmik.COpenMPMatMul(a, beta=0.0, n=n, ldb=n, ldc=n)
        print(next(generator.kernels(dtype, kname="peer"))[0])
        return
    generator = gimmik.CUDAMatMul(a, beta=0.0, aligne=2, n=n, ldb=n, ldc=n)
    for source, meta in generator.kernels(dtype, kname="peer"):
        print("////", meta["grid"][0], *meta["block"][:2])
        print(source.replace("__global__", 'extern "C" __global__'))


if __name__ == "__main__":
    main()
