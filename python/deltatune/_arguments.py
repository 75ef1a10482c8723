"""Python's values as C's. ctypes would wrap a large integer and cut a string at a zero, so these check."""

import ctypes
import json
import operator
import os
import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, SupportsIndex, TypeAlias, TypedDict, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _structs as c
from ._errors import BadInputError

StrPath: TypeAlias = str | os.PathLike[str]
Ids: TypeAlias = ArrayLike
"""Token ids in one dimension: a list, a NumPy array, or a tensor on the CPU."""
Messages: TypeAlias = Iterable[Mapping[str, Any]]
"""Chat messages, or tools, in OpenAI's form."""

T = TypeVar("T")

INT_MAX = 2**31 - 1
CPU = -1


def wrong_type(name: str, value: object, wanted: str) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def integer(name: str, value: SupportsIndex, least: int = 0, most: int = INT_MAX) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise wrong_type(name, value, "an integer")
    if not least <= (number := operator.index(value)) <= most:
        raise BadInputError(f"{name} is {number}; give {least} to {most}")
    return number


def or_default(value: T | None, default: T) -> T:
    """None means the default, for any option."""
    return default if value is None else value


def real(name: str, value: object) -> float:
    if not isinstance(value, Real):
        raise wrong_type(name, value, "a number")
    return float(value)


def utf8(name: str, value: str) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(name, value, "a string")
    try:
        return value.encode()
    except UnicodeEncodeError as error:
        raise BadInputError(f"{name} holds a lone surrogate at index {error.start}") from None


def _without_zero(name: str, value: bytes) -> bytes:
    if b"\0" in value:
        raise BadInputError(f"{name} holds a zero character")
    return value


def path(name: str, value: StrPath) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, value, "a string or a path")
    return _without_zero(name, os.fsencode(value))


def string_list(name: str, values: str | Iterable[str] | None) -> list[bytes]:
    """One string stands for a list of one."""
    items = [values] if isinstance(values, str) else () if values is None else values
    return [_without_zero(name, utf8(f"each of {name}", item)) for item in items]


def strings(name: str, values: str | Iterable[str] | None) -> ctypes.Array[ctypes.c_char_p]:
    """The same as a C array, which a null pointer ends."""
    encoded = string_list(name, values)
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


def device(value: int | str | None) -> int:
    """Also takes PyTorch's names, such as "cuda:1", and its devices."""
    found = re.fullmatch(r"(cpu)|cuda|(?:cuda:)?([0-9]{1,9})", str(or_default(value, 0)).lower())
    if not found:
        raise BadInputError(f"there is no device {value!r}; give a card's index, or 'cpu'")
    return CPU if found[1] else int(found[2] or 0)


def settings(values: Mapping[str, int | str] | Iterable[str] | None) -> list[str]:
    if isinstance(values, Mapping):
        return [f"{knob}={value}" for knob, value in values.items()]
    return [values] if isinstance(values, str) else list(or_default(values, ()))


def tokens(name: str, ids: Ids) -> c.Tokens:
    if isinstance(ids, str | bytes):
        raise TypeError(f"{name} must be token ids, not text; use model.encode(text)")
    try:
        array = np.asarray(ids)
    except ValueError:
        raise BadInputError(f"{name} must be one flat list of token ids") from None
    if array.size > 0 and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must be a list or an array of integers, not {array.dtype.name} values")
    if array.ndim != 1:
        raise BadInputError(f"{name} must have one dimension, but its shape is {array.shape}")
    narrow = array.astype(np.int32, order="C")
    if (wrapped := array[narrow != array]).size > 0:
        raise BadInputError(f"{name}: token id {wrapped[0]} is out of range")
    return c.Tokens((ctypes.c_int32 * narrow.size).from_buffer(narrow.data), narrow.size)


def token_lists(name: str, lists: Iterable[Ids]) -> ctypes.Array[c.Tokens]:
    each = [tokens(f"{name}[{index}]", ids) for index, ids in enumerate(lists)]
    return (c.Tokens * len(each))(*each)


def _objects(name: str, values: Messages) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise wrong_type(name, values, "a list of dicts")
    return [dict(value) if isinstance(value, Mapping) else value for value in values]


class TemplateOptions(TypedDict, total=False):
    """Keyword arguments that shape a chat's prompt. A template ignores those that it does not have."""

    tools: Messages | None
    """The functions that the model may call, in OpenAI's form. They replace a conversation's earlier ones."""
    reasoning_effort: str | None
    """For Qwen3.8: "xhigh", which is its default, "medium" or "low"."""
    preserve_thinking: bool | None
    """From Qwen3.6 on: whether earlier replies keep their reasoning in the prompt."""
    continue_final_message: bool | None
    """The reply goes on from the last message, which is the assistant's."""
    chat_template_kwargs: Mapping[str, Any] | None
    """Any other variables of the template."""


def chat(messages: Messages | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """As the library takes it. Takes the options of `TemplateOptions` from among any."""
    whole = {name: options[name] for name in TemplateOptions.__annotations__ if options.get(name) is not None}
    if "tools" in whole:
        whole["tools"] = _objects("tools", whole["tools"])
    return {"messages": _objects("messages", or_default(messages, ())), **whole}


def chat_json(whole: Mapping[str, Any]) -> bytes:
    return utf8("the messages' JSON", json.dumps(whole, ensure_ascii=False))


def thinking(value: bool | None) -> int:
    if value is not None and not isinstance(value, bool):
        raise wrong_type("thinking", value, "True, False or None")
    return (None, True, False).index(value)
