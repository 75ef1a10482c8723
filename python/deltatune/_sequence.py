"""What a model remembers of the tokens so far."""

import weakref
from collections.abc import Iterable, Iterator
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int32, c_size_t, c_void_p
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from . import _arguments as arguments
from . import _structs as c
from ._arguments import Ids, StrPath
from ._completion import (
    Completion,
    CompletionOptions,
    Floats,
    GeneratedToken,
    TokenStream,
    completion_from,
    options_to_c,
    token_from_c,
)
from ._constraint import cause_of, constraint_of
from ._decoding import Decoding, decoding_to_c, options_given
from ._errors import Error
from ._native import Function, Handle, Locked, destructor, function
from ._view import StateView, view_from_c

if TYPE_CHECKING:
    from ._model import Model

_free = destructor("sequence")
_length = function("length", c_void_p, c_void_p)
_capacity = function("capacity", c_void_p, c_void_p)
_set_capacity = function("set_capacity", c_void_p, c_int)
_intact = function("intact", c_void_p, c_void_p)
_append = function("append", c_void_p, c_void_p, c_size_t)
_score = function("score", c_void_p, c_void_p, c_size_t, c_void_p)
_score_candidates = function("score_candidates", c_void_p, c_void_p, c_size_t, c_void_p, c_size_t)
_logits = function("logits", c_void_p, c_void_p, c_size_t)
_hidden = function("hidden", c_void_p, c_void_p, c_size_t)
_next_token = function("next_token", c_void_p, POINTER(c.Sampling), c_void_p)
_reset = function("reset", c_void_p)
_fork = function("fork", c_void_p, c_void_p)
_fork_with_capacity = function("fork_with_capacity", c_void_p, c_int, c_void_p)
_save = function("save", c_void_p, c_char_p)
_restore = function("restore", c_void_p, c_char_p)
_saved_length = function("saved_length", c_char_p, c_void_p)
_view = function("view", c_void_p, c_void_p)

_free_completer = destructor("completer")
_completer_start = function("completer_start", c_void_p, POINTER(c.CompletionOptions), c_void_p, c_void_p)
_completer_constrain = function("completer_constrain", c_void_p, c_int)
_completer_next = function("completer_next", c_void_p, c_void_p, c_void_p)
_completer_result = function("completer_result", c_void_p, c_void_p)


@dataclass
class _Loan:
    """Lives for as long as any view of this state does, or any tensor made from one."""

    state: Handle


