"""cuBLASLt's block-scaled FP8 GEMM on PyTorch's tensors. PyTorch's own binding cannot add to its output."""

import ctypes
from ctypes import byref, c_float, c_int32, c_int64, c_size_t, c_void_p

import torch

BLOCK = 128

# From cublasLt.h and library_types.h.
F32, BF16, E4M3, COMPUTE_F32 = 0, 14, 28, 68
TRANSPOSE_A, A_SCALES, B_SCALES, A_SCALE_MODE, B_SCALE_MODE = 3, 17, 18, 31, 32
BY_VECTOR, BY_TILE = 4, 5

library = ctypes.CDLL(f"libcublasLt.so.{str(torch.version.cuda).split('.')[0]}")


def call(name: str, *arguments: object) -> None:
    if status := getattr(library, f"cublasLt{name}")(*arguments):
        raise RuntimeError(f"cublasLt{name} failed with status {status}")


def create(kind: str, *arguments: object) -> c_void_p:
    created = c_void_p()
    call(f"{kind}Create", byref(created), *arguments)
    return created


def address(tensor: torch.Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


class BlockScaledGemm:
    """Of one shape, with random scales: one for each tile of weights, and for each token and block."""

    def __init__(self, tokens: int, rows: int, columns: int) -> None:
        self.weight_scales = torch.rand(rows // BLOCK, columns // BLOCK, device="cuda")
        self.input_scales = torch.rand(columns // BLOCK, tokens, device="cuda")
        self.out = torch.zeros(tokens, rows, dtype=torch.bfloat16, device="cuda")
        self._workspace = torch.empty(32 << 20, dtype=torch.uint8, device="cuda")
        self._handle = create("")
        self._layouts = [  # Column-major.
            create("MatrixLayout", kind, c_int64(height), c_int64(width), c_int64(height))
            for kind, height, width in ((E4M3, columns, rows), (E4M3, columns, tokens), (BF16, rows, tokens))
        ]
        self._operation = create("MatmulDesc", COMPUTE_F32, F32)
        for key, value in (
            (TRANSPOSE_A, c_int32(1)),
            (A_SCALE_MODE, c_int32(BY_TILE)),
            (B_SCALE_MODE, c_int32(BY_VECTOR)),
            (A_SCALES, address(self.weight_scales)),
            (B_SCALES, address(self.input_scales)),
        ):
            call("MatmulDescSetAttribute", self._operation, key, byref(value), c_size_t(ctypes.sizeof(value)))

    def multiply(self, inputs: torch.Tensor, weight: torch.Tensor, *, adds: bool) -> None:
        of_weight, of_inputs, of_out = self._layouts
        call(
            *("Matmul", self._handle, self._operation),
            *(byref(c_float(1)), address(weight), of_weight, address(inputs), of_inputs),
            *(byref(c_float(adds)), address(self.out), of_out, address(self.out), of_out),
            None,  # The algorithm that its heuristic puts first.
            *(address(self._workspace), c_size_t(self._workspace.numel())),
            c_void_p(torch.cuda.current_stream().cuda_stream),
        )
