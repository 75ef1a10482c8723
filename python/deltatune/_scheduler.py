"""Many requests on one model, in steps that they all share."""

import json
import os
import time
from ctypes import POINTER, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Self, Unpack

from . import _arguments as arguments
from . import _structs as c
from ._arguments import Ids, Messages
from ._completion import CompletionOptions, GeneratedToken, TokenStream, options_to_c
from ._constraint import constraint_of
from ._decoding import decoding_to_json, options_given
from ._errors import BadInputError
from ._model import Model, checked_model
from ._native import RESULT_OF_UNKNOWN_SIZE, Handle, Locked, bytes_from, destructor, function
from ._reply import ReplyOptions, chat_of, plan_reply
from ._request import (
    ChatRequest,
    ChatStream,
    OnPart,
    OnToken,
    Request,
    arrivals_of,
    finish_now,
    on_event,
    on_generated,
    wait_for_all,
)

_free = destructor("scheduler")
_start = function("scheduler_start", c_void_p, POINTER(c.SchedulerOptions), c_void_p)
_statistics = function("scheduler_statistics", c_void_p, *RESULT_OF_UNKNOWN_SIZE)
_submit = function(
    "submit_until", c_void_p, c_void_p, c_size_t, POINTER(c.CompletionOptions), c_void_p, c_void_p
)
_submit_json = function(
    "submit_json", c_void_p, c_void_p, c_size_t, c_char_p, c_size_t, c.OnEvent, c_void_p, c_void_p
)

_POLL_SECONDS = 0.005


@dataclass(frozen=True)
class SchedulerStatistics:
    """As of the scheduler's latest step. The totals count from its start."""

    running: int
    waiting: int
    """Requests that wait for a place in the batch, or for memory."""
    finished: int
    prompt_tokens: int
    cached_tokens: int
    """The prompt tokens that came from the prefix cache."""
    generated_tokens: int
    preemptions: int
    """How often a running request was put back for lack of memory."""
    memory_in_use: int
    """Bytes of the model's KV pages and recurrent states."""
    tokens_in_prefix_cache: int
    token_capacity: int
    """How many tokens fit in the memory that was free after loading."""
    passes: int
    """Those of every request, summed, as are the drafts."""
    drafts_proposed: int
    drafts_accepted: int
    experts: int
    """Of all layers. 0 for a dense model, and on the CPU."""
    experts_on_card: int
    """If fewer, this is the size of the card's cache of them."""
    expert_hits: int
    """How often a layer found an expert in that cache, since the model was loaded."""
    expert_misses: int


