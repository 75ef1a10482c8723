"""fp8_gemm.py [TOKENS]: the projections of 27B:FP8 in ms, ours beside cuBLASLt's block-scaled GEMM.

Needs a Hopper card, PyTorch, and `deltatune` on the PATH. Ours are whole operations: the norm, quantizing the
input, the GEMM and its epilogue. cuBLASLt gets operands that already have its layout. It is timed alone, and
as the least that the operation could cost with it: a cast of the input, and the GEMM, which adds to the
residual where ours does. The two take turns. Prints the medians as JSON.
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
from cublaslt import BlockScaledGemm

ROUNDS = 5
SECONDS = 0.4  # Each is run this long to reach the power limit, and then timed for as long.

# The rows and columns of each weight.
SHAPES = {
    "deltanet_in:fp8:16384": (16384, 5120),
    "deltanet_out:fp8": (5120, 6144),
    "attention_in:fp8": (14336, 5120),
    "mlp_up:fp8": (34816, 5120),
    "mlp_down:fp8": (5120, 17408),
}
ADD_TO_THE_RESIDUAL = ("deltanet_out:fp8", "mlp_down:fp8")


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


def cublaslt(tokens: int, name: str) -> tuple[float, float]:
    """After a cast, and alone. Power depends on the data: as in `bench`, normal inputs and any codes."""
    rows, columns = SHAPES[name]
    x = (140 * torch.randn(tokens, columns, device="cuda")).clamp(-448, 448).bfloat16()
    codes = x.to(torch.float8_e4m3fn)
    magnitudes, signs = (torch.randint(end, (rows, columns), device="cuda") for end in (127, 2))
    weight = (magnitudes + 128 * signs).byte()
    # As in `bench` too, copies of the weights evict each other from L2.
    copies = max(2 * torch.cuda.get_device_properties(0).L2_cache_size // weight.numel() + 1, 2)
    weights = itertools.cycle([weight.clone() for _ in range(copies)])
    gemm = BlockScaledGemm(tokens, rows, columns)
    return (
        milliseconds(lambda: gemm.multiply(codes.copy_(x), next(weights), adds=name in ADD_TO_THE_RESIDUAL)),
        milliseconds(lambda: gemm.multiply(codes, next(weights), adds=False)),
    )


def main() -> None:
    tokens = int(sys.argv[1]) if len(sys.argv) > 1 else 2048
    rounds = [
        {name: (own, *cublaslt(tokens, name)) for name, own in ours(tokens).items()} for _ in range(ROUNDS)
    ]
    figures = {
        who: {
            name.split(":")[0]: round(statistics.median(each[name][index] for each in rounds), 4)
            for name in SHAPES
        }
        for index, who in enumerate(("deltatune", "cuBLASLt after a cast", "cuBLASLt alone"))
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
