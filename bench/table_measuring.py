"""Measures a table, or reads it from what `deltatune bench` wrote."""

import json
import re
import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

from table_results import BENCH, Figures, Result, Series

# The rows of `deltatune bench` that each model's table has.
MODELS = {
    "0.8B": "^(prefill|default|decode|batch|deltanet|slow_deltanet|attention|job/(embed|rerank|agent|serve))",
    "27B:Q4_K_M": "^(prefill|mtp_prefill/(128|2048)|decode|batch|draft)",
    "35B-A3B:Q4_K_M": "^(prefill|decode|batch)",
}
LENGTHS = "128,520,2048,8192,32768"
GAINS_MODELS = ("0.8B", "4B", "27B:Q4_K_M", "35B-A3B:Q4_K_M")

# The models that are written to disk: each one's script, with the arguments before its path.
RANDOM_MODELS = {
    "checkpoint": ("checkpoint.py",),
    "served": ("random_model.py",),
    "27b.gguf": ("random_gguf.py", "27B", "Q4_K_M"),
}

# The lines of the table "cases": a model with its options, and its rows. These are not tuned first.
CASES = {
    **{f"27B:{mix}": "decode/1024 batch/8 prefill/128" for mix in ("Q3_K_M", "Q2_K", "IQ3_XXS")},
    "27B:Q4_K_M --set kv_bits=8": "decode/131072",
    "27B:Q4_K_M --set activation_bits=8": "prefill/2048",
    "27B:Q4_K_M --arch sm_86 --set activation_bits=8": "prefill/2048",
    "27B:FP8": "decode/1024 prefill/2048 prefill/8192",
    "35B-A3B:FP8": "prefill/8192",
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


def random_model(name: str, folder: Path) -> Path:
    """Writes it unless the folder has it. A killed script leaves nothing under that name."""
    if not (folder / name).exists():
        partial_model = folder / f"partial-{name}"
        script(*RANDOM_MODELS[name], partial_model)
        partial_model.rename(folder / name)
    return folder / name


def tune(model: str | Path) -> str:
    """Into the user's profile, so that only what it lacks is measured. Gives the report."""
    return output_of("deltatune", "tune", "--model", model)


def tune_and_bench(model: str | Path, rows: str, folder: Path) -> Path:
    result = folder / "result.json"
    tune(model)
    output_of(
        *("deltatune", "bench", "--model", model, "--tokens", LENGTHS),
        *("--out", result, f"--benchmark_filter={rows}"),
    )
    return result


def this_commit() -> str:
    """The program's, which may be older than the sources: it prints `deltatune VERSION (COMMIT)`."""
    return output_of("deltatune", "--version").split()[-1].strip("()")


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
    checkpoint = random_model("checkpoint", folder)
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
    model = random_model("27b.gguf", folder)
    tune(model)
    report = json.loads(script("llama_cpp.py", model, "--batches", "8"))
    return on_this_card(report["figures"], f"llama.cpp {report['commit']}")


def measure_accuracy(folder: Path) -> Result:
    figures = figures_from("accuracy.py", random_model("checkpoint", folder))
    return on_this_card(figures, versions_of("transformers"))


def measure_http(folder: Path) -> Result:
    model = random_model("served", folder)
    tune(model)
    return on_this_card(figures_from("server.py", model), "")


def gains_in(report: str) -> Series:
    """The share of the time that a tune saves on one sequence from an empty state, by its tokens."""
    passes = re.findall(r"^ *(\d+) +0 +1 +([\d.]+) +([\d.]+) +[\d.]+x ", report, re.MULTILINE)
    if not passes:
        raise SystemExit(f"{report}this tune has not timed the whole model")
    return {tokens: round(1 - float(tuned) / float(default), 4) for tokens, default, tuned in passes}


def measure_gains(_: Path) -> Result:
    return on_this_card({model: gains_in(tune(model)) for model in GAINS_MODELS}, "")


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
    "http": measure_http,
    "gains": measure_gains,
    "fp8": lambda _: on_this_card(figures_from("fp8_gemm.py"), versions_of("torch")),
    "fits": measure_fits,
    "tuners": lambda _: on_this_card(figures_from("tuners.py"), versions_of("kernel_tuner")),
    "launch": lambda _: on_this_card(figures_from("launch.py"), versions_of("torch")),
}
