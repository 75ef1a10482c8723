"""Many requests on one model, in steps that they all share."""

import itertools
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from ctypes import POINTER, c_size_t, c_void_p
from queue import SimpleQueue
from typing import Any, Self, Unpack

from . import _arguments as arguments
from . import _structs as c
from ._arguments import Ids
from ._completion import (
    Completion,
    CompletionOptions,
    GeneratedToken,
    TokenStream,
    completion_from,
    options_to_c,
    token_from_c,
)
from ._errors import BadInputError, Error
from ._model import Model, checked_model
from ._native import Handle, destructor, function

_free = destructor("scheduler")
_start = function("scheduler_start", c_void_p, POINTER(c.SchedulerOptions), c_void_p)
_submit = function(
    "submit_until", c_void_p, c_void_p, c_size_t, POINTER(c.CompletionOptions), c_void_p, c_void_p
)

_free_request = destructor("request")
_cancel = function("cancel", c_void_p)
_wait = function("wait", c_void_p, c_void_p)
_when_ended = function("when_ended", c_void_p, c.OnEnded, c_void_p)

OnToken = Callable[[GeneratedToken], bool | None]


class Request(Future[Completion]):
    """A future, so it works with `concurrent.futures.as_completed` and `asyncio.wrap_future`."""

    _handle: Handle

    def __init__(self, scheduler: "Scheduler", on_token: OnToken | None, seed: int) -> None:
        super().__init__()
        self._scheduler = scheduler  # Which would cancel the request if it were collected.
        self._on_token = on_token
        self._seed = seed
        self._failure: BaseException | None = None
        self.set_running_or_notify_cancel()

    def cancel(self) -> bool:
        """Ends it early, and says whether it was still running.

        Unlike other futures it then has a result: the tokens so far, with the stop reason "cancelled".
        """
        was_running = not self.done()
        _cancel(self._handle)
        return was_running

    def _pass_on(self, generated: c.GeneratedToken) -> bool:
        try:
            return self._on_token is None or self._on_token(token_from_c(generated)) is not False
        except BaseException as failure:
            self._failure = failure
            return False

    def _settle(self) -> None:
        self._on_token = None
        try:
            completion = completion_from(
                _wait, self._handle, self._scheduler._model.info.vocabulary, self._seed
            )
        except Error as failure:
            self.set_exception(self._failure or failure)
            return
        if self._failure is None:
            self.set_result(completion)
        else:
            self.set_exception(self._failure)


# The library's callbacks find their request here, which keeps it alive until it has ended.
_unsettled: dict[int, Request] = {}
_keys = itertools.count(1)


@c.OnGenerated
def _on_generated(generated: Any, key: int) -> bool:
    return _unsettled[key]._pass_on(generated.contents)


@c.OnEnded
def _on_ended(key: int) -> None:
    _unsettled.pop(key)._settle()


class Scheduler:
    """Runs many requests on one model, in steps that they all share. Any thread may submit.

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
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Cancels the requests that are still waiting or generating, and waits for their callbacks."""
        with self._lock:
            handle, self._handle = self._handle, None
        if handle is not None:
            handle.free()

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
        if on_token is not None and not callable(on_token):
            raise arguments.wrong_type("on_token", on_token, "a function")
        ids, given = arguments.tokens("prompt", prompt), options_to_c(max_tokens, options)
        stop = arguments.strings("stop", options.get("stop"))
        request, key = Request(self, on_token, given.decoding.sampling.seed), next(_keys)
        if on_token is not None:
            given.on_token, given.context = _on_generated, key
        with self._lock:
            if self._handle is None:
                raise BadInputError("the scheduler is closed; start another")
            _unsettled[key] = request
            try:
                request._handle = Handle(
                    _free_request, _submit, self._handle, ids.tokens, ids.count, given, stop
                )
            except Error:
                del _unsettled[key]
                raise
        _when_ended(request._handle, _on_ended, key)
        return request

    def stream(
        self, prompt: Ids, max_tokens: int | None = 256, **options: Unpack[CompletionOptions]
    ) -> TokenStream:
        """As `submit`, but yields each token's text. Generation runs ahead, until the stream is dropped."""
        arrivals: SimpleQueue[GeneratedToken | None] = SimpleQueue()
        request = self.submit(prompt, max_tokens, on_token=arrivals.put, **options)
        request.add_done_callback(lambda _: arrivals.put(None))

        def arriving() -> Iterator[GeneratedToken]:
            yield from iter(arrivals.get, None)
            request.result()  # Raises what made it fail.

        def finish() -> Completion:
            request.cancel()
            return request.result()

        tokens = arriving()
        weakref.finalize(tokens, request.cancel)
        return TokenStream(tokens, finish)
