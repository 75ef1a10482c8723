"""Gathers the library's events for one choice into pieces."""

from typing import Literal

from .._constraint import Constraint
from .._model import Model
from .fields import Json
from .query import Call, Choice, Logprob, Piece, Query


class Reply:
    """`think_end` is the token that ends its reasoning, or None if it begins with the answer."""

    def __init__(self, model: Model, query: Query, choice: Choice, think_end: int | None) -> None:
        self._model, self._query, self._think_end = model, query, think_end
        self.choice = choice
        self.constraint: Constraint | None = None
        self.has_enough = False
        """It has the one call that it may make."""
        self._pieces: list[Piece] = []
        self._open_call: Call | None = None
        self._logprobs: list[Logprob] = []  # Of tokens whose text is held back.

    def take_pieces(self) -> list[Piece]:
        pieces, self._pieces = self._pieces, []
        return pieces

    def add(self, event: Json) -> None:
        if self.has_enough:
            return
        if "token" in event:
            self._count(event)
        if text := event.get("reasoning"):
            self.choice.reasoning += text
            self._add_text("reasoning", text)
        # What goes on with an open call came before any content.
        deltas = event.get("call_deltas", [])
        while deltas and not deltas[0]["name"]:
            self._add_to_call(deltas.pop(0))
        if (text := event.get("content") or event.get("text")) and not self.has_enough:
            self._close_call()
            self.choice.content += text
            self._add_text("content", text)
        for delta in deltas:
            self._add_to_call(delta)

    def end(self, result: Json) -> None:
        self._close_call()
        choice = self.choice
        choice.cached_tokens, choice.stop_string = result["cached_tokens"], result.get("stop_string")
        if result["stop_reason"] in ("limit", "capacity") and not self.has_enough:
            choice.finish_reason = "length"
        else:
            choice.finish_reason = "tool_calls" if any(call.is_complete for call in choice.calls) else "stop"
        self._pieces.append(Piece("end", logprobs=self._logprobs))

    def _count(self, event: Json) -> None:
        self.choice.tokens += 1
        token, top = event["token"], self._query.top_logprobs
        if self._think_end is not None:
            self.choice.reasoning_tokens += 1
            if token == self._think_end:
                self._think_end = None
        elif top is not None and not self._model.is_end_token(token):
            own, *others = (
                Logprob(self._model.token_bytes(each["token"]), each["log_probability"], [])
                for each in (event, *event["likeliest"][:top])
            )
            own.top.extend(others)
            self._logprobs.append(own)
            self.choice.logprobs.append(own)

    def _add_text(self, kind: Literal["reasoning", "content", "arguments"], text: str) -> None:
        if not self._pieces or self._pieces[-1].kind != kind:
            self._pieces.append(Piece(kind, call_index=len(self.choice.calls) - 1))
        self._pieces[-1].text += text
        if kind == "content":
            self._pieces[-1].logprobs += self._logprobs
            self._logprobs = []

    def _add_to_call(self, delta: Json) -> None:
        if delta["name"] and not self.has_enough:
            self._close_call()
            self._open_call = Call(delta["name"])
            self._pieces.append(Piece("call", call_index=len(self.choice.calls)))
            self.choice.calls.append(self._open_call)
        if (call := self._open_call) is None:
            return
        if delta["arguments"]:
            call.arguments += delta["arguments"]
            self._add_text("arguments", delta["arguments"])
        if delta["completes"]:
            call.is_complete = True
            self.has_enough = self._query.single_call
            self._close_call()

    def _close_call(self) -> None:
        if self._open_call is None:
            return
        if not self._open_call.arguments:  # A client would take none for {}, and make the call.
            self._open_call.arguments = "{"
            self._add_text("arguments", "{")
        self._pieces.append(Piece("call_end", call_index=len(self.choice.calls) - 1))
        self._open_call = None