class Scheduler(Locked):
    """Runs many requests on one model, in steps that they all share. Any thread may submit.

    Leaving its `with` block waits for all requests, unless an exception leaves it, which cancels them.

    Args:
        max_sequences: The most requests that run at once. The others wait their turn.
        prompt_tokens_per_step: More reads prompts sooner, and fewer shortens the pauses in streams.
    """

    def __init__(
        self, model: Model, *, max_sequences: int | None = 256, prompt_tokens_per_step: int | None = 4096
    ) -> None:
        options = c.SchedulerOptions(
            arguments.integer("max_sequences", arguments.or_default(max_sequences, 256), 1),
            arguments.integer(
                "prompt_tokens_per_step", arguments.or_default(prompt_tokens_per_step, 4096), 1
            ),
        )
        self._model = checked_model(model)
        # Its threads must not call into an interpreter that is shutting down.
        self._handle: Handle | None = Handle(_free, _start, model._handle, options, free_at_exit=True)
        self._process = os.getpid()
        self._take_lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None and self._process == os.getpid():
                self._wait_until_idle()
        finally:
            self.close()

    def close(self) -> None:
        """Cancels the requests that are still waiting or generating, and waits for their callbacks."""
        with self._lock:
            handle, self._handle = self._handle, None
        if handle is not None:
            handle.free()

    def statistics(self) -> SchedulerStatistics:
        """Its load, its totals and its cache, from any thread."""
        with self._lock:
            return SchedulerStatistics(**json.loads(bytes_from(_statistics, self._open_handle(), room=1024)))

    def submit(
        self,
        prompt: Ids,
        max_tokens: int | None = 256,
        *,
        on_token: OnToken | None = None,
        **options: Unpack[CompletionOptions],
    ) -> Request:
        """Starts a request, or refuses bad input at once.

        `on_token` gets the tokens in order, on a thread of the scheduler's. It ends the request by returning
        False, and makes it fail by raising.
        """
        _check_callback("on_token", on_token)
        ids, given = arguments.tokens("prompt", prompt), options_to_c(max_tokens, options)
        stop = arguments.strings("stop", options.get("stop"))
        request = Request(self, on_token, given.decoding.sampling.seed, constraint_of(self._model, options))
        if request._constraint:  # The struct has no room for one.
            settings = {
                "max_tokens": given.max_tokens,
                "stop": [each.decode() for each in stop if each is not None],
                "top_log_probabilities": given.decoding.top_log_probabilities,
                "ignore_end_tokens": given.ignore_end_tokens,
                "prompt_logits": given.prompt_logits,
            }
            self._start_from_json(request, ids, settings | decoding_to_json(given.decoding))
            return request
        if on_token is not None:
            given.on_token, given.context = on_generated, request._key
        with self._lock:
            request._start(_submit, self._open_handle(), ids.tokens, ids.count, given, stop)
        return request

    def submit_chat(
        self, messages: str | Messages, *, on_part: OnPart | None = None, **options: Unpack[ReplyOptions]
    ) -> ChatRequest:
        """Asks for the assistant's next message, with the options and the defaults of a conversation's turn.

        `on_part` is called as `on_token` is, with "reasoning" or "content" and some text, or with "tool_call"
        and a `ToolCall`.
        """
        _check_callback("on_part", on_part)
        given = options_given(options, ReplyOptions)
        chat = chat_of(messages, given)
        thinking, prompt, decoding, max_tokens = plan_reply(self._model, chat, given)
        stop = [each.decode() for each in arguments.string_list("stop", given.get("stop"))]
        settings = {"messages": chat, "thinking": thinking, "max_tokens": max_tokens, "stop": stop}
        if prompt == []:
            raise BadInputError("the model's chat template makes an empty prompt of these messages")
        ids = arguments.tokens("the prompt", prompt or [])
        request = ChatRequest(self, on_part, decoding.sampling.seed, constraint_of(self._model, given))
        self._start_from_json(request, ids, settings | decoding_to_json(decoding))
        return request

    def stream(
        self, prompt: Ids, max_tokens: int | None = 256, **options: Unpack[CompletionOptions]
    ) -> TokenStream:
        """As `submit`, but yields each token's text. Generation runs ahead, until the stream is dropped."""
        queue: SimpleQueue[GeneratedToken | None] = SimpleQueue()
        request = self.submit(prompt, max_tokens, on_token=queue.put, **options)
        return TokenStream(arrivals_of(request, queue), lambda: finish_now(request))

    def stream_chat(self, messages: str | Messages, **options: Unpack[ReplyOptions]) -> ChatStream:
        """As `submit_chat`, but yields the content. Generation runs ahead, until the stream is dropped."""
        queue: SimpleQueue[Any] = SimpleQueue()
        request = self.submit_chat(messages, on_part=lambda *part: queue.put(part), **options)
        return ChatStream(request, arrivals_of(request, queue))

    def _start_from_json(
        self, request: Request | ChatRequest, ids: c.Tokens, settings: dict[str, Any]
    ) -> None:
        data = arguments.chat_json(
            settings | {"constraint": request._constraint and request._constraint.number}
        )
        callback = c.OnEvent() if request._callback is None else on_event
        with self._lock:
            handle = self._open_handle()
            request._start(
                _submit_json, handle, ids.tokens, ids.count, data, len(data), callback, request._key
            )

    def _open_handle(self) -> Handle:
        """The caller holds the lock."""
        if self._handle is None:
            raise BadInputError("the scheduler is closed; start another")
        return self._handle

    def _wait_until_idle(self) -> None:
        """A conversation's turn has no future, so only the statistics show it."""
        while True:
            wait_for_all(self)
            with self._lock:
                if self._handle is None or not ((load := self.statistics()).running or load.waiting):
                    return
            time.sleep(_POLL_SECONDS)


def _check_callback(name: str, callback: object) -> None:
    if callback is not None and not callable(callback):
        raise arguments.wrong_type(name, callback, "a function")
