"""Conversations, which compute only what is new in each turn."""

import weakref
from collections.abc import Iterable, Iterator
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p, pointer
from typing import Any, Literal, Unpack

from . import _arguments as arguments
from . import _structs as c
from ._arguments import Ids, Messages, TemplateOptions
from ._completion import STOP_REASONS
from ._constraint import Constraint, cause_of, constraint_of
from ._decoding import options_given
from ._errors import BadInputError, Error
from ._model import Model, checked_model
from ._native import (
    RESULT_OF_UNKNOWN_SIZE,
    Handle,
    Locked,
    borrowed,
    bytes_from,
    destructor,
    function,
    text_at,
)
from ._reply import Reply, ReplyOptions, ToolCall, chat_of, plan_reply, read_json, render
from ._scheduler import Scheduler

_free = destructor("conversation")
_start = function("conversation_start", c_void_p, c_char_p, c_size_t, c_void_p)
_start_on = function("conversation_start_on", c_void_p, c_char_p, c_size_t, c_void_p)
_copy = function("conversation_copy", c_void_p, c_void_p)
_read = function("conversation_read", c_void_p, c_void_p, c_size_t, POINTER(c.ReplyOptions), c_void_p)
_messages = function("conversation_messages", c_void_p, *RESULT_OF_UNKNOWN_SIZE)

_free_turn = destructor("turn")
_free_reply = destructor("reply")
_turn_start = function("turn_start", c_void_p, c_char_p, c_size_t, POINTER(c.ReplyOptions), c_void_p)
_RENDERED_TURN = (c_void_p, c_char_p, c_size_t, c_void_p, c_size_t, POINTER(c.ReplyOptions))
_turn_start_rendered = function("turn_start_rendered", *_RENDERED_TURN, c_void_p)
_turn_start_constrained = function("turn_start_constrained", *_RENDERED_TURN, c_int, c_void_p)
_turn_next = function("turn_next", c_void_p, c_void_p)
_turn_finish = function("turn_finish", c_void_p, c_void_p)


class ReplyStream(Locked, Iterator[str]):
    """Yields a reply's content as it comes. `Conversation.stream` makes one.

    The conversation takes the turn when the stream ends, or at `finish`. If it is dropped before, or another
    turn starts, the conversation stays as it was.
    """

    def __init__(
        self, turn: Handle, conversation: "Conversation", seed: int, constraint: Constraint | None
    ) -> None:
        self._take_lock(conversation._lock)
        self._host = conversation._host
        self._turn, self._seed, self._constraint = turn, seed, constraint
        self._reply: Reply | None = None
        self._pending: list[tuple[Literal["reasoning", "content"], str]] = []

    def __next__(self) -> str:
        return next(text for part, text in self.parts() if part == "content")

    def parts(self) -> Iterator[tuple[Literal["reasoning", "content"], str]]:
        """Yields the reasoning too, each piece with the name of its part."""
        while self._pending or self._reply is None:
            if self._pending:
                yield self._pending.pop(0)
            else:
                self._step()

    def finish(self) -> Reply:
        """Generates no more, and gives the reply so far, which the conversation keeps."""
        with self._lock:
            if self._reply is None:
                with borrowed(c.Reply, _free_reply, _turn_finish, self._live_turn()) as given:
                    self._reply = _reply_from_c(given, self._seed)
            return self._reply

    def _step(self) -> None:
        lent = POINTER(c.NewText)()
        with self._lock:
            try:
                _turn_next(self._live_turn(), byref(lent))
            except Error as error:
                raise cause_of(error, self._constraint) from None
            if not lent:
                self.finish()
                return
            if reasoning := text_at(lent.contents.reasoning, lent.contents.reasoning_size):
                self._pending.append(("reasoning", reasoning))
            if content := text_at(lent.contents.content, lent.contents.content_size):
                self._pending.append(("content", content))

    def _live_turn(self) -> Handle:
        if not self._turn._as_parameter_:
            raise BadInputError(
                "a later turn has replaced this reply; finish a stream before the next begins"
            )
        return self._turn


