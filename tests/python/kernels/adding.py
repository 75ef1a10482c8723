"""A kernel for the tests. They run on a GPU, or on the fake card with the fake NVRTC."""

import numpy as np

from deltatune import tune_kernel

N = 1000
ADD = """
__global__ void add(float* c, const float* a, const float* b, int n) {
  const int i = blockIdx.x * block_size_x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i] + (block_size_x == 96);
}
"""
A, B = np.random.default_rng(1).random((2, N), np.float32)
ARGUMENTS = [np.zeros_like(A), A, B, np.int32(N)]
ANSWER = [A + B, None, None, None]


class FakeCardArray(np.ndarray):
    """That card's memory is the host's."""

    @property
    def __cuda_array_interface__(self):
        return self.__array_interface__

    def get(self, order="C"):
        return np.array(self, order=order)


def tune_add(sizes=(32, 256), arguments=ARGUMENTS, **options):
    return tune_kernel("add", ADD, N, arguments, {"block_size_x": sizes}, **{"answer": ANSWER} | options)
