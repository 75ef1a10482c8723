"""A scheduler's requests as futures and as streams, and the library's way back to them."""

import itertools
import json
import os
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from ctypes import c_bool, c_int, c_void_p
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

from . import _structs as c
from ._completion import Completion, GeneratedToken, completion_from, token_from_c, token_from_event
from ._constraint import Constraint, cause_of
from ._errors import BadInputError, Error
from ._native import RESULT_OF_UNKNOWN_SIZE, Function, Handle, bytes_from, destructor, function
from ._reply import Reply, ToolCall, read_json

if TYPE_CHECKING:
    from ._scheduler import Scheduler

_free = destructor("request")
_cancel = function("cancel", c_void_p)
_wait = function("wait", c_void_p, c_void_p)
_wait_for = function("wait_for", c_void_p, c_int, c_void_p)
_wait_json = function("wait_json", c_void_p, *RESULT_OF_UNKNOWN_SIZE)
_when_ended = function("when_ended", c_void_p, c.OnEnded, c_void_p)

T = TypeVar("T")

Part: TypeAlias = tuple[Literal["reasoning", "content"], str] | tuple[Literal["tool_call"], ToolCall]
OnToken: TypeAlias = Callable[[GeneratedToken], bool | None]
OnPart: TypeAlias = Callable[[str, Any], bool | None]


class _Callbacks(threading.local):
    """The requests whose callbacks this thread is in."""

    def __init__(self) -> None:
        self.running: list[_Future[Any]] = []


_callbacks = _Callbacks()

# The library's callbacks find their request here, which keeps it alive until it has ended.
_unsettled: dict[int, "_Future[Any]"] = {}
_keys = itertools.count(1)


