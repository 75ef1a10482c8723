"""The server behind a router, under Codex, and under a long load. `ci/server` runs these."""

import json
import os
import random
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import openai
import psutil
from codex_cli_bin import bundled_codex_path
from serving import FUNCTION, HELLO, eventually, favouring, serving
from support import run

SOAK_SECONDS = int(os.environ.get("DELTATUNE_SOAK_SECONDS", "600"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_replicas_behind_the_router(tmp_path):
    port, history = free_port(), [{"role": "system", "content": "Be brief. " * 20}]
    client = openai.OpenAI(
        base_url=f"http://127.0.0.1:{port}/v1", api_key="none", default_headers={"X-Session-ID": "one"}
    )

    def turn():
        history.append({"role": "user", "content": "Go on"})
        reply = client.chat.completions.create(
            model="any", messages=history, max_tokens=4, reasoning_effort="low"
        )
        history.append(reply.choices[0].message.model_dump(exclude_none=True))
        return reply.usage.prompt_tokens_details.cached_tokens

    def is_up():
        with suppress(openai.APIError):
            return client.with_options(max_retries=0).models.list()

    with serving() as first, serving() as second, client, (tmp_path / "router.log").open("w") as log:
        command = [
            Path(sys.executable).with_name("vllm-router"),
            *("--host", "127.0.0.1", "--port", str(port), "--policy", "consistent_hash"),
            *("--prometheus-host", "127.0.0.1", "--prometheus-port", str(free_port())),
            *("--worker-urls", first.url, second.url),
        ]
        with subprocess.Popen(command, stdout=log, stderr=log) as router:
            try:
                eventually(is_up)
                assert [turn() > 0 for _ in range(4)] == [False, True, True, True]
                (used,) = (each for each in (first, second) if each.metric("deltatune_prompt_tokens_total"))
                used.process.kill()
                assert [turn() > 0 for _ in range(3)] == [False, True, True]
            finally:
                router.kill()


def test_codex_finds_its_first_turn_cached(tmp_path):
    # Codex sets no limit, and the random model would never end its reply.
    bias = favouring({"<|im_end|>": 100})
    prelude = f"""
from deltatune._server import query
query._logit_bias = lambda given: {bias}"""
    with serving(prelude=prelude) as server:
        # The CPU would take many minutes over its usual instructions and tools.
        (tmp_path / "instructions.md").write_text("Be brief.")
        (tmp_path / "config.toml").write_text(f"""
model = "tiny"
model_provider = "deltatune"
check_for_update_on_startup = false
analytics.enabled = false
model_instructions_file = "{tmp_path}/instructions.md"
include_permissions_instructions = false
skills = {{ include_instructions = false }}
features = {{ plugins = false, apps = false, multi_agent = false, goals = false }}
[model_providers.deltatune]
name = "deltatune"
base_url = "{server.url}/v1"
wire_api = "responses"
stream_max_retries = 0
""")

        def turn(*words):
            command = (bundled_codex_path(), "exec", "--json", "--skip-git-repo-check", *words)
            result = run(*command, env={"CODEX_HOME": str(tmp_path)}, cwd=tmp_path, stdin=subprocess.DEVNULL)
            last = json.loads(result.stdout.splitlines()[-1])
            print(last)
            assert last["type"] == "turn.completed"
            return last["usage"]

        first = turn("Say hello")
        assert turn("resume", "--last", "Again")["cached_input_tokens"] > 0.9 * first["input_tokens"]


def mixed_request(server, draw):
    """Gives what came of it."""
    text = "".join(draw.choices("abcdefg ", k=draw.randint(1, 40)))
    chat = {
        "messages": [*HELLO, {"role": "user", "content": text}],
        "max_tokens": draw.randint(1, 12),
        "stream": draw.random() < 0.5,
    }
    schema = {"type": "object", "properties": {text: {"type": "integer"}}, "required": [text]}
    path, body, expected = draw.choice(
        [
            ("chat/completions", chat | {"n": 2, "logprobs": True, "stop": "a"}, 200),
            (
                "chat/completions",
                chat
                | {
                    "reasoning_effort": "none",
                    "response_format": {"type": "json_schema", "json_schema": {"schema": schema}},
                },
                200,
            ),
            (
                "chat/completions",
                chat
                | {"tools": [{"function": FUNCTION}], "tool_choice": "required", "reasoning_effort": "none"},
                200,
            ),
            ("messages", chat, 200),
            ("messages/count_tokens", chat, 200),
            ("responses", {"input": text, "max_output_tokens": 8, "stream": True}, 200),
            ("embeddings", {"input": text}, 200),
            (
                "completions",
                {"prompt": text, "max_tokens": 10**5, "ignore_eos": True, "stream": chat["stream"]},
                "hang-up",
            ),
            (
                "chat/completions",
                chat | {"max_tokens": 10**5, "response_format": {"type": "json_object"}},
                "hang-up",
            ),
            ("chat/completions", chat | {"temperature": text}, 400),
            (
                "chat/completions",
                chat
                | {"response_format": {"type": "json_schema", "json_schema": {"schema": {"type": text}}}},
                400,
            ),
            ("messages", text.encode(), 400),
        ]
    )
    if expected != "hang-up":
        status, answer, _ = server.ask(f"/v1/{path}", body)
        assert status == expected and (status != 200 or '"error":{' not in answer), answer
        return status
    with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
        connection.request("POST", f"/v1/{path}", json.dumps(body))
        time.sleep(draw.random() / 5)
    return expected


def test_a_long_mixed_load_leaves_the_server_flat():
    with serving("--max-memory=64") as server, ThreadPoolExecutor(4) as clients:
        process, done, samples = psutil.Process(server.process.pid), threading.Event(), []

        def load(seed):
            draw = random.Random(seed)
            return Counter(mixed_request(server, draw) for _ in iter(done.is_set, True))

        loads = [clients.submit(load, seed) for seed in range(4)]
        try:
            for _ in range(60):
                time.sleep(SOAK_SECONDS / 60)
                pages = server.metric("deltatune_cache_bytes") / 2**20
                samples.append(
                    (process.memory_info().rss / 2**20, process.num_threads(), process.num_fds(), pages)
                )
        finally:
            done.set()
        print(sum((each.result() for each in loads), Counter()))
        eventually(
            lambda: (
                server.metric("deltatune_requests_running") + server.metric("deltatune_requests_waiting") == 0
            )
        )

    # Each is the median of a sixth of the run. The cache fills in the first.
    slack = {"MiB resident": 8, "threads": 4, "descriptors": 4, "MiB of cache": 4}
    sixths = {
        name: [statistics.median(values[i : i + 10]) for i in range(0, 60, 10)]
        for name, values in zip(slack, zip(*samples, strict=True), strict=True)
    }
    print(sixths)
    assert all(sixths[name][-1] <= sixths[name][1] + slack[name] for name in slack)
