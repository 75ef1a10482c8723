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
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
PAGES = ("README.md", "docs/memory.md", "docs/performance.md")
PICTURE = "docs/speed.svg"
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


# Measuring

# The rows of `deltatune bench` that each model's table has.
MODELS = {
    "0.8B": "^(prefill|default|decode|batch|deltanet|slow_deltanet|attention|job/(embed|rerank|agent|serve))",
    "27B:Q4_K_M": "^(prefill|mtp_prefill/(128|2048)|decode|batch|draft)",
    "35B-A3B:Q4_K_M": "^(prefill|decode|batch)",
}
LENGTHS = "128,520,2048,8192,32768"

# The lines of the table "cases": a model with its options, and its rows. These are not tuned first.
CASES = {
    **{f"27B:{mix}": "decode/1024 batch/8 prefill/128" for mix in ("Q3_K_M", "Q2_K", "IQ3_XXS")},
    "27B:Q4_K_M --set kv_bits=8": "decode/131072",
    "27B:Q4_K_M --set activation_bits=8": "prefill/2048",
    "27B:Q4_K_M --arch sm_86 --set activation_bits=8": "prefill/2048",
    "27B:FP8": "decode/1024 prefill/2048 prefill/8192",
    "35B-A3B:Q4_K_M --max-memory 11264": "decode/1024 prefill/2048",
}
MILLISECONDS = {"ns": 1e-6, "us": 1e-3, "ms": 1, "s": 1e3}


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def script(name: str, *arguments: str | Path) -> str:
    return output_of(sys.executable, BENCH / name, *arguments)


def case_of(context: dict[str, str]) -> str:
    """The model, and the options that it was measured with."""
    words = [context["model"], *(["--arch", context["emulated"]] if "emulated" in context else [])]
    for setting in context.get("settings", "").split():
        name, value = setting.split("=")
        words += ["--max-memory", value] if name == "max_memory_mib" else ["--set", setting]
    return " ".join(words)


def read_bench(file: Path) -> tuple[str, Result]:
    """Gives the model with its options, and the median milliseconds of each row."""
    report = json.loads(file.read_text())
    context = report["context"]
    runs: dict[str, list[float]] = {}
    for row in report["benchmarks"]:
        if row.get("error_occurred"):
            raise SystemExit(f"{file}: {row['name']} failed")
        # A file may hold only aggregates. Adding the runs' median to them leaves it their median.
        if row.get("aggregate_name", "median") == "median" and not row.get("skipped"):
            name = "/".join(row["run_name"].split("/")[:2])
            runs.setdefault(name, []).append(row["real_time"] * MILLISECONDS[row["time_unit"]])
    times = {name: float(f"{statistics.median(each):.5g}") for name, each in runs.items()}
    return case_of(context), Result(
        context["gpu"], context["driver"], context["commit"], {"deltatune": times}
    )


def import_bench(files: list[Path]) -> tuple[str, Result]:
    """Gives the files' table, and its result."""
    cases, results = zip(*map(read_bench, files), strict=True)
    if len({(each.card, each.driver, each.commit) for each in results}) > 1:
        raise SystemExit("the files differ in their card, driver or commit")
    if unknown := [case for case in cases if case not in MODELS | CASES]:
        raise SystemExit(f"{unknown[0]} has no table; these do: {', '.join(MODELS | CASES)}")
    tables = {case if case in MODELS else "cases" for case in cases}
    if len(tables) > 1:
        raise SystemExit(f"the files belong to different tables: {', '.join(sorted(tables))}")

    figures: Figures = {}
    for case, result in zip(cases, results, strict=True):
        times = result.figures["deltatune"]
        if case in MODELS:
            who, rows = "deltatune", [row for row in times if re.match(MODELS[case], row)]
        else:
            who, rows = case, [row for row in CASES[case].split() if row in times]
        figures.setdefault(who, {}).update({row: times[row] for row in rows})
    table = tables.pop()
    if not any(figures.values()):
        raise SystemExit(f"the files have no row of the table {table}")
    return table, replace(results[0], figures=figures)


