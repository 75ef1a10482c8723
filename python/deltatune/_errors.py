"""The library's exceptions."""


class Error(Exception):
    """A failure of the library. The message names the value at fault and the remedy."""


class BadInputError(Error, ValueError):
    """An argument or a file is at fault."""


class UnavailableError(Error, RuntimeError):
    """This machine cannot do it: it lacks a GPU, memory, or a compiler for the card."""


def error_of(kind: int, message: str) -> Error:
    """`kind` is the C API's, which is also the command's exit code."""
    return BadInputError(message) if kind == 2 else UnavailableError(message)