class Conversation(Locked):
    """A chat's messages. Each turn goes on from what the model's prefix cache holds of them.

    A call that raises, as on Ctrl-C, leaves the messages as they were. A copy is independent.

    Args:
        model: A model, or a scheduler whose passes the turns are to share.
        messages: Those to start from, in OpenAI's form, such as a system message.
        options: The tools, and the template's settings for all turns.
    """

    def __init__(
        self, model: Model | Scheduler, messages: Messages | None = (), **options: Unpack[TemplateOptions]
    ) -> None:
        data = arguments.chat_json(arguments.chat(messages, options_given(options, TemplateOptions)))
        self._host = model  # A scheduler would close if it were collected.
        if isinstance(model, Scheduler):
            with model._lock:
                self._adopt(model._model, Handle(_free, _start_on, model._open_handle(), data, len(data)))
        else:
            self._adopt(checked_model(model), Handle(_free, _start, model._handle, data, len(data)))

    def _adopt(self, model: Model, handle: Handle) -> None:
        self._model, self._handle = model, handle
        self._take_lock()
        self._turn: weakref.ref[Handle] | None = None

    def __copy__(self) -> "Conversation":
        copy = object.__new__(type(self))
        copy.__dict__.update(self.__dict__)
        with self._lock:
            copy._adopt(self._model, Handle(_free, _copy, self._handle))
        return copy

    def __deepcopy__(self, memo: object) -> "Conversation":
        return self.__copy__()

    @property
    def messages(self) -> list[dict[str, Any]]:
        """A copy of all so far, to store, or to edit and start another conversation from."""
        return self._whole()["messages"]

    @property
    def tools(self) -> list[dict[str, Any]]:
        """A copy of those that the model may call."""
        return self._whole().get("tools", [])

    def say(self, text: str, **options: Unpack[ReplyOptions]) -> Reply:
        """Adds a user's message, and then the model's reply."""
        if not isinstance(text, str):
            raise TypeError(f"text must be a string, not {type(text).__name__}; reply_to takes messages")
        return self.reply_to(text, **options)

    def reply_to(self, messages: str | Messages, **options: Unpack[ReplyOptions]) -> Reply:
        """The same for any number of messages, such as tools' results."""
        with self._lock:
            stream = self.stream(messages, **options)
            for _ in stream.parts():
                pass
            return stream.finish()

    def stream(self, messages: str | Messages, **options: Unpack[ReplyOptions]) -> ReplyStream:
        """As `say` or `reply_to`, but yields the reply's content as it comes."""
        given = options_given(options, ReplyOptions)
        added = chat_of(messages, given)
        data = arguments.chat_json(added)
        constraint = constraint_of(self._model, given)
        with self._lock:
            thinking, prompt, decoding, max_tokens = plan_reply(self._model, self._joined(added), given)
            settings = c.ReplyOptions(
                max_tokens=max_tokens,
                thinking=arguments.thinking(thinking),
                decoding=pointer(decoding),
                stop_strings=arguments.strings("stop", given.get("stop")),
            )
            if earlier := self._turn and self._turn():
                earlier.free()
            ids = c.Tokens() if prompt is None else arguments.tokens("the prompt", prompt)
            rendered = (self._handle, data, len(data), ids.tokens, ids.count, settings)
            if constraint:
                turn = Handle(_free_turn, _turn_start_constrained, *rendered, constraint.number)
            elif prompt is None:
                turn = Handle(_free_turn, _turn_start, self._handle, data, len(data), settings)
            else:
                turn = Handle(_free_turn, _turn_start_rendered, *rendered)
            self._turn = weakref.ref(turn)
            return ReplyStream(turn, self, decoding.sampling.seed, constraint)

    def read(
        self, ids: Ids, *, thinking: bool | None = None, stop: str | Iterable[str] | None = None
    ) -> Reply:
        """Splits tokens that were generated elsewhere, as by a `Scheduler`. Nothing is added."""
        given = arguments.tokens("ids", ids)
        if thinking is None and self._model._template:
            thinking, _ = render(self._model, self._joined(chat_of("Hello", {})), None)
        options = c.ReplyOptions(
            thinking=arguments.thinking(thinking), stop_strings=arguments.strings("stop", stop)
        )
        with (
            self._lock,
            borrowed(c.Reply, _free_reply, _read, self._handle, given.tokens, given.count, options) as reply,
        ):
            return _reply_from_c(reply)

    def _whole(self) -> dict[str, Any]:
        with self._lock:
            return read_json(bytes_from(_messages, self._handle))

    def _joined(self, added: dict[str, Any]) -> dict[str, Any]:
        past = self._whole()
        variables = {**past.get("chat_template_kwargs", {}), **added.get("chat_template_kwargs", {})}
        if added["messages"]:
            past.pop("continue_final_message", None)
        return (
            past
            | added
            | {"messages": past["messages"] + added["messages"], "chat_template_kwargs": variables}
        )


def _reply_from_c(given: c.Reply, seed: int | None = None) -> Reply:
    calls = given.tool_calls[: given.tool_call_count]
    return Reply(
        content=text_at(given.content, given.content_size),
        reasoning=text_at(given.reasoning, given.reasoning_size),
        tool_calls=[ToolCall(call.name.decode(), read_json(call.arguments)) for call in calls],
        stop_reason=STOP_REASONS[given.stop_reason],
        tokens=given.tokens.tokens[: given.tokens.count],
        prompt_tokens=given.prompt_tokens,
        cached_tokens=given.cached_tokens,
        seed=seed,
        passes=given.passes,
        drafts_proposed=given.drafts_proposed,
        drafts_accepted=given.drafts_accepted,
    )
