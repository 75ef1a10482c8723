"""The file that `cache=` names: results in Kernel Tuner's form, for its tools to read."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ._errors import BadInputError
from ._kernel_bridge import write_file
from ._kernel_results import TIMING_KEYS

# In each row of ours: the hash of all that it was measured on.
CONDITIONS = "deltatune_conditions"


def _plain(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else str(value)


def _parsed(content: bytes) -> Any:
    """Kernel Tuner adds a line for each row, and closes the two braces only when its run ends."""
    try:
        return json.loads(content)
    except ValueError:
        for whole_rows in (content, content.rpartition(b"\n")[0]):  # The last row may be cut off.
            with suppress(ValueError):
                return json.loads(whole_rows.rstrip().removesuffix(b",") + b"}}")
        raise


class CacheFile:
    """Earlier rows stay until they are measured again. Ours also go when their inputs, answers or code do."""

    def __init__(self, name: str, kernel: str, size: list[int], knobs: Mapping[str, list[Any]]) -> None:
        self.path = Path(name)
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
        if not self.path.is_file() or not (content := self.path.read_bytes()):
            return {}
        try:
            document = _parsed(content)
        except ValueError as error:
            raise BadInputError(f"{self.path} is not a whole cache file ({error}); name another") from None
        rows = document.get("cache") if isinstance(document, dict) else None
        if not isinstance(rows, dict) or not all(isinstance(row, dict) for row in rows.values()):
            raise BadInputError(f"{self.path} is not a cache file; name another")
        return document

    def check_card(self, card: str) -> None:
        if (earlier_card := self._earlier.get("device_name", card)) != card:
            raise BadInputError(
                f"{self.path} has results from {earlier_card}, not {card}; name another cache"
            )

    def write(self, card: str, objective: str, conditions: str, results: Iterable[dict[str, Any]]) -> None:
        """A result that was replayed gets back the account of the time that it first took."""
        earlier = self._earlier.get("cache", {}).items()
        rows = {key: row for key, row in earlier if row.get(CONDITIONS, conditions) == conditions}
        for result in results:
            key = ",".join(str(result[name]) for name in self._knobs)
            if CONDITIONS in rows.get(key, ()) and not any(result[name] for name in TIMING_KEYS):
                result |= {name: rows[key].get(name, result[name]) for name in (*TIMING_KEYS, "timestamp")}
            rows[key] = {
                name: value for name, value in result.items() if name != "time" or "__error__" not in result
            } | {CONDITIONS: conditions}
        head = {"device_name": card, **self._head, "tune_params": self._knobs, "objective": objective}
        kept = {key: value for key, value in self._earlier.items() if key != "cache"}
        write_file(
            str(self.path), json.dumps({**kept, **head, "cache": rows}, default=_plain, indent=0).encode()
        )
