"""A kernel, described with Kernel Tuner's arguments."""

import hashlib
import inspect
import itertools
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from numbers import Integral, Real
from types import CodeType
from typing import Any, TypeAlias

import numpy as np

from ._arguments import StrPath, wrong_type
from ._errors import BadInputError
from ._kernel_arrays import Arrays
from ._kernel_bridge import Handlers

Params: TypeAlias = dict[str, Any]
Formula: TypeAlias = int | str | Callable[..., Any]
"""A number, an expression in the knobs' names, or a function of a dict of them."""
Formulas: TypeAlias = Formula | Sequence[Formula]
KernelSource: TypeAlias = StrPath | Callable[[Params], str] | Sequence[StrPath]

AXES = "xyz"
MOST_THREADS = 1024
DEFAULT_BLOCK = (256, 1, 1)

# For nvcc's host compiler, or settled by the card.
IDLE_OPTIONS = ("-O", "-arch", "--gpu-architecture")


@cache
def _compiled(expression: str) -> CodeType:
    try:
        return compile(expression.strip(), "<expression>", "eval")
    except SyntaxError as error:
        raise BadInputError(f"{expression!r} is not a Python expression: {error.msg}") from None


def evaluate(formula: Any, params: Params) -> Any:
    if not isinstance(formula, str):
        return formula(params) if callable(formula) else formula
    try:
        return eval(_compiled(formula), {"math": math, "np": np, **params})
    except NameError as error:
        raise BadInputError(f"{formula!r} uses {error.name}, which is none of {', '.join(params)}") from None


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def _divisor(formula: Any, params: Params) -> float:
    if isinstance(formula, str):
        return int(evaluate(formula, params))
    if isinstance(formula, Iterable):
        return math.prod(_divisor(each, params) for each in formula)
    return evaluate(formula, params)


def _for_library(value: Any) -> int | float | str:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value) if -(2**63) <= int(value) < 2**63 else str(value)
    return (
        float(value)
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        else str(value)
    )


