"""Turns the library's measurements into Kernel Tuner's rows, and ranks them by a metric."""

import json
import math
import statistics
import sys
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

from ._arguments import wrong_type
from ._errors import BadInputError
from ._kernel_description import Description
from ._kernel_formulas import Formula, Params, evaluate

# In milliseconds, and in the order of the library's Overheads.
TIMING_KEYS = ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time")

# The metrics whose direction Kernel Tuner knows by their names.
LOWER_IS_BETTER = ("cost", "loss")
HIGHER_IS_BETTER = (
    "fitness",
    "GFLOP/s",
    "TFLOP/s",
    "GB/s",
    "TB/s",
    "GFLOPS/W",
    "TFLOPS/W",
    "GFLOP/J",
    "TFLOP/J",
)


@cache
def _with_own_text(error_class: type) -> type:
    return type("Rejection", (error_class,), {"__str__": str.__str__, "__repr__": str.__repr__})


def _error(rejection: str, detail: str) -> str:
    """Kernel Tuner's tools go by the class of an error, so the text has theirs if they are loaded."""
    name = "CompilationFailedConfig" if rejection == "not_compiled" else "RuntimeFailedConfig"
    theirs = getattr(sys.modules.get("kernel_tuner.util"), name, object)
    return (_with_own_text(theirs) if issubclass(theirs, str) else str)(f"{rejection}: {detail}")


class Objective:
    """Time, energy, or one of the metrics."""

    def __init__(
        self, name: str | None, higher_is_better: bool | None, metrics: Mapping[str, Formula] | None
    ) -> None:
        if not isinstance(metrics, Mapping | None):
            raise wrong_type("metrics", metrics, "a dict")
        self.name, self.metrics = name or "time", metrics or {}
        self.is_metric = self.name not in ("time", "energy")
        if self.is_metric and (not isinstance(self.name, str) or self.name not in self.metrics):
            raise BadInputError(f"objective is {name!r}; give 'time', 'energy' or the name of one of metrics")
        if (
            self.is_metric
            and higher_is_better is None
            and self.name not in LOWER_IS_BETTER + HIGHER_IS_BETTER
        ):
            raise BadInputError(f"the objective {self.name!r} needs objective_higher_is_better")
        if higher_is_better and not self.is_metric:
            raise BadInputError(f"objective_higher_is_better cannot go with {self.name}; name a metric")
        self._sign = (
            -1 if (self.name in HIGHER_IS_BETTER if higher_is_better is None else higher_is_better) else 1
        )

    def with_metrics(self, row: Params) -> Params:
        for name, metric in self.metrics.items():
            row[name] = evaluate(metric, row)
        return row

    def cost(self, row: Params) -> float:
        if not math.isfinite(value := float(self.with_metrics(row)[self.name])):
            raise BadInputError(f"the objective {self.name} is {value} for {row}")
        return self._sign * value


class Results:
    """Of one size."""

    def __init__(self, description: Description, objective: Objective) -> None:
        self._description, self._objective = description, objective
        self._timestamps: dict[str, str] = {}

    def row(self, measurement: Mapping[str, Any]) -> Params:
        row = self._description.key | self._description.params_at(measurement["places"])
        account = dict(zip(TIMING_KEYS, measurement["overheads"], strict=True))
        account["timestamp"] = self._timestamps.setdefault(measurement["places"], str(datetime.now(UTC)))
        if measurement["rejection"]:
            error = _error(measurement["rejection"], measurement["detail"])
            return row | {"time": math.inf, "__error__": error} | account
        times = {"time": statistics.fmean(measurement["ms"]), "times": measurement["ms"]}
        return self._objective.with_metrics(row | times | account)

    def cost(self, question: str) -> float:
        asked = json.loads(question)
        params = self._description.key | self._description.params_from(asked["config"])
        times = {"time": asked["ms"], "times": [asked["ms"]]} | dict.fromkeys(TIMING_KEYS, 0.0)
        return self._objective.cost(params | times)

    def line(self, row: Params) -> str:
        def shown(name: str) -> str:
            if name == "time":
                return f"time={row[name]:.4f}ms"
            return f"{name}={row[name]:.3f}" if isinstance(row[name], float) else f"{name}={row[name]}"

        names = [*self._description.key, *self._description.knobs]
        if "__error__" in row:
            return f"{', '.join(map(shown, names))}: rejected as {row['__error__']}"
        return ", ".join(map(shown, [*names, "time", *self._objective.metrics]))
