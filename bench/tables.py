#!/usr/bin/env python3
"""Keeps the manual's measured tables and the README's picture equal to the results in bench/results.

    bench/tables.py measure TABLE      measure on the first card, store the result, and redraw
    bench/tables.py import FILE...     store one table's `deltatune bench --out` files, and redraw
    bench/tables.py redraw             only rewrite the pages and the picture

A table stands in a page between the lines `<!-- table NAME -->` and `<!-- end -->`.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from table_drawing import drawn_files
from table_measuring import MEASURE, import_bench
from table_results import ROOT, store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("measure").add_argument("table", choices=MEASURE)
    commands.add_parser("import").add_argument("files", type=Path, nargs="+")
    commands.add_parser("redraw")
    args = parser.parse_args()
    try:
        if args.command == "measure":
            os.environ["PATH"] = f"{ROOT / 'build/bin'}:{os.environ['PATH']}"
            (ROOT / "build").mkdir(exist_ok=True)
            # A checkpoint may be too large for /tmp.
            with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
                store(args.table, MEASURE[args.table](Path(folder)))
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