class _Future(Future[T]):
    """What the two kinds of request share."""

    _handle: Handle

    def __init__(
        self,
        scheduler: "Scheduler",
        callback: Callable[..., bool | None] | None,
        seed: int,
        constraint: Constraint | None,
    ) -> None:
        super().__init__()
        self._scheduler = scheduler  # Which would cancel the request if it were collected.
        self._callback = callback
        self._seed = seed
        self._constraint = constraint
        self._key = next(_keys)
        self._failure: BaseException | None = None
        self._is_watched = False  # Ctrl-C may come before the library is told to report its end.
        self._settled = threading.Event()  # Unlike `done`, it comes after the future's own callbacks.
        self.set_running_or_notify_cancel()

    def cancel(self) -> bool:
        """Ends it early, and says whether it was still running.

        Unlike other futures it then has a result: the tokens so far, with the stop reason "cancelled".
        """
        was_running = not self.done()
        _cancel(self._handle)
        return was_running

    def result(self, timeout: float | None = None) -> T:
        """Waits for the request to end, and raises what made it fail."""
        self._before_waiting(timeout)
        return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits for the request to end, and gives what made it fail."""
        self._before_waiting(timeout)
        return super().exception(timeout)

    def _before_waiting(self, timeout: float | None = None) -> None:
        """Refuses a wait that could never end."""
        if self.done():
            return
        if self in _callbacks.running:
            raise BadInputError("a callback cannot wait for its own request; return False to end it")
        self._handle.value(c_bool, _wait_for, 0)  # The library refuses that in a forked child.
        if _callbacks.running and timeout is None:
            # No thread may be free for this request's callbacks, so the library runs them on this one.
            with suppress(Error):
                bytes_from(_wait_json, self._handle)

    def _start(self, submit: Function, *arguments: Any) -> None:
        _unsettled[self._key] = self
        try:
            self._handle = Handle(_free, submit, *arguments)
        except Error:
            del _unsettled[self._key]
            raise
        _when_ended(self._handle, _on_ended, self._key)
        self._is_watched = True

    @contextmanager
    def _calling_back(self) -> Iterator[None]:
        _callbacks.running.append(self)
        try:
            yield
        finally:
            _callbacks.running.pop()

    def _pass_on(self, output: Any) -> bool:
        try:
            with self._calling_back():
                return self._call_back(output)
        except BaseException as failure:
            self._failure = failure
            return False

    def _settle(self) -> None:
        self._callback = None
        with self._calling_back():
            try:
                result = self._result_from(json.loads(bytes_from(_wait_json, self._handle)))
            except Exception as failure:
                self._failure = self._failure or cause_of(failure, self._constraint)
            self._constraint = None
            if self._failure is None:
                self.set_result(result)
            else:
                self.set_exception(self._failure)

    def _call_back(self, output: Any) -> bool:
        raise NotImplementedError

    def _result_from(self, given: dict[str, Any]) -> T:
        raise NotImplementedError


class Request(_Future[Completion]):
    """A future, so it works with `concurrent.futures.as_completed` and `asyncio.wrap_future`."""

    def _call_back(self, output: c.GeneratedToken | bytes) -> bool:
        token = token_from_event(json.loads(output)) if isinstance(output, bytes) else token_from_c(output)
        return self._callback is None or self._callback(token) is not False

    def _result_from(self, given: dict[str, Any]) -> Completion:
        vocabulary = self._scheduler._model.info.vocabulary
        return completion_from(_wait, self._handle, vocabulary, self._seed, given["cached_tokens"])


class ChatRequest(_Future[Reply]):
    """As a `Request`, but its result is a `Reply`."""

    def _call_back(self, output: bytes) -> bool:
        event = json.loads(output)
        parts = [(name, event[name]) for name in ("reasoning", "content") if event[name]]
        parts += [("tool_call", call) for call in _tool_calls(event)]
        return self._callback is None or all(self._callback(*part) is not False for part in parts)

    def _result_from(self, given: dict[str, Any]) -> Reply:
        plain = ("content", "reasoning", "stop_reason", "tokens", "prompt_tokens", "cached_tokens")
        counts = ("passes", "drafts_proposed", "drafts_accepted")
        fields = {name: given[name] for name in (*plain, *counts)}
        return Reply(**fields, tool_calls=_tool_calls(given), seed=self._seed)


def _tool_calls(given: dict[str, Any]) -> list[ToolCall]:
    return [ToolCall(call["name"], read_json(call["arguments"].encode())) for call in given["tool_calls"]]


@c.OnGenerated
def on_generated(generated: Any, key: int) -> bool:
    return _unsettled[key]._pass_on(generated.contents)


@c.OnEvent
def on_event(event: bytes, _size: int, key: int) -> bool:
    return _unsettled[key]._pass_on(event)


@c.OnEnded
def _on_ended(key: int) -> None:
    request = _unsettled[key]
    try:
        request._settle()
    finally:
        del _unsettled[key]
        request._settled.set()


def wait_for_all(scheduler: "Scheduler") -> None:
    """Waits for its requests and their callbacks, and for any requests that those submit."""
    while True:
        with scheduler._lock:  # So that none is half submitted.
            requests = [each for each in _unsettled.copy().values() if each._scheduler is scheduler]
        requests = [each for each in requests if each._is_watched and each not in _callbacks.running]
        if not requests:
            return
        for request in requests:
            request._before_waiting()
            request._settled.wait()


def arrivals_of(request: _Future[Any], queue: SimpleQueue[T | None]) -> Iterator[T]:
    """Yields what the request's callback puts in the queue. Dropping the iterator cancels the request."""
    process = os.getpid()

    def arriving() -> Iterator[T]:
        while True:
            try:
                item = queue.get(timeout=1)
            except Empty:
                request._before_waiting()  # Nothing may be left to fill the queue.
                continue
            if item is None:
                break
            yield item
        request.result()  # Raises what made it fail.

    request.add_done_callback(lambda _: queue.put(None))
    items = arriving()
    weakref.finalize(items, lambda: process == os.getpid() and request.cancel())
    return items


def finish_now(request: _Future[T]) -> T:
    request.cancel()
    return request.result()


class ChatStream(Iterator[str]):
    """Yields a reply's content as it comes. `Scheduler.stream_chat` makes one."""

    def __init__(self, request: ChatRequest, parts: Iterator[Part]) -> None:
        self._request, self._parts = request, parts

    def __next__(self) -> str:
        return next(part[1] for part in self._parts if part[0] == "content")

    def parts(self) -> Iterator[Part]:
        """Yields ("reasoning", text), ("content", text) and ("tool_call", ToolCall)."""
        return self._parts

    def finish(self) -> Reply:
        """Generates no more, and gives the reply so far."""
        self._parts = iter(())
        return finish_now(self._request)
