"""server.py MODEL [--tiny]: what HTTP and a schema cost, with Locust as the client and all replies streamed.

random_model.py writes the model. The last line has the tokens a second, as JSON. It needs the package with
its `serve` extra, and `pip install locust`. --tiny checks the script on the CPU.
"""

import gc
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import deltatune

HERE, TINY = Path(__file__).parent, "--tiny" in sys.argv
REQUESTS, PROMPT, GENERATED, ROUNDS = (3, 16, 12, 1) if TINY else (128, 8192, 1024, 3)  # As job/serve.
DEVICE = "cpu" if TINY else "0"
FIELDS = {
    "name": {"type": "string"},
    "age": {"type": "integer", "minimum": 0, "maximum": 120},
    "role": {"enum": ["author", "editor", "reader"]},
    "note": {"type": "string"},
}
RECORD = {"type": "object", "properties": FIELDS, "required": list(FIELDS), "additionalProperties": False}
SCHEMA = {"type": "array", "items": RECORD, "minItems": 500}
draw = random.Random(0)


def prompts(count: int, tokens: int) -> list[list[int]]:
    """New ones each time, so that no run gains from the prefix cache."""
    return [draw.choices(range(200_000), k=tokens) for _ in range(count)]


def in_process(scheduler: deltatune.Scheduler, batch: list[list[int]], tokens: int) -> float:
    """Seconds, with no Python between tokens."""
    began = time.perf_counter()
    for request in [scheduler.submit(prompt, tokens, ignore_end_tokens=True) for prompt in batch]:
        request.result()
    return time.perf_counter() - began


def over_http(
    url: str, folder: Path, batch: list[list[int]], tokens: int, **fields: object
) -> tuple[float, str]:
    """Seconds from the first request to the last byte, and one reply's text."""
    body = {
        "max_tokens": tokens,
        "ignore_eos": True,
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    (folder / "bodies").write_text("\n".join(json.dumps(body | fields | {"prompt": each}) for each in batch))
    locust = [
        sys.executable,
        "-m",
        "locust",
        "-f",
        str(HERE / "locustfile.py"),
        "--headless",
        "--only-summary",
    ]
    locust += [
        "--host",
        url,
        "--users",
        str(len(batch)),
        "--spawn-rate",
        "10000",
        "--run-time",
        "60",
        "--loglevel",
        "ERROR",
    ]
    files = {"BODIES": str(folder / "bodies"), "RESULTS": str(folder / "results")}
    (folder / "results").unlink(missing_ok=True)
    done = subprocess.run(locust, env=os.environ | files, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(done.stdout + done.stderr)
    results = json.loads((folder / "results").read_text())
    for result in results:
        *chunks, last = (
            json.loads(line[6:]) for line in result["stream"].split("\n") if line.startswith("data: {")
        )
        if "usage" not in last or last["usage"]["completion_tokens"] != tokens:
            sys.exit(f"a reply is short of {tokens} tokens: {last}")
    seconds = max(each["ended"] for each in results) - min(each["began"] for each in results)
    return seconds, "".join(chunk["choices"][0]["text"] for chunk in chunks)


def rates(tokens: int, seconds: float, base_name: str, base_seconds: float) -> dict[str, int]:
    return {"served": round(tokens / seconds), base_name: round(tokens / base_seconds)}


def main(checkpoint: str, folder: Path) -> None:
    model = deltatune.Model(checkpoint, DEVICE, draft="off")  # Random weights repeat themselves.
    (quote,) = model.encode('"')
    with deltatune.Scheduler(model) as scheduler:
        in_process(scheduler, prompts(REQUESTS, PROMPT // 16), GENERATED // 4)
        batch = in_process(scheduler, prompts(REQUESTS, PROMPT), GENERATED)
        alone = statistics.median(in_process(scheduler, prompts(1, 32), GENERATED) for _ in range(ROUNDS))
    del model, scheduler
    gc.collect()

    command = [
        sys.executable,
        "-m",
        "deltatune",
        "serve",
        "--draft=off",
        "--model",
        checkpoint,
        "--device",
        DEVICE,
        "--port",
        "0",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            for line in server.stderr or ():
                print(line, end="", file=sys.stderr)
                if line.startswith("listening on"):
                    break
            url = line.split()[-1]

            def one_stream(**fields: object) -> tuple[float, str]:
                return sorted(
                    over_http(url, folder, prompts(1, 32), GENERATED, **fields) for _ in range(ROUNDS)
                )[ROUNDS // 2]

            over_http(url, folder, prompts(REQUESTS, PROMPT // 16), GENERATED // 4)
            seconds, _ = over_http(url, folder, prompts(REQUESTS, PROMPT), GENERATED)
            figures = {
                "The work of `job/serve`": rates(
                    REQUESTS * (PROMPT + GENERATED), seconds, "in process", batch
                ),
                "One greedy stream": rates(GENERATED, one_stream()[0], "in process", alone),
            }

            # Qwen's sampling. The bias ends strings after a few words, which random weights would not.
            sampling = {"temperature": 0.7, "top_p": 0.8, "top_k": 20, "seed": 1, "logit_bias": {quote: 4.5}}
            free, _ = one_stream(**sampling)
            seconds, text = one_stream(
                **sampling, response_format={"type": "json_schema", "json_schema": {"schema": SCHEMA}}
            )
            figures["One sampled stream with a schema"] = rates(GENERATED, seconds, "without", free)
            print(f"it wrote {text.count('name')} records: {text[:200]!r}", file=sys.stderr)
            print(json.dumps(figures))
        finally:
            server.terminate()


with tempfile.TemporaryDirectory() as temporary:
    main(sys.argv[1], Path(temporary))
