"""Time deltatune and llama.cpp's own benchmarks on one GGUF file, and print a Markdown table of milliseconds.

    python3 llama_cpp.py FOLDER MODEL.gguf [--batches 8,64]

FOLDER holds llama-bench and llama-batched-bench, built for CUDA. deltatune is taken from the PATH, and uses
the profile that it finds. random_gguf.py writes a model.
"""

import argparse
import json
import subprocess
from pathlib import Path

Times = dict[str, float]

PROMPTS = "128,2048"
CONTEXT = 1024
STEPS = 64
WHOLE_PROMPTS = ["-b", "8192", "-ub", "2048"]


def output_of(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        raise SystemExit(f"{result.stderr}{command[0]} failed with exit code {result.returncode}")
    return result.stdout


def time_single(folder: Path, model: Path) -> Times:
    bench: list[str | Path] = [folder / "llama-bench", "-m", model, "-fa", "1", "-o", "json"]
    prompts = json.loads(output_of(*bench, "-p", PROMPTS, "-n", "0", *WHOLE_PROMPTS))
    (steps,) = json.loads(output_of(*bench, "-p", "0", "-n", "128", "-d", str(CONTEXT)))
    times = {f"prefill/{row['n_prompt']}": row["n_prompt"] / row["avg_ts"] * 1e3 for row in prompts}
    return times | {f"decode/{CONTEXT}": 1e3 / steps["avg_ts"]}


def time_batches(folder: Path, model: Path, batches: list[int]) -> Times:
    output = output_of(
        *(folder / "llama-batched-bench", "-m", model, "-fa", "on", "--output-format", "jsonl"),
        *("-npp", str(CONTEXT), "-ntg", str(STEPS), "-npl", ",".join(map(str, batches))),
        *("-c", str(max(batches) * (CONTEXT + 256)), *WHOLE_PROMPTS),
    )
    rows = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return {f"batch/{row['pl']}": row["t_tg"] / STEPS * 1e3 for row in rows}


def time_deltatune(model: Path, names: list[str]) -> tuple[str, Times]:
    """Gives the card's name too."""
    output = output_of(
        *("deltatune", "bench", "--model", model, "--tokens", PROMPTS, "--benchmark_format=json"),
        f"--benchmark_filter=^({'|'.join(names)})/",
    )
    result = json.loads(output)
    medians = [row for row in result["benchmarks"] if row.get("aggregate_name") == "median"]
    return result["context"]["gpu"], {row["run_name"].rsplit("/", 1)[0]: row["real_time"] for row in medians}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--batches", type=lambda text: [int(count) for count in text.split(",")], default=[])
    args = parser.parse_args()

    theirs = time_single(args.folder.resolve(), args.model)
    if args.batches:
        theirs |= time_batches(args.folder.resolve(), args.model, args.batches)
    card, ours = time_deltatune(args.model, list(theirs))
    print(f"| {args.model.name} on {card} | deltatune | llama.cpp | Speed-up |\n|---|--:|--:|--:|")
    for name in filter(ours.__contains__, theirs):
        print(f"| `{name}` | {ours[name]:.3g} | {theirs[name]:.3g} | {theirs[name] / ours[name]:.2f}x |")


if __name__ == "__main__":
    main()
