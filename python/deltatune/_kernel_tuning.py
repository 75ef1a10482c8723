"""Tunes a kernel of the user's, from Kernel Tuner's arguments."""

import inspect
import json
import logging
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import _arguments as checked
from ._arguments import StrPath
from ._errors import BadInputError
from ._kernel_bridge import perform
from ._kernel_cache import CacheFile
from ._kernel_description import Description, KernelSource, Sizes
from ._kernel_formulas import Formula, Formulas, Params, listed
from ._kernel_options import (
    card_index,
    check_language,
    logger_for,
    objective_fields,
    path_or_empty,
    refuse_lacking,
)
from ._kernel_results import TIMING_KEYS, Objective, Results

# Kernel Tuner's, the second by way of numpy.allclose.
ABSOLUTE_TOLERANCE = 1e-6
RELATIVE_TOLERANCE = 1e-5
EVALUATIONS_OF_A_SEARCH = 100


def _milliseconds(name: str, seconds: float) -> int:
    if not 0 < checked.real(name, seconds) < 1e9:
        raise BadInputError(f"{name} is {seconds}; give a positive number of seconds")
    return math.ceil(1000 * seconds)


def _search(strategy: str | None, options: Mapping[str, Any], seed: int | None) -> dict[str, Any]:
    if not isinstance(strategy, str | None):
        raise checked.wrong_type("strategy", strategy, "a name")
    if lacking := set(options) - {"max_fevals", "time_limit", "seed"}:
        raise BadInputError(
            f"strategy_options has {', '.join(sorted(lacking))}; "
            "deltatune's search takes only max_fevals, time_limit and seed"
        )
    usual = sys.maxsize if strategy in (None, "brute_force") else EVALUATIONS_OF_A_SEARCH
    seconds = options.get("time_limit")
    return {
        "evaluations": checked.integer("max_fevals", options.get("max_fevals", usual), 1, sys.maxsize),
        "time_limit_ms": None if seconds is None else _milliseconds("time_limit", seconds),
        "seed": checked.integer("seed", options.get("seed", seed) or 0, 0, 2**64 - 1),
    }


def _keys_in(sizes: Sizes | Sequence[Sizes] | None) -> list[Any]:
    if sizes is None:
        return [None]
    keys = [sizes] if isinstance(sizes, Mapping) else listed(sizes)
    if not (keys and all(isinstance(key, Mapping) and key for key in keys)):
        raise BadInputError(f"sizes is {sizes!r}; give a list of dicts, such as [{{'N': 1024}}]")
    if any(set(key) != set(keys[0]) for key in keys):
        raise BadInputError("each of sizes must have the same names")
    return [{name: key[name] for name in keys[0]} for key in keys]


def _named_after(key: Params, path: str) -> str:
    """log.json becomes log.512x64.json."""
    return path and str(Path(path).with_suffix(f".{'x'.join(map(str, key.values()))}{Path(path).suffix}"))


