"""The tests' models, and ways to run programs."""

import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("DELTATUNE_TEST_BUILD", ROOT / "build"))
TINY_MODEL = ROOT / "tests/data/tiny-model"
CHAT_MODEL = ROOT / "tests/data/tiny-gguf/grouped-Q4_K_M.gguf"  # It has the chat format's tags as tokens.
PROMPT = "Return the number of"

FAKE_CARD = {"LD_LIBRARY_PATH": str(BUILD / "tests/cuda/fake")}


def run(*command, status=0, env=None, **options):
    """Runs a program, which must exit with `status`."""
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | (env or {}), **options
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def python(*arguments, **options):
    return run(sys.executable, *arguments, **options)


def command(*arguments, **options):
    return python("-m", "deltatune", *arguments, **options)


@contextmanager
def ctrl_c_after(seconds):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, inherited)
