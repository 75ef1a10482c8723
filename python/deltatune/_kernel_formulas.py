"""Expressions in the names of knobs and sizes."""

import ast
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache
from types import CodeType
from typing import Any, TypeAlias

import numpy as np

from ._errors import BadInputError

Params: TypeAlias = dict[str, Any]
Formula: TypeAlias = int | str | Callable[..., Any]
"""A number, an expression in the knobs' names, or a function of a dict of them."""
Formulas: TypeAlias = Formula | Sequence[Formula]

GLOBALS = {"math": math, "np": np, "ceil": math.ceil, "floor": math.floor}


def listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


@cache
def _tree(expression: str) -> ast.expr:
    try:
        return ast.parse(expression.strip(), mode="eval").body
    except SyntaxError as error:
        raise BadInputError(f"{expression!r} is not a Python expression: {error.msg}") from None


@cache
def _compiled(expression: str) -> CodeType:
    return compile(ast.Expression(_tree(expression)), "<expression>", "eval")


def _names_under(node: ast.AST) -> frozenset[str]:
    return frozenset(each.id for each in ast.walk(node) if isinstance(each, ast.Name))


@cache
def names_in(expression: str) -> frozenset[str]:
    return _names_under(_tree(expression))


def unknown_name(expression: str, error: NameError, known: Iterable[str]) -> BadInputError:
    return BadInputError(f"{expression!r} uses {error.name}, which is none of {', '.join(known)}")


def evaluate(formula: Any, params: Params) -> Any:
    if not isinstance(formula, str):
        return formula(params) if callable(formula) else formula
    try:
        return eval(_compiled(formula), GLOBALS | params)
    except NameError as error:
        raise unknown_name(formula, error, params) from None


def function_of(expression: str, names: Sequence[str], constants: Params) -> Callable[..., Any]:
    """It takes the values of the names by position."""
    return eval(f"lambda {', '.join(names)}: ({ast.unparse(_tree(expression))})", GLOBALS | constants)


def _number(value: Any) -> ast.expr:
    return ast.Constant(float(value) if isinstance(value, float | np.floating) else int(value))


class _Folding(ast.NodeTransformer):
    def __init__(self, params: Params, sizes: Collection[str]) -> None:
        self._params, self._sizes = params, sizes

    def visit(self, node: ast.AST) -> Any:
        if not isinstance(node, ast.expr):
            return node
        if _names_under(node).isdisjoint(self._sizes):
            try:
                return _number(evaluate(ast.unparse(node), self._params))
            except ZeroDivisionError:  # Python would not get to it, or the candidate would not be valid.
                return ast.Constant(0)
        if isinstance(node, ast.Call):
            name = ast.unparse(node.func).removeprefix("math.")
            return ast.Call(ast.Name(name), [self.visit(each) for each in node.args], node.keywords)
        return self.generic_visit(node)


def in_sizes_alone(formula: Any, params: Params, sizes: Collection[str]) -> str:
    """For the library to keep: all that does not depend on a size is worked out."""
    if not isinstance(formula, str) or names_in(formula).isdisjoint(sizes):
        return ast.unparse(_number(evaluate(formula, params)))
    return ast.unparse(_Folding(params, sizes).visit(ast.parse(formula.strip(), mode="eval").body))
