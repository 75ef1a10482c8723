"""fp8_gemm.py [TOKENS]: the projections of 27B:FP8 in ms, ours beside cuBLASLt's block-scaled GEMM.

Needs a Hopper card, PyTorch, and `deltatune` on the PATH. Ours are whole operations: the norm, quantizing the
input, the GEMM and its epilogue. cuBLASLt gets only the GEMM, on operands that already have its layout.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

BLOCK = 128
SECONDS = 0.5  # Long enough for the card to reach its power limit.

# The rows and columns of each weight.
SHAPES = {
    "deltanet_in:fp8:16384": (16384, 5120),
    "deltanet_out:fp8": (5120, 6144),
    "attention_in:fp8": (14336, 5120),
    "mlp_up:fp8": (34816, 5120),
    "mlp_down:fp8": (5120, 17408),
}


def ours(tokens: int) -> dict[str, float]:
    with tempfile.NamedTemporaryFile(suffix=".json") as out:
        command = ["deltatune", "bench", "--model", "27B:FP8", "--tokens", str(tokens), "--out", out.name]
        command += [f"--benchmark_filter=^operation/({'|'.join(SHAPES)})/{tokens}/"]
        command += ["--benchmark_repetitions=1", f"--benchmark_min_time={SECONDS}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = json.loads(Path(out.name).read_text(encoding="utf-8"))["benchmarks"]
    return {row["name"].split("/")[1]: row["real_time"] for row in rows}


def cublaslt(tokens: int, rows: int, columns: int) -> float:
    def codes(count: int) -> torch.Tensor:
        return (100 * torch.randn(count, columns, device="cuda")).clamp(-448, 448).to(torch.float8_e4m3fn)

    x, weight = codes(tokens), codes(rows).T
    x_scales = torch.rand(columns // BLOCK, tokens, device="cuda").T
    weight_scales = torch.rand(rows // BLOCK, columns // BLOCK, device="cuda").T

    def milliseconds(runs: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(runs):
            torch._scaled_mm(x, weight, x_scales, weight_scales, out_dtype=torch.bfloat16)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / runs

    milliseconds(3)
    return milliseconds(int(1000 * SECONDS / milliseconds(10)))


def main() -> None:
    tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 2048
    for name, own in ours(tokens).items():
        print(f"{name:24} ours {own:.3f}  cuBLASLt {cublaslt(tokens, *SHAPES[name]):.3f}")


if __name__ == "__main__":
    main()
