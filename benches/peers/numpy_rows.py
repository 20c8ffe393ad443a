"""Does some work on f32 in numpy for each line of input: usage `add|softmax|rmsnorm ROWS COLUMNS`.

It answers each with an empty line. No step makes a large temporary.
"""

import sys

import numpy as np


def main() -> None:
    shape = int(sys.argv[2]), int(sys.argv[3])
    x, other = np.random.default_rng(1).random((2, *shape), dtype=np.float32)
    out = np.zeros_like(x)
    for _ in sys.stdin:
        if sys.argv[1] == "add":
            np.add(x, other, out=out)
        elif sys.argv[1] == "softmax":
            np.subtract(x, x.max(axis=1, keepdims=True), out=out)
            np.exp(out, out=out)
            out *= 1 / out.sum(axis=1, keepdims=True)
        else:
            means = np.einsum("ij,ij->i", x, x)[:, None] / shape[1]
            np.multiply(x, 1 / np.sqrt(means + 1e-3), out=out)
            out *= other[0]
        print(flush=True)


if __name__ == "__main__":
    main()
