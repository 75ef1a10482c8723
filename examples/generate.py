"""Continue a prompt greedily, through the C API and ctypes."""

import argparse
import ctypes
from contextlib import ExitStack
from ctypes import byref, c_bool, c_char_p, c_int, c_int32, c_size_t, c_void_p

CPU = -1
OnToken = ctypes.CFUNCTYPE(c_bool, c_int32, c_void_p, c_size_t, c_void_p)


class LoadOptions(ctypes.Structure):
    _fields_ = (
        ("device", c_int),
        ("profile", c_char_p),
        ("settings", c_void_p),
        ("arch", c_int),
        ("bundle", c_char_p),
        ("no_graphs", c_bool),
        ("on_warning", c_void_p),
        ("context", c_void_p),
    )


class Library:
    """Calls deltatune_NAME, and raises the error that it returns."""

    def __init__(self, path: str) -> None:
        self.c = ctypes.CDLL(path)
        self.c.deltatune_error_message.restype = c_char_p

    def call(self, name: str, *arguments: object) -> None:
        function = self.c[f"deltatune_{name}"]
        function.restype = c_void_p
        if error := c_void_p(function(*arguments)):
            message = self.c.deltatune_error_message(error).decode(errors="replace")
            self.c.deltatune_error_free(error)
            raise SystemExit(f"error: {message}")


def show(_token: int, text: int, size: int, _context: int) -> bool:
    print(ctypes.string_at(text, size).decode(), end="", flush=True)
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", default="libdeltatune.so")
    parser.add_argument("model")
    parser.add_argument("device", choices=("cpu", "gpu"))
    parser.add_argument("prompt")
    args = parser.parse_args()

    library = Library(args.library)
    options = LoadOptions(device=CPU if args.device == "cpu" else 0)
    model, sequence, count = c_void_p(), c_void_p(), c_size_t()
    with ExitStack() as cleanup:
        library.call("load", args.model.encode(), byref(options), byref(model))
        cleanup.callback(library.c.deltatune_model_free, model)

        text = args.prompt.encode()
        library.call("encode", model, text, c_size_t(len(text)), None, count, byref(count))
        tokens = (c_int32 * count.value)()
        library.call("encode", model, text, c_size_t(len(text)), tokens, count, byref(count))

        library.call("start", model, 0, None, byref(sequence))
        cleanup.callback(library.c.deltatune_sequence_free, sequence)
        library.call("append", sequence, tokens, count)
        library.call("generate", sequence, 12, None, OnToken(show), None)
        print()


if __name__ == "__main__":
    main()