class Sequence(Locked):
    """What a model remembers of the tokens so far. `Model.start` makes one.

    A call that is refused leaves it as it was. Calls from several threads take turns.
    """

    def __init__(self, model: "Model", create: Function, *values: Any) -> None:
        self._model = model
        self._handle = Handle(_free, create, *values)
        self._take_lock()
        self._loan: weakref.ref[_Loan] | None = None

    def __repr__(self) -> str:
        return f"<deltatune.Sequence of {self.length} tokens, with room for {self.capacity}>"

    def __copy__(self) -> "Sequence":
        return self.fork()

    def __deepcopy__(self, memo: object) -> "Sequence":
        return self.fork()

    @property
    def length(self) -> int:
        """How many tokens it holds."""
        return self._value(c_int, _length)

    @property
    def capacity(self) -> int:
        """The most tokens that it can hold. Assign to it to grow or shrink the sequence."""
        return self._value(c_int, _capacity)

    @capacity.setter
    def capacity(self, capacity: int) -> None:
        self._change(_set_capacity, arguments.integer("capacity", capacity, 1))

    @property
    def intact(self) -> bool:
        """False from a failure during the work, such as non-finite logits, until it is reset or restored."""
        return self._value(c_bool, _intact)

    def append(self, ids: Ids) -> None:
        """Reads these tokens. A prompt may come in any number of pieces."""
        given = arguments.tokens("ids", ids)
        self._change(_append, given.tokens, given.count)

    def score(self, ids: Ids) -> Floats:
        """Appends too, and gives each token's log-probability. A sequence's very first token gets NaN."""
        given = arguments.tokens("ids", ids)
        scores = np.empty(given.count, np.float32)
        self._change(_score, given.tokens, given.count, scores.ctypes)
        return scores

    def score_candidates(self, candidates: Iterable[Ids]) -> list[Floats]:
        """What `score` would give for each candidate if it alone came next. Nothing is appended."""
        given = arguments.token_lists("candidates", candidates)
        ends = np.cumsum([0, *(candidate.count for candidate in given)])
        scores = np.empty(ends[-1], np.float32)
        self._read(_score_candidates, given, len(given), scores.ctypes, scores.size)
        return np.split(scores, ends[1:])[:-1]

    def logits(self) -> Floats:
        """The last token's whole row of logits, padding included."""
        return self._row(_logits, self._model.info.vocabulary)

    def hidden(self) -> Floats:
        """The last token's hidden state, after the final norm."""
        return self._row(_hidden, self._model.info.hidden_size)

    def next_token(
        self,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
    ) -> int:
        """Chooses a token without appending it."""
        options = {"temperature": temperature, "top_k": top_k, "top_p": top_p, "seed": seed}
        decoding = decoding_to_c(options_given(options, Decoding))
        return self._value(c_int32, _next_token, decoding.sampling)

    def generate(self, max_tokens: int | None = 256, **options: Unpack[CompletionOptions]) -> list[int]:
        """Chooses and appends up to `max_tokens`, and gives their ids.

        It stops after an end token, and after a token that the capacity has no room for, which is given but
        not appended. Ctrl-C stops it between two tokens, and the sequence keeps those so far.
        """
        return self.complete(max_tokens, **options).tokens

    def complete(self, max_tokens: int | None = 256, **options: Unpack[CompletionOptions]) -> Completion:
        """As `generate`, but also gives the text, why it ended, and any probabilities."""
        with self._lock:
            stream = self.stream(max_tokens, **options)
            for _ in stream.tokens():
                pass
            return stream.finish()

    def stream(self, max_tokens: int | None = 256, **options: Unpack[CompletionOptions]) -> TokenStream:
        """As `generate`, but yields each token's text. A token is computed only when it is asked for."""
        given, stop = options_to_c(max_tokens, options), arguments.strings("stop", options.get("stop"))
        with self._lock:
            completer = Handle(_free_completer, _completer_start, self._handle, given, stop)
        if constraint := constraint_of(self._model, options):
            _completer_constrain(completer, constraint.number)

        def tokens() -> Iterator[GeneratedToken]:
            lent = POINTER(c.GeneratedToken)()
            where = byref(lent)
            while True:
                with self._lock:
                    try:
                        _completer_next(completer, self._writable(), where)
                    except Error as error:
                        raise cause_of(error, constraint) from None
                    if not lent:
                        return
                    generated = token_from_c(lent.contents)
                yield generated

        def finish() -> Completion:
            with self._lock:
                return completion_from(
                    _completer_result, completer, self._model.info.vocabulary, given.decoding.sampling.seed
                )

        return TokenStream(tokens(), finish)

    def reset(self) -> None:
        """Empties it."""
        self._change(_reset)

    def fork(self, capacity: int | None = None) -> "Sequence":
        """An independent copy. A state cannot be rewound, so fork where you may want to return."""
        with self._lock:
            room = self.capacity if capacity is None else arguments.integer("capacity", capacity, 1)
            return Sequence(self._model, _fork_with_capacity, self._handle, room)

    def save(self, file: StrPath) -> None:
        """Writes the state atomically. Any device can restore it, given the same weights."""
        self._read(_save, arguments.path("file", file))

    def restore(self, file: StrPath) -> None:
        """Replaces the state with a saved one, which must fit the capacity."""
        self._change(_restore, arguments.path("file", file))

    def view(self) -> StateView:
        """The state's arrays on the device, through DLPack. The keys and values are a dense copy.

        They keep their values: if one is still in use when the sequence changes, that goes on in a copy.
        """
        with self._lock:
            given = self._handle.value(c.StateView, _view)
            loan = (self._loan and self._loan()) or _Loan(self._handle)
            self._loan = weakref.ref(loan)
            return view_from_c(given, self._model._device, loan)

    def _writable(self) -> Handle:
        """The caller holds the lock."""
        if self._loan is not None:
            if self._loan() is not None:
                self._handle = Handle(_free, _fork, self._handle)
            self._loan = None
        return self._handle

    def _change(self, call: Function, *values: Any) -> None:
        with self._lock:
            call(self._writable(), *values)

    def _read(self, call: Function, *values: Any) -> None:
        with self._lock:
            call(self._handle, *values)

    def _value(self, kind: Any, call: Function, *values: Any) -> Any:
        with self._lock:
            return self._handle.value(kind, call, *values)

    def _row(self, call: Function, size: int) -> Floats:
        row = np.empty(size, np.float32)
        self._read(call, row.ctypes, size)
        return row


def saved_length(file: StrPath) -> int:
    """How many tokens a saved state holds, which is the least capacity that can restore it."""
    length = c_int()
    _saved_length(arguments.path("file", file), byref(length))
    return length.value
