"""huggingface_hub reads its variables when it is imported, so each step is a process of its own."""

import shlex
import sys
import threading
from pathlib import Path

import pytest
from mock_hub import MockHub
from support import CHAT_MODEL, PROMPT, TINY_MODEL, command, python, run

CHECKPOINT = {file.name: file.read_bytes() for file in TINY_MODEL.iterdir() if file.name != "expected.json"}
UNREAD = {name: name.encode() for name in ("README.md", "vocab.json", "old.safetensors", "onnx/config.json")}
PARTS = {f"Q8_0/tiny-Q8_0-0000{number}-of-00002.gguf": bytes([number]) for number in (1, 2)}
REPOSITORIES = {
    "some/tiny": CHECKPOINT | UNREAD,
    "some/llama": CHECKPOINT | {"config.json": b'{"model_type": "llama"}'},
    "some/tiny-GGUF": {
        "config.json": CHECKPOINT["config.json"],
        "tiny-Q4_K_M.gguf": CHAT_MODEL.read_bytes(),
        "tiny-Q4_K_S.gguf": b"another",
        "mmproj-Q4_K_M.gguf": b"vision",
        **PARTS,
    },
}

GENERATE = f"""
import sys, deltatune
model = deltatune.Model(sys.argv[1], "cpu")
sequence = model.start()
sequence.append(model.encode({PROMPT!r}))
print(sequence.complete(4).text)
"""
FETCH = "import sys, deltatune; print(deltatune.fetch(sys.argv[1]))"


@pytest.fixture
def hub(monkeypatch):
    with MockHub(REPOSITORIES) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", hub.address)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")
        monkeypatch.delenv("HF_HUB_OFFLINE")
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield hub
        hub.shutdown()


def run_command(model, **options):
    return command("run", "--model", model, "--device", "cpu", "--prompt", PROMPT, "--generate", 4, **options)


@pytest.mark.parametrize(
    ("name", "local", "files"),
    [("some/tiny", TINY_MODEL, CHECKPOINT), ("some/tiny-GGUF:q4_k_m", CHAT_MODEL, ["tiny-Q4_K_M.gguf"])],
)
def test_fetches_only_what_is_read_and_only_once(hub, name, local, files):
    expected = run_command(local).stdout
    assert python("-c", GENERATE, name).stdout == expected
    assert python("-c", GENERATE, name).stdout == expected
    assert sorted(hub.downloads) == sorted(files)
    assert run_command(name).stdout == expected


def test_fetches_every_part(hub):
    assert python("-c", FETCH, "some/tiny-GGUF:Q8_0").stdout.strip().endswith(next(iter(PARTS)))
    assert sorted(hub.downloads) == list(PARTS)


@pytest.mark.parametrize(
    ("name", "message", "downloads"),
    [
        ("some/absent", "there is no model 'some/absent', as a path or on the hub", []),
        ("some/tiny-GGUF", "several models", []),
        ("some/llama", "llama", ["config.json"]),
    ],
)
def test_refuses_before_fetching_weights(hub, name, message, downloads):
    last_line = python("-c", FETCH, name, status=1).stderr.splitlines()[-1]
    assert "BadInputError" in last_line
    assert message in last_line
    assert hub.downloads == downloads


def test_a_mistyped_path_fetches_nothing(hub, tmp_path):
    (tmp_path / "some").mkdir()
    assert "check the path" in python("-c", GENERATE, "some/tiny", status=1, cwd=tmp_path).stderr
    assert hub.downloads == []


def test_uses_the_cache_without_the_hub(hub):
    expected = python("-c", GENERATE, "some/tiny").stdout
    offline = python("-c", GENERATE, "some/tiny", env={"HF_HUB_OFFLINE": "1"})
    assert (offline.stdout, offline.stderr) == (expected, "")
    hub.shutdown()
    hub.server_close()
    unreachable = python("-c", GENERATE, "some/tiny")
    assert unreachable.stdout == expected
    assert "cannot reach the hub" in unreachable.stderr


@pytest.mark.parametrize("name", ["some/tiny", "some/tiny-GGUF:q4_k_m"])
def test_the_command_says_how_to_fetch(hub, name):
    program, *arguments = shlex.split(run_command(name, status=2).stderr.splitlines()[-1])
    assert hub.downloads == []
    run(Path(sys.executable).with_name(program), *arguments)
    assert run_command(name).stdout.strip()
