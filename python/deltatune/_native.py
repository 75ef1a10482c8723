"""Calls into libdeltatune. ctypes releases the GIL for each."""

import ctypes
import os
import sys
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_void_p
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _structs as c
from ._errors import BadInputError, error_of
from ._toolkit import expose_nvidia_wheels

Function = Callable[..., None]

# The folder of an editable installation is not that of this file.
FOLDER = next(
    folder for root in sys.modules["deltatune"].__path__ if (folder := Path(root, "native")).is_dir()
)
RESULT_OF_UNKNOWN_SIZE = (c_void_p, c_size_t, POINTER(c_size_t))

expose_nvidia_wheels()
_library = ctypes.CDLL(str(FOLDER / "libdeltatune.so"))

# No Python code runs in this callback, as ctypes would swallow its exceptions, those of Ctrl-C included.
_warnings: SimpleQueue[bytes] = SimpleQueue()
on_warning = c.OnWarning(_warnings.put)


def _declare(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)((f"deltatune_{name}", _library))


_error_kind = _declare("error_kind", c_int, c_void_p)
_error_message = _declare("error_message", c_char_p, c_void_p)
_error_free = _declare("error_free", None, c_void_p)


def _issue_warnings() -> None:
    try:
        while True:
            warnings.warn(_warnings.get_nowait().decode(errors="replace"), RuntimeWarning, stacklevel=1)
    except Empty:
        pass


def function(name: str, *arguments: Any) -> Function:
    """The C function deltatune_NAME, which raises the error that it would return."""
    native = _declare(name, c_void_p, *arguments)

    def call(*values: Any) -> None:
        error = native(*values)
        if not _warnings.empty():
            _issue_warnings()
        if error:
            kind, message = _error_kind(error), _error_message(error).decode(errors="replace")
            _error_free(error)
            raise error_of(kind, message)

    return call


def destructor(name: str) -> Function:
    """The C function deltatune_NAME_free."""
    return _declare(f"{name}_free", None, c_void_p)


def _free_in(process: int, free: Function, pointer: c_void_p) -> None:
    """A forked child lacks the threads and the CUDA context that freeing may need."""
    if process == os.getpid():
        free(pointer)


class Locked:
    """An object whose calls take turns. A forked child gets a new lock, as the old may stay held."""

    _lock: "threading.RLock"

    def _take_lock(self, shared: "threading.RLock | None" = None) -> None:
        self._lock = shared or threading.RLock()
        _locked.add(self)


_locked: weakref.WeakSet[Locked] = weakref.WeakSet()


def _renew_locks() -> None:
    for each in _locked:
        each._lock = threading.RLock()


os.register_at_fork(after_in_child=_renew_locks)


class Handle:
    """Owns what `create` leaves in its last argument. It can be passed wherever C takes that pointer."""

    def __init__(self, free: Function, create: Function, *arguments: Any, free_at_exit: bool = False) -> None:
        self._as_parameter_ = c_void_p()
        self._finalizer = weakref.finalize(self, _free_in, os.getpid(), free, self._as_parameter_)
        self._finalizer.atexit = free_at_exit  # A daemon thread may still be using it then.
        create(*arguments, byref(self._as_parameter_))

    def free(self) -> None:
        """Afterwards it is a null pointer, which the library refuses."""
        self._as_parameter_ = c_void_p()
        self._finalizer()

    def value(self, kind: Any, read: Function, *arguments: Any) -> Any:
        """What `read` leaves in its last argument, which points to a `kind`."""
        result = kind()
        read(self, *arguments, byref(result))
        return result if isinstance(result, ctypes.Structure) else result.value


@contextmanager
def borrowed(kind: Any, free: Function, create: Function, *arguments: Any) -> Iterator[Any]:
    """A struct that the library makes and the caller frees."""
    pointer = POINTER(kind)()
    try:
        create(*arguments, byref(pointer))
        yield pointer.contents
    finally:
        free(pointer)


def array_from(produce: Function, *arguments: Any, dtype: DTypeLike, room: int) -> NDArray[Any]:
    """Calls a function with a RESULT_OF_UNKNOWN_SIZE, and again if `room` was too small a guess."""
    result, needed = np.empty(room, dtype), c_size_t()
    try:
        produce(*arguments, result.ctypes, room, byref(needed))
    except BadInputError:
        if needed.value <= room:
            raise
        return array_from(produce, *arguments, dtype=dtype, room=needed.value)
    return result[: needed.value]


def bytes_from(produce: Function, *arguments: Any, room: int = 1 << 16) -> bytes:
    """The same for text, without its final zero."""
    return array_from(produce, *arguments, dtype=np.uint8, room=room)[:-1].tobytes()


def text_at(address: int | None, size: int) -> str:
    return ctypes.string_at(address, size).decode() if address and size else ""
