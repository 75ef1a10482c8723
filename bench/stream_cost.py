"""stream_cost.py [MODEL [DEVICE]]: what a token costs through Python's `stream`, and in the C++ loop.

The second is one call of deltatune_complete, which is Sequence::complete, with no Python between its tokens.
Both continue forks of one prompt, in turns.
"""

import statistics
import sys
import time
from collections.abc import Callable
from ctypes import POINTER, c_void_p

import deltatune
from deltatune import _completion, _native, _structs

PROMPT_TOKENS, TOKENS, ROUNDS = 1024, 256, 9

complete = _native.function("complete", c_void_p, POINTER(_structs.CompletionOptions), c_void_p)
model = deltatune.Model(*(sys.argv[1:] or ["0.8B"]), draft="off")  # type: ignore[arg-type]
prompt = model.start(PROMPT_TOKENS + TOKENS)
prompt.append([n % 1000 for n in range(PROMPT_TOKENS)])


def in_python(sequence: deltatune.Sequence) -> None:
    for _ in sequence.stream(TOKENS, ignore_end_tokens=True):
        pass


def in_cpp(sequence: deltatune.Sequence) -> None:
    options = _completion.options_to_c(TOKENS, {"ignore_end_tokens": True})
    _native.Handle(_native.destructor("completion"), complete, sequence._handle, options)


def microseconds_a_token(generate: Callable[[deltatune.Sequence], None]) -> float:
    sequence = prompt.fork()
    start = time.perf_counter()
    generate(sequence)
    return (time.perf_counter() - start) / (sequence.length - PROMPT_TOKENS) * 1e6


rounds = [(microseconds_a_token(in_cpp), microseconds_a_token(in_python)) for _ in range(1 + ROUNDS)]
cpp, python = (statistics.median(times) for times in zip(*rounds[1:], strict=True))
print(f"{model.info.device}: {cpp:.1f} us a token in C++ and {python:.1f} in Python, {python / cpp - 1:+.1%}")
