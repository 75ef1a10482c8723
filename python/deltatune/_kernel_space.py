"""Which combinations of the knobs' values are valid."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import wrong_type
from ._errors import BadInputError
from ._kernel_formulas import Params, function_of, names_in, unknown_name

MOST_COMBINATIONS = 10**9

# Combinations are filtered a block at a time. One that is to give only the default is small.
SMALL_BLOCK = 1 << 14
LARGE_BLOCK = 1 << 21


@dataclass(frozen=True)
class Rule:
    """A restriction, as a function of some knobs' values in the order of `tune_params`."""

    names: Sequence[str]
    test: Callable[..., Any]
    text: str | None = None

    def holds(self, *values: Any) -> bool:
        try:
            return bool(self.test(*values))
        except ZeroDivisionError:
            return False


def _called_with_dict(function: Callable[..., Any], names: Sequence[str], unpacked: bool) -> Rule:
    # A dict display is several times faster than dict(zip(...)), which counts over millions of calls.
    values = [f"_{index}" for index in range(len(names))]
    display = ", ".join(f"{name!r}: {value}" for name, value in zip(names, values, strict=True))
    return Rule(names, function_of(f"rule({'**' * unpacked}{{{display}}})", values, {"rule": function}))


def rule_of(restriction: Any, knobs: Sequence[str], sizes: Params) -> Rule:
    """A function takes a dict, the knobs that its parameters name, or else all knobs by position."""
    if isinstance(restriction, str):
        names = [name for name in knobs if name in names_in(restriction)]
        return Rule(names, function_of(restriction, names, sizes), restriction)
    if not callable(restriction):
        raise wrong_type("each of restrictions", restriction, "a string or a function")
    parameters = inspect.signature(restriction).parameters
    if size := next((name for name in parameters if name in sizes), None):
        raise BadInputError(f"a restriction on the size {size} must be a string, for the profile to keep it")
    kinds = {each.kind for each in parameters.values()}
    variadic = {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD}
    required = [
        name for name, each in parameters.items() if each.default is each.empty and each.kind not in variadic
    ]
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return Rule(knobs, restriction)
    if all(name in knobs for name in required):
        names = [name for name in knobs if name in parameters or inspect.Parameter.VAR_KEYWORD in kinds]
        return _called_with_dict(restriction, names, unpacked=True)
    if len(required) == 1:
        return _called_with_dict(restriction, knobs, unpacked=False)
    if len(required) != len(knobs):
        raise BadInputError(
            f"a restriction takes {', '.join(required)}; name knobs, or take all {len(knobs)} by position"
        )
    return Rule(knobs, restriction)


class Space:
    """Each rule is put only to the combinations of its own knobs that earlier rules have left."""

    def __init__(self, kernel: str, knobs: dict[str, list[Any]], rules: Sequence[Rule]) -> None:
        if math.prod(map(len, knobs.values())) > MOST_COMBINATIONS:
            raise BadInputError(
                f"the knobs of {kernel} have over {MOST_COMBINATIONS} combinations; give fewer values"
            )
        self._knobs, self._rules = knobs, rules

    def params_of(self, number: int) -> Params:
        params = {}
        for name, values in reversed(self._knobs.items()):
            number, place = divmod(number, len(values))
            params[name] = values[place]
        return {name: params[name] for name in self._knobs}

    def valid(self, limit: int) -> NDArray[np.uint64]:
        """The numbers of the first, as by an odometer whose last knob turns fastest."""
        found, count, start = [], 0, 0
        for block in self._blocks(SMALL_BLOCK if limit == 1 else LARGE_BLOCK):
            mask = self._mask(block)
            found.append(start + np.flatnonzero(mask))
            start += mask.size
            if (count := count + found[-1].size) >= limit:
                break
        return np.concatenate(found)[:limit].astype(np.uint64)

    def _blocks(self, size: int) -> Iterator[dict[str, list[Any]]]:
        """Each has one value of the leading knobs, and all of the others."""
        names, lists = list(self._knobs), list(self._knobs.values())
        leading = 0
        while leading < len(lists) - 1 and math.prod(map(len, lists[leading:])) > size:
            leading += 1
        for values in itertools.product(*lists[:leading]):
            yield self._knobs | {name: [value] for name, value in zip(names, values, strict=False)}

    def _mask(self, block: dict[str, list[Any]]) -> NDArray[np.bool_]:
        axes = [name for name, values in block.items() if len(values) > 1]
        mask = np.ones([len(block[name]) for name in axes], bool)
        for rule in self._rules:
            others = tuple(axis for axis, name in enumerate(axes) if name not in rule.names)
            left = np.array(mask.any(others, keepdims=True))
            left[left.copy()] = self._verdicts(rule, block, left.tobytes())
            mask &= left
        return mask

    def _verdicts(self, rule: Rule, block: dict[str, list[Any]], wanted: bytes) -> NDArray[np.bool_]:
        def put_to(test: Callable[..., Any]) -> NDArray[np.bool_]:
            combinations = itertools.product(*(block[name] for name in rule.names))
            return np.fromiter(
                map(bool, itertools.starmap(test, itertools.compress(combinations, wanted))), bool
            )

        try:
            try:
                return put_to(rule.test)
            except ZeroDivisionError:
                return put_to(rule.holds)
        except NameError as error:
            if rule.text is None:
                raise
            raise unknown_name(rule.text, error, self._knobs) from None
