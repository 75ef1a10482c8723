"""Has the library tune, compile or load a user's kernel, and answers what it asks meanwhile."""

import json
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_void_p, cast
from enum import IntEnum
from typing import Any

from . import _native as native
from ._errors import Error

Handlers = Mapping[str, Callable[[str], object]]


class Kind(IntEnum):
    """Parameter::Kind."""

    OTHER = 0
    POINTER = 1
    INTEGER = 2
    REAL = 3


_Callback = CFUNCTYPE(None, c_char_p, c_char_p, POINTER(c_char_p))
_task = native.function("python_kernel_task", c_char_p, _Callback, c_void_p)
launch = native.function("python_kernel_launch", c_char_p)
free = native.destructor("python_kernel")


def write_file(path: str, content: bytes) -> None:
    """By the library's rules for outputs: atomically, through links, and keeping the file's mode."""
    place = (cast(c_char_p(content), c_void_p).value, len(content))
    perform({"task": "write", "path": path, "content": place}, {})


class _Dialogue:
    def __init__(self, handlers: Handlers) -> None:
        self.results: list[str] = []
        self.warnings: list[str] = []
        self.failure: BaseException | None = None
        self._handlers = {**handlers, "result": self.results.append, "warning": self.warnings.append}
        self._reply = b""

    def answer(self, question: bytes, content: bytes, reply: Any) -> None:
        """No reply stops the work."""
        if self.failure is not None:
            return
        try:
            value = self._handlers[question.decode()](content.decode(errors="replace"))
            self._reply = (
                b"true" if value is True else b"false" if value is False else json.dumps(value).encode()
            )
            reply[0] = self._reply
        except BaseException as error:
            self.failure = error


def perform(request: Mapping[str, Any], handlers: Handlers, handle: Any = None) -> Any:
    """Works on another thread: Ctrl-C is raised on this one, and would be lost inside a callback."""
    dialogue = _Dialogue(handlers)
    text = json.dumps(request).encode()
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(_task, text, _Callback(dialogue.answer), handle).result()
            except KeyboardInterrupt as interruption:
                dialogue.failure = interruption
            except Error:
                if dialogue.failure is None:
                    raise
    finally:
        for message in dialogue.warnings:
            warnings.warn(message, RuntimeWarning, stacklevel=3)
    if dialogue.failure is not None:
        raise dialogue.failure
    return json.loads(dialogue.results[0])
