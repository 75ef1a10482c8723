"""Tunes a kernel of the user's, from Kernel Tuner's arguments."""

import json
import math
import os
import statistics
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from . import _arguments as checked
from ._arguments import StrPath
from ._errors import BadInputError
from ._kernel_bridge import perform
from ._kernel_cache import CacheFile
from ._kernel_description import Description, Formula, Formulas, KernelSource, Params, evaluate

# Kernel Tuner's, the second by way of numpy.allclose.
ABSOLUTE_TOLERANCE = 1e-6
RELATIVE_TOLERANCE = 1e-5
EVALUATIONS_OF_A_SEARCH = 100

CUDA_LANGUAGES = ("cuda", "cupy", "nvcuda", "pycuda")


def path_or_empty(name: str, path: StrPath | None) -> str:
    return "" if path is None else os.fsdecode(checked.path(name, path))


def card_index(device: int | str) -> int:
    if (index := checked.device(device)) == checked.CPU:
        raise BadInputError("a CUDA kernel cannot run on the CPU; give a card's index")
    return index


def checked_objective(objective: str | None) -> str:
    if objective not in (None, "time", "energy"):
        raise BadInputError(f"objective is {objective!r}; give 'time' or 'energy'")
    return objective or "time"


def _milliseconds(name: str, seconds: float) -> int:
    if not 0 < checked.real(name, seconds) < 1e9:
        raise BadInputError(f"{name} is {seconds}; give a positive number of seconds")
    return math.ceil(1000 * seconds)


