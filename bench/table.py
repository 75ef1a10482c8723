"""Put the results of `deltatune bench` beside the peers', as a Markdown table of median milliseconds.

python3 table.py result.json peers.jsonl
"""

import argparse
import json
from pathlib import Path

Times = dict[int, float]

# Our benchmark, then the peer's title, name and key.
PAIRS = [
    ("prefill", "`stack`", "stack", "ms"),
    ("prefill", "`floor`", "floor", "ms"),
    ("deltanet", "FLA's layer", "stack", "deltanet_layer_ms"),
    ("slow_deltanet", "FLA's layer", "stack", "deltanet_layer_ms"),
    ("attention", "cuDNN's or FlashAttention's layer", "floor", "attention_layer_ms"),
]


def our_times(result: Path) -> dict[str, Times]:
    times: dict[str, Times] = {}
    for row in json.loads(result.read_text())["benchmarks"]:
        name, size = row["run_name"].split("/")[:2]
        if row.get("aggregate_name") == "median" and size.isdigit():
            times.setdefault(name, {})[int(size)] = row["real_time"]
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("result", type=Path)
    parser.add_argument("peers", type=Path)
    args = parser.parse_args()
    ours = our_times(args.result)
    peers = [json.loads(line) for line in args.peers.read_text().splitlines() if line.startswith("{")]
    lengths = sorted(set(ours["prefill"]) & {row["tokens"] for row in peers})

    def show(title: str, values: Times, style: str = "{:.3g}") -> None:
        print(
            f"| {title} |", " | ".join(style.format(values[n]) if n in values else "" for n in lengths), "|"
        )

    show(f"{peers[0]['gpu']}, tokens", {n: n for n in lengths}, "{}")
    print("|---|" + "--:|" * len(lengths))
    shown = set()
    for name, title, peer, key in PAIRS:
        theirs = {row["tokens"]: row[key] for row in peers if row["peer"] == peer}
        if name not in ours or not theirs:
            continue
        if name not in shown:
            show(f"**`{name}`**", ours[name])
        if title not in shown:
            show(title, theirs)
        shown |= {name, title}
        show(
            f"{title} / `{name}`",
            {n: theirs[n] / ms for n, ms in ours[name].items() if n in theirs},
            "{:.2f}x",
        )


if __name__ == "__main__":
    main()