def tune_and_bench(model: str | Path, rows: str, folder: Path) -> Path:
    profile, result = folder / "profile.json", folder / "result.json"
    output_of("deltatune", "tune", "--model", model, "--out", profile)
    output_of(
        *("deltatune", "bench", "--model", model, "--tokens", LENGTHS, "--profile", profile),
        *("--out", result, f"--benchmark_filter={rows}"),
    )
    return result


def this_commit() -> str:
    return output_of("git", "-C", ROOT, "rev-parse", "--short", "HEAD").strip()


def on_this_card(figures: Figures, peers: str) -> Result:
    card = json.loads(output_of("deltatune", "devices", "--json"))[0]
    return Result(card["name"], card["driver"], this_commit(), figures, peers)


def versions_of(*packages: str) -> str:
    return ", ".join(f"{package} {version(package)}" for package in packages)


def measure_model(model: str, folder: Path) -> Result:
    return import_bench([tune_and_bench(model, MODELS[model], folder)])[1]


def measure_cases(folder: Path) -> Result:
    files = [folder / f"{index}.json" for index in range(len(CASES))]
    for file, (case, rows) in zip(files, CASES.items(), strict=True):
        lengths = ",".join(row.split("/")[1] for row in rows.split())
        output_of(
            *("deltatune", "bench", "--model", *case.split(), "--tokens", lengths),
            *("--out", file, f"--benchmark_filter=^({'|'.join(rows.split())})/"),
        )
    return import_bench(files)[1]


def measure_stack(folder: Path) -> Result:
    checkpoint = folder / "checkpoint"
    script("checkpoint.py", checkpoint)
    result = read_bench(tune_and_bench(checkpoint, "^(prefill|deltanet|slow_deltanet|attention)", folder))[1]
    lines = script("peers.py", checkpoint, "--peers", "floor,stack", "--tokens", LENGTHS).splitlines()
    rows = [json.loads(line) for line in lines if line.startswith("{")]

    def series(peer: str, key: str, *names: str) -> Series:
        return {f"{name}/{row['tokens']}": row[key] for name in names for row in rows if row["peer"] == peer}

    result.figures |= {
        "stack": series("stack", "ms", "prefill"),
        "floor": series("floor", "ms", "prefill"),
        "FLA": series("stack", "deltanet_layer_ms", "deltanet", "slow_deltanet"),
        "cuDNN": series("floor", "attention_layer_ms", "attention"),
    }
    result.peers = versions_of("torch", "transformers", "fla-core")
    return result


def figures_from(name: str, *arguments: str | Path) -> Figures:
    """The scripts print their figures as JSON, on their last line."""
    return json.loads(script(name, *arguments).splitlines()[-1])


def measure_llama_cpp(folder: Path) -> Result:
    model = folder / "27b.gguf"
    script("random_gguf.py", "27B", "Q4_K_M", model)
    output_of("deltatune", "tune", "--model", model)
    report = json.loads(script("llama_cpp.py", model, "--batches", "8"))
    return on_this_card(report["figures"], f"llama.cpp {report['commit']}")


def measure_accuracy(folder: Path) -> Result:
    script("checkpoint.py", folder / "checkpoint")
    return on_this_card(figures_from("accuracy.py", folder / "checkpoint"), versions_of("transformers"))


FITS_MODELS = (
    *("0.8B", "4B:Q4_K_M", "4B:Q8_0", "4B", "9B:Q4_K_M", "9B:Q8_0", "9B"),
    *("27B:Q2_K", "27B:IQ3_XXS", "27B:Q3_K_M", "27B:Q4_K_M"),
)
FITS_CARDS = (8, 12, 16, 24)  # GiB, of which the CUDA context and a desktop get one.


