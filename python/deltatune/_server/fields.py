"""Reads a request's JSON, with errors that name the field."""

import json
from collections.abc import Iterator
from typing import Any, NoReturn, TypeAlias, TypeVar

Json: TypeAlias = dict[str, Any]
T = TypeVar("T")

MAX_BODY_BYTES = 32 << 20
MAX_NESTING = 64
MAX_SCHEMA_BYTES = 1 << 20
MAX_CHOICES = 128
MAX_STOPS, MAX_STOP_LENGTH = 64, 256


class ApiError(Exception):
    """What a client is told, in its protocol's shape."""

    def __init__(self, status: int, message: str, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.param, self.code = status, message, param, code


class ContextError(ApiError):
    """Clients know this one by its code or its words, and answer it by compacting their history."""

    def __init__(self, param: str, tokens: int, limit: int) -> None:
        message = (
            f"This model's maximum context length is {limit} tokens. However, your request has {tokens} "
            f"tokens, which exceeds the context window. Please reduce the length of the {param}."
        )
        super().__init__(400, message, param, "context_length_exceeded")
        self.tokens, self.limit = tokens, limit


class Field:
    """A value and its path. Null counts as missing, and a reader then gives None."""

    def __init__(self, value: Any, path: str = "") -> None:
        self.value, self.path = value, path

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Field":
        return Field((self.object() or {}).get(key), f"{self.path}.{key}" if self.path else key)

    def __iter__(self) -> Iterator["Field"]:
        for index, entry in enumerate(self._typed(list, "an array") or ()):
            yield Field(entry, f"{self.path}[{index}]").required()

    def refuse(self, problem: str) -> NoReturn:
        raise ApiError(400, f"{self.path or 'the body'} {problem}", self.path or None)

    def required(self) -> "Field":
        return self if self else self.refuse("is missing")

    def unsupported(self, *harmless: Any) -> None:
        """Refuses a field that cannot be honoured, unless its value asks for nothing."""
        if self.value and self.value not in harmless:
            self.refuse("is not supported; leave it out")

    def object(self) -> Json | None:
        return self._typed(dict, "an object")

    def boolean(self) -> bool | None:
        return self._typed(bool, "true or false")

    def string(self) -> str | None:
        text = self._typed(str, "a string")
        try:
            (text or "").encode()
        except UnicodeEncodeError:
            self.refuse("holds a lone surrogate")
        return text

    def text(self) -> str:
        """A string that must be there."""
        return self.required().string() or ""

    def one_of(self, *words: str) -> str | None:
        if self and self.value not in words:
            self.refuse(f"must be one of {', '.join(words)}")
        return self.string()

    def integer(self, least: int, most: int = 2**31 - 1) -> int | None:
        value = int(self.value) if type(self.value) is float and self.value.is_integer() else self.value
        if self and (type(value) is not int or not least <= value <= most):
            self.refuse(f"must be a whole number from {least} to {most}")
        return value

    def number(self, least: float, most: float) -> float | None:
        if self and (type(self.value) not in (int, float) or not least <= self.value <= most):
            self.refuse(f"must be a number from {least} to {most}")
        return self.value

    def _typed(self, kind: type[T], wanted: str) -> T | None:
        if self and not isinstance(self.value, kind):
            self.refuse(f"must be {wanted}")
        return self.value


def parse_body(data: bytes) -> Field:
    too_deep = f"the body is nested more than {MAX_NESTING} deep"
    try:
        body = Field(json.loads(data, parse_constant=_refuse_constant))
    except RecursionError:
        raise ApiError(400, too_deep) from None
    except ValueError as error:
        raise ApiError(400, f"the body is not JSON: {error}") from None
    level: list[Any] = [body.required().object()]
    for _ in range(MAX_NESTING):
        entries = (entry for each in level for entry in (each.values() if type(each) is dict else each))
        if not (level := [entry for entry in entries if type(entry) is dict or type(entry) is list]):
            return body
    raise ApiError(400, too_deep)


def _refuse_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is no number")
