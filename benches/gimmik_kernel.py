"""Prints GiMMiK's C-OpenMP kernel for a matrix: usage `float|double N`, with rows on stdin."""

import sys

import numpy as np
from gimmik import COpenMPMatMul  # type: ignore[import-untyped, import-not-found, unused-ignore]


def main() -> None:
    dtype, n = (
        {"float": np.float32, "double": np.float64}[sys.argv[1]],
        int(sys.argv[2]),
    )
    generator = COpenMPMatMul(np.loadtxt(sys.stdin, ndmin=2), beta=0.0, n=n, ldb=n, ldc=n)
    source, _ = next(generator.kernels(dtype, kname="peer"))
    print(source)


if __name__ == "__main__":
    main()