@dataclass
class _Tuning:
    """What is the same at every size."""

    request: dict[str, Any]
    objective: Objective
    verify: Callable[..., Any] | None
    atol: float
    verbose: bool
    quiet: bool
    logger: logging.Logger

    def run(
        self,
        description: Description,
        arguments: Sequence[Any],
        answer: Sequence[Any] | None,
        outputs: Mapping[str, str],
    ) -> tuple[list[Params], dict[str, Any]]:
        """Gives the rows, and the library's outcome with the winner's row as "best"."""
        kernel, results = description.for_library(), Results(description, self.objective)
        name = outputs["keep_results"]
        cache = CacheFile(name, description.name, kernel["size"], description.knobs) if name else None
        request = self.request | {
            **outputs,
            "kernel": kernel,
            "arguments": description.arrays.arguments(arguments, answer, self.verify is None),
        }
        handlers = {
            "started": cache.check_card if cache else lambda _: None,
            "measured": lambda measurement: self._show(results, results.row(json.loads(measurement))),
            "arrays": lambda places: self._verdict(answer, description.arrays.results(places)),
            "cost": results.cost,
        }
        self.logger.debug("tuning %s at %s over %s", description.name, kernel["size"], description.knobs)
        outcome = perform(request, {**description.handlers(), **handlers})
        rows = {each["places"]: results.row(each) for each in outcome["measurements"]}
        outcome["best"] = rows[outcome["winner"]]
        if len(rows) == outcome["candidates"]:
            rows = dict(sorted(rows.items(), key=lambda item: [int(place) for place in item[0].split()]))
        if cache:
            cache.write(outcome["card"], self.objective.name, outcome["conditions"], rows.values())
        rejected = sum("__error__" in row for row in rows.values())
        best = results.line(outcome["best"])
        self._say(f"\nBest of {len(rows)} on {outcome['card']} ({rejected} rejected):\n{best}")
        if outcome["stored_winner"]:
            self._say(f"The stored winner is still better, and stays: {outcome['stored_winner']}")
        return list(rows.values()), outcome

    def _verdict(self, answer: Sequence[Any] | None, arrays: list[Any]) -> bool:
        assert self.verify
        takes_atol = "atol" in inspect.signature(self.verify).parameters
        return bool(
            self.verify(answer, arrays, atol=self.atol) if takes_atol else self.verify(answer, arrays)
        )

    def _say(self, text: str) -> None:
        self.logger.info("%s", text.strip())
        if not self.quiet:
            print(text, flush=True)

    def _show(self, results: Results, row: Params) -> None:
        is_rejected, line = "__error__" in row, results.line(row)
        self.logger.log(logging.WARNING if is_rejected else logging.INFO, "%s", line)
        if self.verbose if is_rejected else not self.quiet:
            print(line, flush=True)


