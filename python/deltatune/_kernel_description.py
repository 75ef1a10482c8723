"""A kernel, described with Kernel Tuner's arguments."""

import hashlib
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypeAlias

from ._arguments import StrPath, integer, wrong_type
from ._errors import BadInputError
from ._kernel_arrays import Arrays
from ._kernel_bridge import Handlers
from ._kernel_formulas import Formula, Formulas, Params, evaluate, in_sizes_alone, listed, names_in
from ._kernel_space import Rule, Space, rule_of

KernelSource: TypeAlias = StrPath | Callable[[Params], str] | Sequence[StrPath]
Sizes: TypeAlias = Mapping[str, int]

AXES = "xyz"
MOST_THREADS = 1024
DEFAULT_BLOCK = (256, 1, 1)
GRID_MACROS = tuple(f"grid_size_{axis}" for axis in AXES)
LARGEST_SIZE = 2**53

# For nvcc's host compiler.
IDLE_OPTIONS = ("-O",)


def _for_library(value: Any) -> int | float | str:
    if isinstance(value, Integral) and not isinstance(value, bool):
        return int(value) if -(2**63) <= int(value) < 2**63 else str(value)
    return (
        float(value)
        if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
        else str(value)
    )


def _padded(values: list[Any], what: str) -> list[Any]:
    if not 1 <= len(values) <= len(AXES):
        raise BadInputError(f"{what} has {len(values)} dimensions; give one to three")
    return values + [1] * (len(AXES) - len(values))


def _macro(name: str, value: Any) -> str:
    if not isinstance(name, str) or not name.isidentifier():
        raise BadInputError(f"{name!r} cannot be a macro's name")
    if "loop_unroll_factor" in name:  # `#pragma unroll` expands no macros, and ignores a count of 0.
        return f"constexpr int {name} = {value};"
    return f"#define {name} {value}".replace("\n", "\\\n")


