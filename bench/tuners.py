"""Gives Kernel Tuner and deltatune the same kernels and evaluations, and times their winners side by side.

Needs a GPU, CuPy and `pip install kernel_tuner==1.5.0`.
"""

import argparse
import json
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cupy
import kernel_tuner
import numpy as np

import deltatune

KERNELS = Path(__file__).parent / "kernels"
STRATEGIES = ("genetic_algorithm", "dual_annealing")
LAUNCHES_A_SAMPLE = 10
ROUNDS = 30

Case = dict[str, Any]
"""The arguments of tune_kernel."""


def nbody() -> Case:
    n = 16384
    bodies = np.random.default_rng(1).random((n, 4), np.float32)
    bodies[:, 3] /= n
    exact, pulls = cupy.asarray(bodies, np.float64), np.zeros_like(bodies)
    for rows in np.split(np.arange(n), 16):
        apart = exact[None, :, :3] - exact[rows, None, :3]
        force = exact[:, 3] * ((apart**2).sum(2) + 0.01) ** -1.5
        pulls[rows, :3] = (force[:, :, None] * apart).sum(1).get()
    return {
        "kernel_name": "nbody",
        "problem_size": n,
        "arguments": [np.zeros_like(bodies), bodies, np.int32(n)],
        "answer": [pulls, None, None],
        "atol": 1e-4,
        "tune_params": {
            "block_size_x": [8, 16, 32, 64, 128, 256],
            "block_size_y": [1, 2, 4, 8, 16, 32, 64],
            "bodies": [1, 2, 3, 4, 6],
            "loop_unroll_factor": [1, 2, 4, 8],
            "use_shared": [0, 1],
        },
        "restrictions": ["32 <= block_size_x * block_size_y <= 1024"],
        "grid_div_x": ["block_size_x", "bodies"],
        "grid_div_y": [],
    }


def matmul() -> Case:
    n = 1024
    a, b = np.random.default_rng(1).standard_normal((2, n, n), np.float32)
    return {
        "kernel_name": "matmul",
        "problem_size": (n, n),
        "arguments": [np.zeros_like(a), a, b, np.int32(n)],
        "answer": [(a.astype(np.float64) @ b).astype(np.float32), None, None, None],
        "atol": 1e-3,
        "tune_params": {
            "block_size_x": [8, 16, 32, 64],
            "block_size_y": [4, 8, 16, 32],
            "tile_x": [1, 2, 4, 8],
            "tile_y": [1, 2, 4, 8],
            "depth": [8, 16, 32],
            "padding": [0, 1],
            "loop_unroll_factor": [1, 2, 4],
        },
        "restrictions": [
            "64 <= block_size_x * block_size_y <= 1024",
            "tile_x * tile_y <= 32",
            "block_size_y * tile_y * (depth + padding) + depth * block_size_x * tile_x <= 12288",
        ],
        "grid_div_x": ["block_size_x", "tile_x"],
        "grid_div_y": ["block_size_y", "tile_y"],
    }


def graph_of(case: Case, best: dict[str, Any], stream: Any) -> Callable[[], object]:
    """CuPy alone compiles and launches a winner, so that neither tuner is the judge."""
    name = case["kernel_name"]
    knobs = "".join(f"constexpr int {knob} = {best[knob]};\n" for knob in case["tune_params"])
    kernel = cupy.RawModule(code=knobs + case["kernel_source"], name_expressions=[name]).get_function(name)
    sizes = zip(np.atleast_1d(case["problem_size"]), (case["grid_div_x"], case["grid_div_y"]), strict=False)
    grid = tuple(math.ceil(size / math.prod(best[knob] for knob in knobs)) for size, knobs in sizes)
    arguments = tuple(cupy.asarray(each) if each.ndim else each for each in case["arguments"])
    stream.begin_capture()
    for _ in range(LAUNCHES_A_SAMPLE):
        kernel(grid, (best["block_size_x"], best["block_size_y"]), arguments)
    graph = stream.end_capture()
    graph.launch()
    np.testing.assert_allclose(arguments[0].get(), case["answer"][0], rtol=1e-5, atol=case["atol"])
    return lambda: (graph.launch(), kernel, arguments)


def microseconds_in_turns(case: Case, winners: list[dict[str, Any]]) -> list[float]:
    with cupy.cuda.Stream() as stream:
        graphs = [graph_of(case, best, stream) for best in winners]
        samples: list[list[float]] = [[] for _ in graphs]
        for _ in range(ROUNDS):
            for launch, own in zip(graphs, samples, strict=True):
                launch()
                start = stream.record()
                launch()
                stop = stream.record()
                stop.synchronize()
                own.append(1000 * cupy.cuda.get_elapsed_time(start, stop) / LAUNCHES_A_SAMPLE)
    return [statistics.median(own) for own in samples]


def compare(case: Case, evaluations: int, backend: str) -> dict[str, dict[str, float]]:
    case["kernel_source"] = (KERNELS / f"{case['kernel_name']}.cu").read_text()
    tuners = [("deltatune", deltatune.tune_kernel, "search")]
    tuners += [(f"Kernel Tuner, {strategy}", kernel_tuner.tune_kernel, strategy) for strategy in STRATEGIES]
    figures: dict[str, dict[str, float]] = {}
    winners = []
    for label, tune_kernel, strategy in tuners:
        with tempfile.TemporaryDirectory() as empty:
            os.environ.update(XDG_CACHE_HOME=empty, XDG_DATA_HOME=empty, CUPY_CACHE_DIR=empty)
            options = {"max_fevals": evaluations}
            start = time.perf_counter()
            results, env = tune_kernel(
                **case, lang=backend, quiet=True, strategy=strategy, strategy_options=options
            )
            seconds = time.perf_counter() - start
        tried = len({tuple(row[knob] for knob in case["tune_params"]) for row in results})
        winners.append(env["best_config"])
        figures[f"{case['kernel_name']}: {label}"] = {
            "Candidates tried": tried,
            "Wall time, s": round(seconds, 1),
        }
    for row, us in zip(figures.values(), microseconds_in_turns(case, winners), strict=True):
        row["Winner, µs"] = round(us, 1)
    return figures


def main() -> None:
    cases = {"nbody": nbody, "matmul": matmul}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--evaluations", type=int, default=200)
    parser.add_argument("--backend", choices=("cupy", "nvcuda"), default="cupy", help="Kernel Tuner's")
    options = parser.parse_args()
    os.environ["CUDA_CACHE_DISABLE"] = "1"  # No tuner may gain from what another compiled.
    figures: dict[str, dict[str, float]] = {}
    for name in options.kernels:
        figures |= compare(cases[name](), options.evaluations, options.backend)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
