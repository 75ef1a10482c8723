"""The `deltatune` program. Tuning runs there, as it forks, which a process that uses CUDA must not."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn

from . import _arguments as arguments
from ._arguments import StrPath
from ._errors import BadInputError, error_of
from ._hub import fetch
from ._native import FOLDER

PROGRAM = FOLDER / "deltatune"

Progress = Callable[[str], object]


def main() -> NoReturn:
    """Becomes the program, which then finds NVIDIA's wheels as the library does. Only `serve` runs here."""
    if sys.argv[1:2] == ["serve"]:
        from ._server.command import main as serve

        sys.exit(serve(sys.argv[2:]))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(PROGRAM, [str(PROGRAM), *sys.argv[1:]])


def show_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def run(command: Iterable[str], progress: Progress | None) -> str:
    """Gives the program's standard output, and raises its error. All else that it says is progress."""
    failure: list[str] = []
    with (
        tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as results,
        subprocess.Popen(
            [PROGRAM, *command], stdout=results, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
        ) as process,
    ):
        try:
            for line in process.stderr or ():
                if failure or line.startswith("error: "):
                    failure.append(line)
                elif progress is not None:
                    progress(line.rstrip("\n"))
        except BaseException:
            process.terminate()
            raise
        if (status := process.wait()) != 0:
            message = "".join(failure).removeprefix("error: ").rstrip()
            raise error_of(status, message or f"{PROGRAM} ended with status {status}")
        results.seek(0)
        return results.read()


def tune(
    model: StrPath | None = "0.8B",
    device: int | str | None = 0,
    *,
    tokens: int | Iterable[int] | None = None,
    budget: float | None = None,
    out: StrPath | None = None,
    arch: int | None = None,
    settings: Mapping[str, int | str] | Iterable[str] | None = (),
    progress: Progress | None = show_progress,
) -> str:
    """Finds the fastest kernels for a card, and keeps them in the profile that models loaded afterwards use.

    Gives the report of what was chosen. If it is stopped, the next call resumes.

    Args:
        model: As for `Model`. Only its dimensions matter, so a size such as "4B" needs no download.
        device: A card's index, or "all".
        tokens: Tune only what prompts of these lengths use.
        budget: Stop after this many seconds.
        out: Keep the profile in this file instead of in your data folder.
        arch: Tune an older generation's kernels on this card.
        settings: `{"activation_bits": 8}` lets int8 and FP8 activations compete, and 16 does not.
            `{"kv_bits": 8}` tunes for the 8-bit cache.
        progress: Gets each line of progress. Without it they go to standard error, and with None nowhere.
    """
    card = device if device == "all" else arguments.device(device)
    if card == arguments.CPU:
        raise BadInputError("the CPU has nothing to tune; give a card's index, or 'all'")
    command = ["tune", f"--device={card}", *(f"--set={each}" for each in arguments.settings(settings))]
    if tokens is not None:
        lengths = tokens if isinstance(tokens, Iterable) else [tokens]
        command += ["--tokens", ",".join(str(arguments.integer("each of tokens", n, 1)) for n in lengths)]
    if budget is not None:
        command.append(f"--budget={arguments.real('budget', budget)}")
    if out is not None:
        command += ["--out", os.fsdecode(arguments.path("out", out))]
    if arch is not None:
        command.append(f"--arch={arguments.integer('arch', arch)}")
    return run([*command, "--model", os.fspath(fetch(arguments.or_default(model, "0.8B")))], progress)
