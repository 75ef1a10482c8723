"""The file that `cache=` names: results in Kernel Tuner's form, for its tools to read."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._arguments import StrPath
from ._errors import BadInputError


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else str(value)


class CacheFile:
    """What an earlier run of either tuner left in the file stays, unless it is measured again."""

    def __init__(self, name: StrPath, kernel: str, size: list[int], knobs: Mapping[str, list[Any]]) -> None:
        self.path = Path(os.fspath(name).removesuffix(".json") + ".json")
        self._head = {"kernel_name": kernel, "problem_size": size, "tune_params_keys": list(knobs)}
        self._knobs = knobs
        self._earlier = self._read()
        for key, value in self._head.items():
            stored = self._earlier.get(key, value)
            # Kernel Tuner keeps a size as it was given, which may be a formula.
            if key == "problem_size" and isinstance(stored, int):
                stored = [stored]
            if stored != value and not (
                key == "problem_size" and not all(isinstance(n, int) for n in stored)
            ):
                raise BadInputError(
                    f"{self.path} has results for {key} {stored}, not {value}; name another cache"
                )

    def _read(self) -> dict[str, Any]:
        if not self.path.exists() or not (content := self.path.read_bytes()):
            return {}
        try:
            document = json.loads(content)
        except ValueError as error:
            raise BadInputError(f"{self.path} is not a whole cache file ({error}); name another") from None
        if not isinstance(document, dict) or not isinstance(document.get("cache"), dict):
            raise BadInputError(f"{self.path} is not a cache file; name another")
        return document

    def write(self, card: str, results: Iterable[Mapping[str, Any]]) -> None:
        if (earlier_card := self._earlier.get("device_name", card)) != card:
            raise BadInputError(
                f"{self.path} has results from {earlier_card}, not {card}; name another cache"
            )
        rows = self._earlier.get("cache", {})
        for result in results:
            key = ",".join(str(result[name]) for name in self._knobs)
            rows[key] = {
                name: value for name, value in result.items() if name != "time" or "__error__" not in result
            }
        head = {"device_name": card, **self._head, "tune_params": self._knobs, "objective": "time"}
        kept = {key: value for key, value in self._earlier.items() if key != "cache"}
        text = json.dumps({**kept, **head, "cache": rows}, default=_plain, indent=0)
        target = self.path.resolve()
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            draft = Path(folder, target.name)
            draft.write_text(text)
            draft.replace(target)
