"""Times the host's side of a launch from Python, beside CuPy's RawKernel. Needs a GPU, CuPy and PyTorch."""

import json
import statistics
import tempfile
import time
from collections.abc import Callable

import cupy
import numpy as np
import torch

import deltatune

SOURCE = """extern "C" __global__ void saxpy(float* y, const float* x, float a, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""
N = 4096
LAUNCHES_A_ROUND = 500  # Too few to fill the driver's queue.
ROUNDS = 41


def microseconds(launch: Callable[[], object]) -> float:
    cupy.cuda.Device().synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES_A_ROUND):
        launch()
    return 1e6 * (time.perf_counter() - start) / LAUNCHES_A_ROUND


def main() -> None:
    a, n = np.float32(2), np.int32(N)
    x, y = cupy.ones((2, N), np.float32)
    tensor_x, tensor_y = torch.ones(2, N, device="cuda")
    with tempfile.NamedTemporaryFile() as profile:
        knobs = {"block_size_x": [256]}
        deltatune.tune_kernel("saxpy", SOURCE, N, [y, x, a, n], knobs, quiet=True, profile=profile.name)
        ours = deltatune.load_kernel("saxpy", N, profile=profile.name)
    theirs = cupy.RawKernel(SOURCE, "saxpy")
    launches = {
        "CuPy's RawKernel": lambda: theirs((N // 256,), (256,), (y, x, a, n)),
        "load_kernel, with CuPy arrays": lambda: ours(y, x, a, n),
        "load_kernel, with PyTorch tensors": lambda: ours(tensor_y, tensor_x, 2.0, N),
    }
    rounds = [[microseconds(launch) for launch in launches.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(each) for each in zip(*rounds, strict=True)]
    print(json.dumps({name: {"µs": round(us, 2)} for name, us in zip(launches, medians, strict=True)}))


if __name__ == "__main__":
    main()