def _limits(strategy: str | None, options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(strategy, str | None):
        raise checked.wrong_type("strategy", strategy, "a name")
    if lacking := set(options) - {"max_fevals", "time_limit"}:
        raise BadInputError(
            f"strategy_options has {', '.join(sorted(lacking))}; "
            "deltatune's search takes only max_fevals and time_limit"
        )
    usual = sys.maxsize if strategy in (None, "brute_force") else EVALUATIONS_OF_A_SEARCH
    seconds = options.get("time_limit")
    return {
        "evaluations": checked.integer("max_fevals", options.get("max_fevals", usual), 1, sys.maxsize),
        "time_limit_ms": None if seconds is None else _milliseconds("time_limit", seconds),
    }


class _Results:
    """Turns the library's measurements into Kernel Tuner's rows."""

    def __init__(self, description: Description, metrics: Mapping[str, Formula] | None) -> None:
        if not isinstance(metrics, Mapping | None):
            raise checked.wrong_type("metrics", metrics, "a dict")
        self._description = description
        self._metrics = metrics or {}

    def row(self, measurement: Mapping[str, Any]) -> Params:
        row = self._description.params_at(measurement["places"])
        if measurement["rejection"]:
            return row | {
                "time": math.inf,
                "__error__": f"{measurement['rejection']}: {measurement['detail']}",
            }
        row |= {"time": statistics.fmean(measurement["ms"]), "times": measurement["ms"]}
        for name, metric in self._metrics.items():
            row[name] = evaluate(metric, row)
        return row

    def line(self, row: Params) -> str:
        def shown(name: str) -> str:
            if name == "time":
                return f"time={row[name]:.4f}ms"
            return f"{name}={row[name]:.3f}" if isinstance(row[name], float) else f"{name}={row[name]}"

        if "__error__" in row:
            return f"{', '.join(map(shown, self._description.knobs))}: rejected as {row['__error__']}"
        return ", ".join(map(shown, [*self._description.knobs, "time", *self._metrics]))


def tune_kernel(
    kernel_name: str,
    kernel_source: KernelSource,
    problem_size: Formulas,
    arguments: Sequence[Any],
    tune_params: Mapping[str, Iterable[Any]],
    grid_div_x: Formulas | None = None,
    grid_div_y: Formulas | None = None,
    grid_div_z: Formulas | None = None,
    restrictions: Formulas | None = None,
    answer: Sequence[Any] | None = None,
    atol: float | None = None,
    *,
    block_size_names: Sequence[str] | None = None,
    smem_args: Mapping[str, Formula] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    compiler_options: Sequence[str] | None = None,
    metrics: Mapping[str, Formula] | None = None,
    cache: StrPath | None = None,
    verbose: bool = False,
    quiet: bool = False,
    iterations: int = 7,
    device: int | str = 0,
    lang: str | None = None,
    strategy: str | None = None,
    strategy_options: Mapping[str, Any] | None = None,
    objective: str | None = None,
    repeatable: bool = True,
    deadline: float = 20,
    profile: StrPath | None = None,
    t4_log: StrPath | None = None,
    html: StrPath | None = None,
    times: StrPath | None = None,
    **lacking: Any,
) -> tuple[list[Params], dict[str, Any]]:
    """Finds the fastest right setting of a CUDA kernel's knobs, and keeps it for `load_kernel`.

    The arguments up to `strategy_options` mean what they do in Kernel Tuner. Gives a dict for each candidate,
    and one about the run, with the winner as "best_config". Candidates run in another process.

    Args:
        answer: The right values of each output, and None for the others. Without it, candidates are held to
            the output of the default, which is the first valid combination.
        strategy: Without one every candidate is tried. Any name but "brute_force" gets deltatune's search.
        objective: "time" or "energy".
        repeatable: False waives the bit-for-bit check, for kernels that sum with atomics.
        deadline: A run that takes more seconds has hung.
        profile: Keep the winner in this file instead of in your data folder.
        t4_log: Gets every candidate, in the T4 format.
        html: Gets a page that draws the search.
        times: Gets the times of the winner and the default, for `deltatune compare`.
    """
    if lacking:
        raise TypeError(f"deltatune.tune_kernel has no argument {', '.join(map(repr, lacking))}")
    if lang is not None and str(lang).lower() not in CUDA_LANGUAGES:
        raise BadInputError(f"lang is {lang!r}, and deltatune tunes only CUDA")
    if not isinstance(tune_params, Mapping):
        raise checked.wrong_type("tune_params", tune_params, "a dict of lists")
    description = Description(
        kernel_name,
        kernel_source,
        problem_size,
        tune_params,
        grid_div_x,
        grid_div_y,
        grid_div_z,
        restrictions,
        block_size_names,
        smem_args,
        cmem_args,
        compiler_options,
    )
    kernel = description.for_library()
    cache_file = CacheFile(cache, kernel_name, kernel["size"], description.knobs) if cache else None
    absolute = ABSOLUTE_TOLERANCE if atol is None else checked.real("atol", atol)
    request = {
        "task": "tune",
        "kernel": kernel,
        "arguments": description.arrays.arguments(arguments, answer),
        "tolerance": None if answer is None and atol is None else (absolute, RELATIVE_TOLERANCE),
        "repeatable": bool(repeatable),
        "device": card_index(device),
        "objective": checked_objective(objective),
        "samples": checked.integer("iterations", iterations, 1),
        "deadline_ms": _milliseconds("deadline", deadline),
        **_limits(strategy, strategy_options or {}),
        "profile": path_or_empty("profile", profile),
        "keep_results": str(cache_file.path) if cache_file else "",
        "log": path_or_empty("t4_log", t4_log),
        "html": path_or_empty("html", html),
        "times": path_or_empty("times", times),
    }
    results = _Results(description, metrics)

    def show(measurement: str) -> None:
        row = results.row(json.loads(measurement))
        if verbose if "__error__" in row else not quiet:
            print(results.line(row), flush=True)

    outcome = perform(request, {**description.handlers(), "measured": show})
    rows = {each["places"]: results.row(each) for each in outcome["measurements"]}
    best = rows[outcome["winner"]]
    if len(rows) == outcome["candidates"]:
        rows = dict(sorted(rows.items(), key=lambda item: [int(place) for place in item[0].split()]))
    if cache_file:
        cache_file.write(outcome["card"], rows.values())
    if not quiet:
        rejected = sum("__error__" in row for row in rows.values())
        print(f"\nBest of {len(rows)} on {outcome['card']} ({rejected} rejected):\n{results.line(best)}")
    environment = {
        "device_name": outcome["card"],
        "compute_capability": str(outcome["sm"]),
        "iterations": iterations,
        "compiler_options": compiler_options,
        "candidates": outcome["candidates"],
        "profile": outcome["profile"],
        "best_config": best,
    }
    return list(rows.values()), environment
