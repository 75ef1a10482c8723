"""fp8_gemm.py [TOKENS]: the projections of 27B:FP8 in ms, ours beside cuBLASLt's block-scaled GEMM.

Needs a Hopper card, PyTorch, and `deltatune` on the PATH. Ours are whole operations: the norm, quantizing the
input, the GEMM and its epilogue. cuBLASLt gets operands that already have its layout, and no epilogue. It is
timed alone, and after the least that quantizing can be: a cast of the input. Prints the figures as JSON.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

BLOCK = 128
SECONDS = 0.4  # Each is run this long to reach the power limit, and then timed for as long.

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
        command += ["--benchmark_repetitions=2", f"--benchmark_min_time={SECONDS}"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        rows = json.loads(Path(out.name).read_text(encoding="utf-8"))["benchmarks"]
    return {row["name"].split("/")[1]: row["real_time"] for row in rows if row.get("repetition_index") == 1}


def milliseconds(work: Callable[[], object]) -> float:
    def timed(runs: int) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(runs):
            work()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / runs

    timed(3)
    runs = int(1000 * SECONDS / timed(10))
    timed(runs)
    return timed(runs)


def cublaslt(tokens: int, rows: int, columns: int) -> tuple[float, float]:
    """After a cast, and alone. Power depends on the data: as in `bench`, normal inputs and any codes."""
    x = (140 * torch.randn(tokens, columns, device="cuda")).clamp(-448, 448).bfloat16()
    codes = x.to(torch.float8_e4m3fn)
    magnitudes, signs = (torch.randint(end, (rows, columns), device="cuda") for end in (127, 2))
    weight = (magnitudes + 128 * signs).byte().view(torch.float8_e4m3fn).T
    x_scales = torch.rand(columns // BLOCK, tokens, device="cuda").T
    weight_scales = torch.rand(rows // BLOCK, columns // BLOCK, device="cuda").T

    def multiply(inputs: torch.Tensor) -> torch.Tensor:
        return torch._scaled_mm(inputs, weight, x_scales, weight_scales, out_dtype=torch.bfloat16)

    return milliseconds(lambda: multiply(codes.copy_(x))), milliseconds(lambda: multiply(codes))


def main() -> None:
    tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 2048
    figures: dict[str, dict[str, float]] = {}
    for name, own in ours(tokens).items():
        times = (own, *cublaslt(tokens, *SHAPES[name]))
        for who, time in zip(("deltatune", "cuBLASLt after a cast", "cuBLASLt alone"), times, strict=True):
            figures.setdefault(who, {})[name.split(":")[0]] = round(time, 4)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
