"""Tunes a kernel of your own on every card of the CI matrix: ci/gpu --script examples/tune_in_ci.py"""

import sys
from pathlib import Path

import numpy as np

from deltatune import tune_kernel

SOURCE = """__global__ void saxpy(float* y, const float* x, float a, int n) {
  const int i = blockIdx.x * block_size_x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""
out, n = Path(sys.argv[1]), 1 << 20
x, y = np.random.default_rng(1).random((2, n), np.float32)
tune_kernel(
    "saxpy",
    SOURCE,
    n,
    [y, x, np.float32(2), np.int32(n)],
    {"block_size_x": [64, 256, 1024]},
    answer=[y + 2 * x, None, None, None],
    times=out / "kernels.json",  # What ci/gate judges. Further tunes add their rows to it.
    profile=out / "saxpy.json",  # This card's winner, to ship.
)
