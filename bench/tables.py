#!/usr/bin/env python3
"""Keeps the manual's measured tables and the README's picture equal to the results in bench/results.

    bench/tables.py measure TABLE      measure on the first card, store the result, and redraw
    bench/tables.py prepare FOLDER     write the random models for `measure --models FOLDER`; needs no card
    bench/tables.py import FILE...     store one table's `deltatune bench --out` files, and redraw
    bench/tables.py redraw             only rewrite the pages and the picture

`measure` tunes into your own profile, so a model is tuned only once.
A table stands in a page between the lines `<!-- table NAME -->` and `<!-- end -->`.
"""

import argparse
import json
import os
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path

from table_drawing import drawn_files
from table_measuring import MEASURE, RANDOM_MODELS, import_bench, random_model
from table_results import ROOT, store


def measure(table: str, models: Path | None) -> None:
    os.environ["PATH"] = f"{ROOT / 'build/bin'}:{os.environ['PATH']}"
    folder = models or ROOT / "build"  # A checkpoint may be too large for /tmp.
    folder.mkdir(parents=True, exist_ok=True)
    with nullcontext(folder) if models else tempfile.TemporaryDirectory(dir=folder) as place:
        store(table, MEASURE[table](Path(place)))


def prepare(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in RANDOM_MODELS:
        random_model(name, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    measuring = commands.add_parser("measure")
    measuring.add_argument("table", choices=MEASURE)
    measuring.add_argument("--models", type=Path, metavar="FOLDER", help="keep the random models here")
    commands.add_parser("prepare").add_argument("folder", type=Path)
    commands.add_parser("import").add_argument("files", type=Path, nargs="+")
    commands.add_parser("redraw")
    args = parser.parse_args()
    try:
        if args.command == "measure":
            measure(args.table, args.models)
        elif args.command == "prepare":
            prepare(args.folder)
        elif args.command == "import":
            store(*import_bench(args.files))
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(str(error)) from error
    except (KeyError, json.JSONDecodeError) as error:
        raise SystemExit(f"not a benchmark's result: {error!r}") from error
    for path, text in drawn_files().items():
        path.write_text(text)


if __name__ == "__main__":
    main()