def plan_fits(model: str) -> Series:
    series = {}
    for card in FITS_CARDS:
        plan = ("deltatune", "plan", "--model", model, "--max-memory", str((card - 1) * 1024), "--json")
        for cache, figures in json.loads(output_of(*plan)).items():
            series["weights"] = figures["weights"] + figures["host_weights"]
            series[f"{cache}/{card}"] = figures["longest_context"]
    return series


def measure_fits(_: Path) -> Result:
    """It needs no card."""
    return Result("", "", this_commit(), {model: plan_fits(model) for model in FITS_MODELS})


MEASURE: dict[str, Callable[[Path], Result]] = {
    **{model: partial(measure_model, model) for model in MODELS},
    "cases": measure_cases,
    "stack": measure_stack,
    "llama.cpp": measure_llama_cpp,
    "accuracy": measure_accuracy,
    "fits": measure_fits,
    "tuners": lambda _: on_this_card(figures_from("tuners.py"), versions_of("kernel_tuner")),
    "launch": lambda _: on_this_card(figures_from("launch.py"), versions_of("torch")),
}

# Drawing


def number(value: float) -> str:
    """Three significant digits, and no exponent."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 99.95 else f"{value:#.3g}"


def markdown(corner: str, lines: dict[str, dict[str, str]]) -> str:
    columns = list(dict.fromkeys(column for cells in lines.values() for column in cells))

    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    body = (line([title, *(cells.get(column, "") for column in columns)]) for title, cells in lines.items())
    return line([corner, *columns]) + "|---|" + "--:|" * len(columns) + "\n" + "".join(body)


def by_length(series: Series, kind: str, show: Callable[[float], str] = number) -> dict[str, str]:
    return {name.split("/")[1]: show(value) for name, value in series.items() if name.startswith(f"{kind}/")}


def speed_ups(figures: Figures, peer: str) -> Series:
    ours = figures["deltatune"]
    return {name: ms / ours[name] for name, ms in figures[peer].items() if name in ours}


def times(ratio: float) -> str:
    return f"{ratio:.2f}x"


def draw_model(figures: Figures) -> str:
    ours = figures["deltatune"]
    kinds = ("prefill", "mtp_prefill", "default", "deltanet", "slow_deltanet", "attention")
    prompts = {f"`{kind}`": cells for kind in kinds if (cells := by_length(ours, kind))}
    others = {f"`{name}`": {"ms": number(ms)} for name, ms in ours.items() if name.split("/")[0] not in kinds}
    tables = (("ms, by tokens", prompts), ("Row", others))
    return "\n".join(markdown(corner, lines) for corner, lines in tables if lines)


def draw_stack(figures: Figures) -> str:
    lines = {}
    for kind, peer in {"prefill": "stack", "deltanet": "FLA", "attention": "cuDNN"}.items():
        lines[f"**`{kind}`**"] = by_length(figures["deltatune"], kind)
        lines[peer] = by_length(figures[peer], kind)
        lines[f"Speed-up over {peer}"] = by_length(speed_ups(figures, peer), kind, times)
        if kind == "prefill":
            lines["floor"] = by_length(figures["floor"], kind)
        if kind == "deltanet":
            lines["**`slow_deltanet`**"] = by_length(figures["deltatune"], "slow_deltanet")
    return markdown("ms, by tokens", lines)


def draw_plain(corner: str, figures: Figures, show: Callable[[float], str] = str) -> str:
    lines = {who: {name: show(value) for name, value in series.items()} for who, series in figures.items()}
    return markdown(corner, lines)


def draw_cases(figures: Figures) -> str:
    return draw_plain("ms", {f"`{case}`": figures[case] for case in CASES if case in figures}, number)


def draw_llama_cpp(figures: Figures) -> str:
    ratios = map(times, speed_ups(figures, "llama.cpp").values())
    return draw_plain("ms", figures, number) + f"| Speed-up | {' | '.join(ratios)} |\n"


def draw_fits(figures: Figures) -> str:
    def context(tokens: float) -> str:
        return "All" if tokens == 262144 else "No" if tokens < 1000 else f"{tokens // 1000:.0f}k"

    def cells(series: Series) -> dict[str, str]:
        pairs = {card: [context(series[f"kv{bits}/{card}"]) for bits in (16, 8)] for card in FITS_CARDS}
        contexts = {f"{card} GB": " / ".join(dict.fromkeys(pair)) for card, pair in pairs.items()}
        return {"Weights, GiB": number(series["weights"] / 2**30), **contexts}

    return markdown("Model", {f"`{model}`": cells(series) for model, series in figures.items()})


DRAW: dict[str, Callable[[Figures], str]] = {
    **dict.fromkeys(MODELS, draw_model),
    "cases": draw_cases,
    "stack": draw_stack,
    "llama.cpp": draw_llama_cpp,
    "accuracy": partial(draw_plain, "Error, by tokens"),
    "fits": draw_fits,
    "tuners": partial(draw_plain, "Kernel and tuner"),
    "launch": partial(draw_plain, "Launch"),
}
HEADLINE_ROWS = ("prefill/128", "prefill/2048", "decode/1024", "batch/64", "job/agent")


def draw_headline() -> str:
    results = {model: result for model in MODELS if (result := load(model))}
    lines = {
        f"`{model}`, {result.card}": {
            f"`{name}`": number(ms) for name in HEADLINE_ROWS if (ms := result.figures["deltatune"].get(name))
        }
        for model, result in results.items()
    }
    return markdown("ms", lines)


def draw_table(table: str) -> str:
    if table == "headline":
        return draw_headline()
    result = load(table)
    if result is None:
        return f"No result is stored; `bench/tables.py measure {table}` makes one.\n"
    if not result.card:
        return DRAW[table](result.figures)
    beside = f"; beside {result.peers}" if result.peers else ""
    source = f"{result.card}, driver {result.driver}, commit {result.commit}{beside}."
    return f"{DRAW[table](result.figures)}\n{source}\n"


def draw_picture() -> str:
    """A bar for each speed-up over a peer, with a line where they would be level."""
    titles = {
        "stack": "0.8B in BF16, over cuBLAS + FLA + cuDNN",
        "llama.cpp": "27B in Q4_K_M, over llama.cpp",
    }
    results = {peer: result for peer in titles if (result := load(peer))}
    ratios = {peer: speed_ups(result.figures, peer) for peer, result in results.items()}
    width, left, pitch = 720, 130, 22
    scale = (width - left - 70) / max(ratio for each in ratios.values() for ratio in each.values())
    shapes, y = [], 0
    for peer, result in results.items():
        y += 32
        title = f"Speed-up of {titles[peer]} ({result.card}, commit {result.commit})"
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{title}</text>')
        top = y + 6
        for name, ratio in ratios[peer].items():
            y += pitch
            shapes += [
                f'<text x="{left - 8}" y="{y}" text-anchor="end">{name}</text>',
                f'<rect x="{left}" y="{y - 13}" width="{ratio * scale:.0f}" height="16" fill="#3b7dd8"/>',
                f'<text x="{left + ratio * scale + 6:.0f}" y="{y}">{times(ratio)}</text>',
            ]
        shapes.append(f'<path d="M{left + scale:.0f} {top}V{y + 6}" stroke="#222" stroke-dasharray="3"/>')
    size = f'width="{width}" height="{y + 20}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def drawn_files() -> dict[Path, str]:
    """What the stored results make of each page, and of the picture."""
    marked = re.compile(r"(<!-- table (\S+) -->\n).*?(?=<!-- end -->)", re.DOTALL)
    pages = {
        ROOT / page: marked.sub(lambda at: f"{at[1]}{draw_table(at[2])}\n", (ROOT / page).read_text())
        for page in PAGES
    }
    return pages | {ROOT / PICTURE: draw_picture()}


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