@dataclass
class Description:
    """With no `tune_params`, the knobs and the launch are the profile's, and with no `source` that is too."""

    name: str
    source: KernelSource | None
    problem_size: Formulas | None
    tune_params: Mapping[str, Iterable[Any]] | None = None
    grid_div_x: Formulas | None = None
    grid_div_y: Formulas | None = None
    grid_div_z: Formulas | None = None
    restrictions: Formulas | None = None
    block_size_names: Sequence[str] | None = None
    smem_args: Mapping[str, Formula] | None = None
    cmem_args: Mapping[str, Any] | None = None
    compiler_options: Sequence[str] | None = None
    defines: Mapping[str, Any] | None = None
    cluster: Formulas | None = None
    cooperative: bool = False
    sizes: Sizes | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise wrong_type("kernel_name", self.name, "a string")
        for name in ("tune_params", "defines", "sizes"):
            if not isinstance(getattr(self, name), Mapping | None):
                raise wrong_type(name, getattr(self, name), "a dict")
        if self.tune_params is not None and self.problem_size is None:
            raise BadInputError("a kernel that has tune_params needs a problem_size too, for its grid")
        self.knobs = {name: listed(values) for name, values in (self.tune_params or {}).items()}
        for name, values in self.knobs.items():
            if not values:
                raise BadInputError(f"the space is empty: tune_params[{name!r}] has no values")
            if name in ("time", "times", *GRID_MACROS):
                raise BadInputError(f"{name} cannot be a knob's name, as it has a meaning already")
        if unknown := set(self.smem_args or ()) - {"size"}:
            raise BadInputError(f"smem_args takes only 'size', not {min(unknown)!r}")
        self.key = {name: integer(name, value, 1, LARGEST_SIZE) for name, value in (self.sizes or {}).items()}
        self.arrays = Arrays()
        self._uses_grid_macros = False

    @cached_property
    def _block_names(self) -> list[str]:
        given = listed(self.block_size_names or ())
        if len(given) > len(AXES):
            raise BadInputError(f"block_size_names has {len(given)} names, for three dimensions")
        in_any_case = {name.lower(): name for name in self.knobs}
        usual = [in_any_case.get(name, name) for name in (f"block_size_{axis}" for axis in AXES)]
        return given + usual[len(given) :]

    @cached_property
    def _rules(self) -> list[Rule]:
        names = [name for name in self.knobs if name in self._block_names]

        def fits_a_block(*values: Any) -> bool:
            return math.prod(self._block(dict(zip(names, values, strict=True)))) <= MOST_THREADS

        given = [rule_of(each, list(self.knobs), self.key) for each in listed(self.restrictions or ())]
        return [*given, Rule(names, fits_a_block)]

    def _is_on_sizes(self, formula: Any) -> bool:
        return isinstance(formula, str) and not names_in(formula).isdisjoint(self.key)

    @cached_property
    def _space(self) -> Space:
        return Space(self.name, self.knobs, self._rules)

    def params_at(self, places: str) -> Params:
        return {
            name: values[int(place)]
            for (name, values), place in zip(self.knobs.items(), places.split(), strict=True)
        }

    def params_from(self, config: Params) -> Params:
        """The library's values, as the user gave them if they are among the knobs'."""
        given = {
            name: {_for_library(value): value for value in values} for name, values in self.knobs.items()
        }
        return {name: given.get(name, {}).get(value, value) for name, value in config.items()}

    def _is_valid(self, params: Params) -> bool:
        """At some size. The rules on sizes go with the launch."""
        rules = (rule for rule in self._rules if not self._is_on_sizes(rule.text))
        return all(rule.holds(*(params[name] for name in rule.names)) for rule in rules)

    @cached_property
    def _default(self) -> Params:
        # Where none is valid, the library says so.
        return self._space.params_of(int(next(iter(self._space.valid(1)), 0)))

    def _block(self, params: Params) -> list[int]:
        return [
            int(params.get(name, usual)) for name, usual in zip(self._block_names, DEFAULT_BLOCK, strict=True)
        ]

    def _size(self, params: Params) -> list[int]:
        params = params | self.key
        whole = self.problem_size(params) if callable(self.problem_size) else self.problem_size
        sizes = [int(evaluate(each, params)) if isinstance(each, str) else each for each in listed(whole)]
        if not 1 <= len(sizes) <= len(AXES) or not all(
            isinstance(each, Integral) and int(each) > 0 for each in sizes
        ):
            raise BadInputError(f"problem_size is {whole!r}; give one to three whole numbers above 0")
        return [int(each) for each in sizes]

    def _dimensions(self, params: Params) -> list[str] | None:
        """The problem's size as formulas in the key, if it can be told at other sizes."""
        if callable(self.problem_size) or self._has_grid_macros(params):
            return None
        given = listed(self.problem_size)
        if self.key:
            return [f"int({in_sizes_alone(each, params, self.key)})" for each in given]
        return None if any(isinstance(each, str) for each in given) else [f"size_{axis}" for axis in AXES]

    def _divisor(self, formula: Any, params: Params) -> str:
        if isinstance(formula, str):
            return f"int({in_sizes_alone(formula, params, self.key)})"
        if isinstance(formula, Iterable):
            return " * ".join(self._divisor(each, params) for each in formula) or "1"
        return in_sizes_alone(formula, params, self.key)

    def _cluster(self, params: Params) -> list[int]:
        whole = (
            self.cluster(params) if callable(self.cluster) else 1 if self.cluster is None else self.cluster
        )
        return [int(evaluate(each, params)) for each in _padded(listed(whole), "cluster")]

    def _grid_formulas(self, dimensions: list[Any], params: Params) -> list[str]:
        """The grid is rounded up to whole clusters."""
        formulas = []
        given = (self.grid_div_x, self.grid_div_y, self.grid_div_z)
        for size, formula, name, blocks in zip(
            _padded(dimensions, "problem_size"), given, self._block_names, self._cluster(params), strict=True
        ):
            divisor = params.get(name, 1) if formula is None else self._divisor(formula, params)
            grid = f"ceil({size} / ({divisor}))"
            formulas.append(grid if blocks == 1 else f"ceil({grid} / {blocks}) * {blocks}")
        return formulas

    def _grid(self, params: Params) -> list[int]:
        try:
            return [evaluate(each, self.key) for each in self._grid_formulas(self._size(params), params)]
        except ZeroDivisionError:  # A grid of no blocks is refused, like any other launch that cannot be.
            return [0, 0, 0]

    def _launch(self, params: Params) -> dict[str, Any]:
        shared, dimensions = (self.smem_args or {}).get("size", 0), self._dimensions(params)
        shared_formula = in_sizes_alone(shared, params, self.key)
        conditions = (rule.text for rule in self._rules if self._is_on_sizes(rule.text))
        return {
            "grid": self._grid(params),
            "block": self._block(params),
            "shared_bytes": int(evaluate(shared_formula, self.key)),
            "cluster": self._cluster(params),
            "cooperative": bool(self.cooperative),
            "grid_formulas": self._grid_formulas(dimensions, params) if dimensions else [],
            "shared_formula": shared_formula if self._is_on_sizes(shared) else "",
            "conditions": [in_sizes_alone(each, params, self.key) for each in conditions],
        }

    def _has_grid_macros(self, params: Params) -> bool:
        """They tie the code to one size, so only code that mentions them gets them."""
        if self.defines is not None:
            return False
        return "grid_size_" in self.source(params) if callable(self.source) else self._uses_grid_macros

    def _macros(self, params: Params) -> Params:
        if self.defines is None:
            grid = (
                dict(zip(GRID_MACROS, self._grid(params), strict=True))
                if self._has_grid_macros(params)
                else {}
            )
            return (
                grid
                | dict(zip(self._block_names, self._block(params), strict=True))
                | params
                | {"kernel_tuner": 1}
            )

        def expanded(value: Any) -> Any:
            if isinstance(value, str):
                return re.sub(r"\w+", lambda word: str(params.get(word[0], word[0])), value)
            return value(params) if callable(value) else value

        template_arguments = {
            name: params[name] for name in re.findall(r"\w+", self.name)[1:] if name in params
        }
        return template_arguments | {name: expanded(value) for name, value in self.defines.items()}

    def _preamble(self, params: Params) -> str:
        lines = [_macro(name, value) for name, value in self._macros(params).items()]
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
        size = [] if self.problem_size is None else self._size(self._default)
        return {
            "name": self.name,
            "file": file,
            "source": text,
            "size": list(self.key.values()) or size,
            "size_names": list(self.key),
            "knobs": None if self.tune_params is None else knobs,
            "constants": self.arrays.constants(self.cmem_args),
            "compiler_options": [
                each for each in listed(self.compiler_options or ()) if not each.startswith(IDLE_OPTIONS)
            ],
        }

    def handlers(self) -> Handlers:
        return {
            "uses_grid_macros": lambda _: setattr(self, "_uses_grid_macros", True),
            "list_valid": lambda limit: self.arrays.place_of(self._space.valid(int(limit))),
            "is_valid": lambda places: self._is_valid(self.params_at(places)),
            "launch": lambda places: self._launch(self.params_at(places)),
            "preamble": lambda places: self._preamble(self.params_at(places)),
        }
