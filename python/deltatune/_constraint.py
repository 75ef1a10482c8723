"""Constrained output. llguidance computes the masks, and is imported only when one is asked for."""

import ctypes
import itertools
import json
import threading
import weakref
from collections.abc import Mapping
from ctypes import CFUNCTYPE, byref, c_bool, c_int, c_int32, c_size_t, c_void_p
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _arguments as arguments
from ._errors import BadInputError, UnavailableError
from ._native import _declare, function

if TYPE_CHECKING:
    from llguidance import LLMatcher, LLTokenizer

    from ._model import Model

JsonSchema: TypeAlias = Mapping[str, Any] | type
"""A JSON Schema, or a class that has `model_json_schema`, as Pydantic's do."""

_FillMask = CFUNCTYPE(c_bool, c_void_p, c_size_t, c_void_p)
_Accept = CFUNCTYPE(c_bool, c_int32, c_void_p)
_create = function("constraint_create", _FillMask, _Accept, c_void_p, c_void_p, c_void_p)
_free = _declare("constraint_free", None, c_int)

# Free white space would let a model fill its reply with it.
_LAYOUT = {"whitespace_flexible": False, "item_separator": ", ?", "key_separator": ": ?"}


def json_rule(schema: Mapping[str, Any], **options: bool) -> str:
    """The body of a Lark rule for JSON of this schema. `options` are llguidance's."""
    return "%json " + json.dumps({**schema, "x-guidance": _LAYOUT | options})


def answer_grammar(rules: str) -> str:
    """`rules` define `answer`. Models put a blank line between their reasoning and that."""
    return f"start: /\\n{{1,2}}/? answer\n{rules}"


class _Vocabulary:
    """A model's tokens, as llguidance's TokenizerWrapper reads them."""

    bos_token_id = None

    def __init__(self, model: "Model") -> None:
        self._model = weakref.proxy(model)  # The collector cannot see a cycle through llguidance.
        self.tokens = model._all_token_bytes()
        tags = [(token, text) for token, text in enumerate(self.tokens) if text.startswith(b"<")]
        self.special_token_ids = [
            token
            for token, text in tags
            if text.isascii() and model.encode(text.decode()) == [token] != self(text)
        ]
        ends = [token for token in self.special_token_ids if model.is_end_token(token)]
        if not ends:
            raise BadInputError("the model has no end token, so constrained output could not end")
        self.eos_token_id = next((token for token in ends if self.tokens[token] == b"<|im_end|>"), ends[0])

    def __call__(self, text: bytes) -> list[int]:
        ids: list[int] = self._model.encode(text.decode(), literal=True)
        if b"".join(self.tokens[token] for token in ids) == text:
            return ids
        return [self.tokens.index(bytes([byte])) for byte in text]  # The tokenizer would normalise it.


_tokenizers: "weakref.WeakKeyDictionary[Model, LLTokenizer]" = weakref.WeakKeyDictionary()
_tokenizers_lock = threading.Lock()


def grammar_tokenizer(model: "Model") -> "LLTokenizer":
    """The first call for a model reads its whole vocabulary."""
    try:
        from llguidance import LLTokenizer, TokenizerWrapper
    except ImportError:
        raise UnavailableError("json_schema needs llguidance; run `pip install llguidance`") from None
    with _tokenizers_lock:
        if model not in _tokenizers:
            wrapper = TokenizerWrapper(_Vocabulary(model))
            _tokenizers[model] = LLTokenizer(wrapper, slices=LLTokenizer.json_slices())
        return _tokenizers[model]


def compile_grammar(model: "Model", lark: str) -> "LLMatcher":
    tokenizer = grammar_tokenizer(model)
    from llguidance import LLMatcher

    matcher = LLMatcher(tokenizer, LLMatcher.grammar_from_lark(lark), log_level=0)
    if matcher.is_error():
        raise _grammar_error(matcher)
    return matcher


def _grammar_error(matcher: "LLMatcher") -> BadInputError:
    return BadInputError(f"the schema cannot be enforced: {matcher.get_error().splitlines()[0][:300]}")


class Constraint:
    """A matcher as the library's constraint, for one request. It works for as long as it is kept."""

    def __init__(self, matcher: "LLMatcher") -> None:
        self._matcher = matcher
        self.failure: BaseException | None = None
        key, number = next(_keys), c_int()
        _constraints[key] = self
        _create(_fill_mask, _accept, None, key, byref(number))
        self.number = number.value
        weakref.finalize(self, _free, self.number)

    def fill_mask(self, address: int, words: int) -> None:
        mask = self._matcher.compute_bitmask()
        if self._matcher.is_error():
            raise _grammar_error(self._matcher)
        ctypes.memmove(address, mask, min(len(mask), 4 * words))

    def accept(self, token: int) -> None:
        if not self._matcher.is_stopped():
            self._matcher.consume_token(token)


_constraints: weakref.WeakValueDictionary[int, Constraint] = weakref.WeakValueDictionary()
_keys = itertools.count(1)


def _call(key: int, method: Any, *values: int) -> bool:
    """An exception cannot pass through the library, so it waits in `failure`."""
    if (constraint := _constraints.get(key)) is None:
        return False
    try:
        method(constraint, *values)
    except BaseException as failure:
        constraint.failure = failure
    return constraint.failure is None


_fill_mask = _FillMask(lambda address, words, key: _call(key, Constraint.fill_mask, address, words))
_accept = _Accept(lambda token, key: _call(key, Constraint.accept, token))


def cause_of(error: BaseException, constraint: Constraint | None) -> BaseException:
    """What the constraint raised, if that is why the library gave this error."""
    return (constraint and constraint.failure) or error


def constraint_of(model: "Model", options: Mapping[str, Any]) -> Constraint | None:
    """For the option `json_schema`, if it is given."""
    if (schema := options.get("json_schema")) is None:
        return None
    if hasattr(schema, "model_json_schema"):
        schema = schema.model_json_schema()
    if not isinstance(schema, Mapping):
        raise arguments.wrong_type("json_schema", schema, "a dict or a Pydantic model")
    return Constraint(compile_grammar(model, answer_grammar(f"answer: {json_rule(schema)}")))