@dataclass
class Description:
    """With no `tune_params`, the knobs and the launch are the profile's, and with no `source` that is too."""

    name: str
    source: KernelSource | None
    problem_size: Formulas
    tune_params: Mapping[str, Iterable[Any]] | None = None
    grid_div_x: Formulas | None = None
    grid_div_y: Formulas | None = None
    grid_div_z: Formulas | None = None
    restrictions: Formulas | None = None
    block_size_names: Sequence[str] | None = None
    smem_args: Mapping[str, Formula] | None = None
    cmem_args: Mapping[str, Any] | None = None
    compiler_options: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise wrong_type("kernel_name", self.name, "a string")
        if not isinstance(self.tune_params, Mapping | None):
            raise wrong_type("tune_params", self.tune_params, "a dict of lists")
        self.knobs = {name: _listed(values) for name, values in (self.tune_params or {}).items()}
        for name, values in self.knobs.items():
            if not values:
                raise BadInputError(f"the space is empty: tune_params[{name!r}] has no values")
            if name in ("time", "times", *(f"grid_size_{axis}" for axis in AXES)):
                raise BadInputError(f"{name} cannot be a knob's name, as it has a meaning already")
        if unknown := set(self.smem_args or ()) - {"size"}:
            raise BadInputError(f"smem_args takes only 'size', not {min(unknown)!r}")
        self.arrays = Arrays()

    @cached_property
    def _block_names(self) -> list[str]:
        given = _listed(self.block_size_names or ())
        if len(given) > len(AXES):
            raise BadInputError(f"block_size_names has {len(given)} names, for three dimensions")
        in_any_case = {name.lower(): name for name in self.knobs}
        usual = [in_any_case.get(name, name) for name in (f"block_size_{axis}" for axis in AXES)]
        return given + usual[len(given) :]

    @cached_property
    def _rules(self) -> list[Any]:
        def taking_a_dict(rule: Any) -> Any:
            if isinstance(rule, str):
                return rule
            if not callable(rule):
                raise wrong_type("each of restrictions", rule, "a string or a function")
            names = list(inspect.signature(rule).parameters)
            if len(names) == 1 and names[0] not in self.knobs:
                return rule
            return lambda params: rule(**{name: params[name] for name in names if name in params})

        return [taking_a_dict(rule) for rule in _listed(self.restrictions or ())]

    def params_at(self, places: str) -> Params:
        return {
            name: values[int(place)]
            for (name, values), place in zip(self.knobs.items(), places.split(), strict=True)
        }

    def is_valid(self, params: Params) -> bool:
        try:
            if not all(evaluate(rule, params) for rule in self._rules):
                return False
        except ZeroDivisionError:
            return False
        return math.prod(self._block(params)) <= MOST_THREADS

    @cached_property
    def _default(self) -> Params:
        every = (
            dict(zip(self.knobs, values, strict=True)) for values in itertools.product(*self.knobs.values())
        )
        # Where none is valid, the library says so.
        return next(filter(self.is_valid, every), self.params_at("0 " * len(self.knobs)))

    def _block(self, params: Params) -> list[int]:
        return [
            int(params.get(name, usual)) for name, usual in zip(self._block_names, DEFAULT_BLOCK, strict=True)
        ]

    def _size(self, params: Params) -> list[int]:
        whole = self.problem_size(params) if callable(self.problem_size) else self.problem_size
        sizes = [int(evaluate(each, params)) if isinstance(each, str) else each for each in _listed(whole)]
        if not 1 <= len(sizes) <= len(AXES) or not all(
            isinstance(each, Integral) and int(each) > 0 for each in sizes
        ):
            raise BadInputError(f"problem_size is {whole!r}; give one to three whole numbers above 0")
        return [int(each) for each in sizes]

    def _grid(self, params: Params) -> list[int]:
        given = (self.grid_div_x, self.grid_div_y, self.grid_div_z)
        divisors = [
            params.get(name, 1) if formula is None else _divisor(formula, params)
            for formula, name in zip(given, self._block_names, strict=True)
        ]
        sizes = itertools.chain(self._size(params), itertools.repeat(1))
        # A grid of no blocks is refused, like any other launch that cannot be.
        return [
            math.ceil(size / divisor) if divisor else 0
            for divisor, size in zip(divisors, sizes, strict=False)
        ]

    def _launch(self, params: Params) -> dict[str, Any]:
        shared = int(evaluate((self.smem_args or {}).get("size", 0), params))
        return {"grid": self._grid(params), "block": self._block(params), "shared_bytes": shared}

    def _preamble(self, params: Params) -> str:
        macros = dict(zip((f"grid_size_{axis}" for axis in AXES), self._grid(params), strict=True))
        macros |= (
            dict(zip(self._block_names, self._block(params), strict=True)) | params | {"kernel_tuner": 1}
        )
        # `#pragma unroll` expands no macros, and ignores a count of 0.
        lines = [
            f"constexpr int {name} = {value};"
            if "loop_unroll_factor" in name
            else f"#define {name} {value}".replace("\n", "\\\n")
            for name, value in macros.items()
        ]
        return "\n".join([*lines, "#line 1", self.source(params)] if callable(self.source) else lines)

    def _file_and_text(self) -> tuple[str, str]:
        if self.source is None:
            return "", ""
        if callable(self.source):
            # The code is in each preamble. The default's stands for it in the profile.
            return "", f"// {hashlib.sha256(self.source(self._default).encode()).hexdigest()}"
        main = self.source[0] if isinstance(self.source, list | tuple) and self.source else self.source
        if not isinstance(main, str | os.PathLike):
            raise wrong_type("kernel_source", main, "code, a file's name, or a function that gives code")
        is_code = isinstance(main, str) and any(mark in main for mark in "\n{;")
        return ("", os.fspath(main)) if is_code else (os.fspath(main), "")

    def for_library(self) -> dict[str, Any]:
        file, text = self._file_and_text()
        knobs = {name: [_for_library(value) for value in values] for name, values in self.knobs.items()}
        return {
            "name": self.name,
            "file": file,
            "source": text,
            "size": self._size(self._default),
            "knobs": None if self.tune_params is None else knobs,
            "constants": self.arrays.constants(self.cmem_args),
            "compiler_options": [
                each for each in _listed(self.compiler_options or ()) if not each.startswith(IDLE_OPTIONS)
            ],
        }

    def handlers(self) -> Handlers:
        return {
            "is_valid": lambda places: self.is_valid(self.params_at(places)),
            "launch": lambda places: self._launch(self.params_at(places)),
            "preamble": lambda places: self._preamble(self.params_at(places)),
        }
