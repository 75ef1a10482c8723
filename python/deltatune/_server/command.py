"""The command line of `deltatune serve`. It imports the server's libraries only after reading its options."""

import argparse
import os
import socket
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

from .._errors import BadInputError, Error, UnavailableError

KEY_VARIABLE = "DELTATUNE_API_KEY"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="deltatune serve", description="Serve OpenAI's and Anthropic's HTTP APIs"
    )
    add = parser.add_argument
    add(
        "--model",
        required=True,
        metavar="NAME",
        help="a checkpoint's folder, a GGUF file, or OWNER/REPO[:Q4_K_M]",
    )
    add("--device", default="0", metavar="N|cpu", help="the card, as `devices` numbers it (default: 0)")
    add("--host", default="127.0.0.1", help="the address to listen on; any but loopback needs a key")
    add("--port", type=int, default=8000, help="0 takes a free one (default: 8000)")
    add("--api-key-file", type=Path, metavar="FILE", help=f"one key a line, beside any in ${KEY_VARIABLE}")
    add("--no-api-key", action="store_true", help="serve anyone who can reach the address")
    add(
        "--allow-origin",
        action="append",
        default=[],
        metavar="URL",
        help="let this web page call; may be repeated",
    )
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="answer to this name; may be repeated",
    )
    add("--max-sequences", type=int, default=256, metavar="N", help="replies that run at once (default: 256)")
    add("--max-queue", type=int, default=1024, metavar="N", help="replies that may wait (default: 1024)")
    add("--profile", metavar="FILE|none", help="this profile instead of the usual lookup")
    add("--set", action="append", default=[], metavar="[OPERATION.]KNOB=VALUE", help="override the profile")
    add("--arch", type=generation, metavar="sm_XX", help="emulate an older generation's kernels")
    add("--bundle", metavar="DIR", help="kernels compiled by `deltatune build`")
    add("--no-graphs", action="store_true", help="launch each kernel by itself")
    add("--chat-format", metavar="NAME", help="a built-in format in place of the model's template")
    add("--max-memory", type=int, metavar="MIB", help="bound all that the model takes of the card")
    add("--draft", metavar="auto|off|mtp:N|lookup:N", help="speculative decoding (default: auto)")
    add("--draft-model", metavar="FILE", help="a GGUF file with the MTP block")
    return parser


def generation(text: str) -> int:
    return int(text.removeprefix("sm_"))


def _read_keys(file: Path | None) -> list[str]:
    keys = os.environ.get(KEY_VARIABLE, "").split()
    if file is None:
        return keys
    try:
        listed = [key for line in file.read_text().splitlines() if (key := line.strip()) and key[0] != "#"]
    except (OSError, UnicodeError) as error:
        raise BadInputError(f"cannot read --api-key-file {file}: {type(error).__name__}") from None
    if not listed:
        raise BadInputError(f"--api-key-file {file} holds no key; write one on each line")
    return keys + listed


def _bind(host: str, port: int) -> socket.socket:
    """Before the model loads, so that a port that is taken shows at once. It does not listen yet."""
    if not 0 <= port < 2**16:
        raise BadInputError(f"--port is {port}; give 0 to 65535")
    try:
        family, kind, protocol, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as error:
        raise UnavailableError(
            f"cannot listen on {host}:{port}: {error}; give another --host or --port"
        ) from None
    return listener


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    try:
        if missing := [
            name
            for name in ("llguidance", "prometheus_client", "starlette", "uvicorn")
            if not find_spec(name)
        ]:
            raise UnavailableError(f"the server needs {', '.join(missing)}; run `pip install '.[serve]'`")
        if options.max_queue < 0:
            raise BadInputError(f"--max-queue is {options.max_queue}; give 0 or more")
        from .running import serve

        keys = _read_keys(options.api_key_file)
        with _bind(options.host, options.port) as listener:
            serve(options, listener, keys)
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, BadInputError) else 3
    except KeyboardInterrupt:
        return 130
    return 0
