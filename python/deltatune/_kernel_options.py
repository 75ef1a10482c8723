"""Checks of the arguments that the functions for users' kernels share."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any

from . import _arguments as checked
from ._arguments import StrPath
from ._errors import BadInputError

CUDA_LANGUAGES = ("cuda", "cupy", "nvcuda", "pycuda")


def path_or_empty(name: str, path: StrPath | None) -> str:
    return "" if path is None else os.fsdecode(checked.path(name, path))


def card_index(device: int | str) -> int:
    if (index := checked.device(device)) == checked.CPU:
        raise BadInputError("a CUDA kernel cannot run on the CPU; give a card's index")
    return index


def objective_fields(objective: str | None) -> dict[str, str]:
    """Any name but "time" and "energy" is a metric's."""
    if not isinstance(objective, str | None):
        raise checked.wrong_type("objective", objective, "a name")
    if objective in ("time", "energy"):
        return {"objective": objective, "metric": ""}
    return {"objective": "time", "metric": objective or ""}


def refuse_lacking(function: str, lacking: Mapping[str, Any]) -> None:
    if lacking:
        raise TypeError(f"deltatune.{function} has no argument {', '.join(map(repr, lacking))}")


def check_language(lang: str | None) -> None:
    if lang is not None and str(lang).lower() not in CUDA_LANGUAGES:
        raise BadInputError(f"lang is {lang!r}, and deltatune tunes only CUDA")


@contextmanager
def logger_for(kernel: str, level: int | None) -> Iterator[logging.Logger]:
    """With a level, it adds to a file that is named after the kernel and the time. Without, it is silent."""
    logger = logging.Logger("deltatune", level or logging.CRITICAL)
    if not level:
        yield logger
        return
    name = re.sub(r"\W", "_", kernel) + datetime.now().strftime("%Y%m%d-%H%M%S.log")
    with closing(logging.FileHandler(name, encoding="utf-8")) as handler:
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
        logger.addHandler(handler)
        yield logger
