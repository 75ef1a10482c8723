"""The results in bench/results, one file for each table."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
FORMAT_VERSION = 1

Series = dict[str, float]  # By row, such as "prefill/128".
Figures = dict[str, Series]  # By who was measured.


@dataclass
class Result:
    card: str
    driver: str
    commit: str
    figures: Figures
    peers: str = ""  # Their versions.


def path_of(table: str) -> Path:
    return BENCH / "results" / f"{table.replace(':', '-')}.json"


def load(table: str) -> Result | None:
    if not path_of(table).exists():
        return None
    fields = json.loads(path_of(table).read_text())
    if fields.pop("format_version") != FORMAT_VERSION:
        raise SystemExit(f"{path_of(table)} is not of format version {FORMAT_VERSION}")
    return Result(**fields)


def store(table: str, result: Result) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **asdict(result)}, indent=2, ensure_ascii=False)
    path_of(table).write_text(text + "\n")
