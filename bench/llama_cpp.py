"""Time deltatune and llama.cpp's own benchmarks on one GGUF file, and print their milliseconds as JSON.

    python3 llama_cpp.py MODEL.gguf [--batches 8,64]

deltatune, llama-bench and llama-batched-bench, built for CUDA, are taken from the PATH. deltatune uses the
profile that it finds. random_gguf.py writes a model.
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


def time_single(model: Path) -> tuple[str, Times]:
    """Gives llama.cpp's commit too."""
    bench: list[str | Path] = ["llama-bench", "-m", model, "-fa", "1", "-o", "json"]
    prompts = json.loads(output_of(*bench, "-p", PROMPTS, "-n", "0", *WHOLE_PROMPTS))
    (steps,) = json.loads(output_of(*bench, "-p", "0", "-n", "128", "-d", str(CONTEXT)))
    times = {f"prefill/{row['n_prompt']}": row["n_prompt"] / row["avg_ts"] * 1e3 for row in prompts}
    return steps["build_commit"], times | {f"decode/{CONTEXT}": 1e3 / steps["avg_ts"]}


def time_batches(model: Path, batches: list[int]) -> Times:
    output = output_of(
        *("llama-batched-bench", "-m", model, "-fa", "on", "--output-format", "jsonl"),
        *("-npp", str(CONTEXT), "-ntg", str(STEPS), "-npl", ",".join(map(str, batches))),
        *("-c", str(max(batches) * (CONTEXT + 256)), *WHOLE_PROMPTS),
    )
    rows = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return {f"batch/{row['pl']}": row["t_tg"] / STEPS * 1e3 for row in rows}


def time_deltatune(model: Path, names: list[str]) -> Times:
    output = output_of(
        *("deltatune", "bench", "--model", model, "--tokens", PROMPTS, "--benchmark_format=json"),
        f"--benchmark_filter=^({'|'.join(names)})/",
    )
    result = json.loads(output)
    medians = [row for row in result["benchmarks"] if row.get("aggregate_name") == "median"]
    return {row["run_name"].rsplit("/", 1)[0]: row["real_time"] for row in medians}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("--batches", type=lambda text: [int(count) for count in text.split(",")], default=[])
    args = parser.parse_args()

    commit, theirs = time_single(args.model)
    if args.batches:
        theirs |= time_batches(args.model, args.batches)
    ours = time_deltatune(args.model, list(theirs))
    shared = [name for name in theirs if name in ours]
    figures = {
        who: {name: times[name] for name in shared}
        for who, times in (("deltatune", ours), ("llama.cpp", theirs))
    }
    print(json.dumps({"commit": commit, "figures": figures}))


if __name__ == "__main__":
    main()