def tune_kernel(
    kernel_name: str,
    kernel_source: KernelSource,
    problem_size: Formulas,
    arguments: Sequence[Any] | Callable[..., Sequence[Any]],
    tune_params: Mapping[str, Iterable[Any]],
    grid_div_x: Formulas | None = None,
    grid_div_y: Formulas | None = None,
    grid_div_z: Formulas | None = None,
    restrictions: Formulas | None = None,
    answer: Sequence[Any] | Callable[..., Sequence[Any]] | None = None,
    atol: float | None = None,
    verify: Callable[..., Any] | None = None,
    *,
    block_size_names: Sequence[str] | None = None,
    smem_args: Mapping[str, Formula] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, Any] | None = None,
    log: int | None = None,
    parallel: bool | int | None = None,
    metrics: Mapping[str, Formula] | None = None,
    cache: StrPath | None = None,
    verbose: bool = False,
    quiet: bool = False,
    iterations: int = 7,
    device: int | str = 0,
    lang: str | None = None,
    strategy: str | None = None,
    strategy_options: Mapping[str, Any] | None = None,
    seed: int | None = None,
    objective: str | None = None,
    objective_higher_is_better: bool | None = None,
    sizes: Sizes | Sequence[Sizes] | None = None,
    cluster: Formulas | None = None,
    cooperative: bool = False,
    flush_l2: bool = False,
    repeatable: bool = True,
    deadline: float = 20,
    profile: StrPath | None = None,
    t4_log: StrPath | None = None,
    html: StrPath | None = None,
    times: StrPath | None = None,
    **lacking: Any,
) -> tuple[list[Params], dict[str, Any]]:
    """Finds the fastest right setting of a CUDA kernel's knobs, and keeps it for `load_kernel`.

    The arguments up to `objective_higher_is_better` mean what they do in Kernel Tuner. Gives a dict for
    each candidate, and one about the run, with the winner as "best_config". They run in another process.

    Args:
        answer: The right values of each output, and None for the others. Without it, candidates are held to
            the output of the default, which is the first valid combination.
        strategy: Without one every candidate is tried. Any name but "brute_force" gets deltatune's search.
        parallel: Changes nothing: candidates always compile on all cores, and are timed on one card.
        objective: "time", "energy" or the name of one of `metrics`.
        sizes: Named sizes to tune at in turn, such as [{"M": 512, "N": 512}, ...]. `problem_size` and other
            strings may use the names. `arguments` may then be a function of them, and `answer` a function
            of the arguments. Rows have the sizes too, and "best_configs" has the winner of each.
        cluster: The blocks of a thread block cluster. The grid is rounded up to whole clusters.
        cooperative: All blocks are resident at once, so the grid can synchronise.
        flush_l2: Before each timed launch.
        repeatable: False waives the bit-for-bit check, for kernels that sum with atomics.
        deadline: A run that takes more seconds has hung.
        profile: Keep the winner in this file instead of in your data folder.
        t4_log: Gets every candidate, in the T4 format.
        html: Gets a page that draws the search.
        times: Gets the times of the winner and the default, for `deltatune compare`.
    """
    refuse_lacking("tune_kernel", lacking)
    check_language(lang)
    if not isinstance(tune_params, Mapping):
        raise checked.wrong_type("tune_params", tune_params, "a dict of lists")
    if verify is not None and not callable(verify):
        raise checked.wrong_type("verify", verify, "a function")
    if not isinstance(parallel, bool | None):
        checked.integer("parallel", parallel)
    keys, goal = _keys_in(sizes), Objective(objective, objective_higher_is_better, metrics)
    if len(keys) > 1 and not callable(arguments):
        raise checked.wrong_type("with several sizes, arguments", arguments, "a function of them")
    knobs = {name: listed(values) for name, values in tune_params.items()}
    absolute = ABSOLUTE_TOLERANCE if atol is None else checked.real("atol", atol)
    request = {
        "task": "tune",
        "tolerance": None if answer is None and atol is None else (absolute, RELATIVE_TOLERANCE),
        "verify": verify is not None,
        "repeatable": bool(repeatable),
        "flush_l2": bool(flush_l2),
        "device": card_index(device),
        **objective_fields(objective),
        "samples": checked.integer("iterations", iterations, 1),
        "deadline_ms": _milliseconds("deadline", deadline),
        **_search(strategy, strategy_options or {}, seed),
        "profile": path_or_empty("profile", profile),
        "times": path_or_empty("times", times),
    }
    outputs = {
        "keep_results": path_or_empty("cache", cache).removesuffix(".json") + ".json" if cache else "",
        "log": path_or_empty("t4_log", t4_log),
        "html": path_or_empty("html", html),
    }
    rows: list[Params] = []
    outcomes = []
    with logger_for(kernel_name, log) as logger:
        tuning = _Tuning(request, goal, verify, absolute, verbose, quiet, logger)
        for key in keys:
            description = Description(
                kernel_name,
                kernel_source,
                problem_size,
                knobs,
                grid_div_x,
                grid_div_y,
                grid_div_z,
                restrictions,
                block_size_names,
                smem_args,
                cmem_args,
                compiler_options,
                defines,
                cluster,
                cooperative,
                key,
            )
            given = arguments(**description.key) if callable(arguments) else arguments
            own = (
                {name: _named_after(key, path) for name, path in outputs.items()}
                if len(keys) > 1
                else outputs
            )
            own_rows, outcome = tuning.run(
                description, given, answer(*given) if callable(answer) else answer, own
            )
            rows += own_rows
            outcomes.append(outcome)
    return rows, {
        "device_name": outcomes[-1]["card"],
        "compute_capability": str(outcomes[-1]["sm"]),
        "iterations": iterations,
        "compiler_options": compiler_options,
        "candidates": sum(each["candidates"] for each in outcomes),
        "profile": outcomes[-1]["profile"],
        **{f"total_{name}": sum(row[name] for row in rows) for name in TIMING_KEYS},
        "best_config": outcomes[-1]["best"],
        "best_configs": [each["best"] for each in outcomes],
    }
