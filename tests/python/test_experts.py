"""A model with experts through the command line and the server, on the CPU."""

import json
import shutil

from serving import serving
from support import PROMPT, ROOT, command

MODEL = ROOT / "tests/data/tiny-moe"


def run(*options, model=MODEL, status=0):
    return command("run", "--model", model, "--device", "cpu", "--json", *options, status=status)


def generated(*options):
    return json.loads(run("--generate", 8, *options).stdout)


def test_a_saved_state_goes_on_with_either_cache(tmp_path):
    for bits in (16, 8):
        cache = ("--set", f"kv_bits={bits}")
        run("--ids", "5,6,7", "--save-state", tmp_path / "state", *cache)
        resumed = generated("--ids", "8,9", "--load-state", tmp_path / "state", *cache)
        assert resumed["generated_ids"] == generated("--ids", "5,6,7,8,9", *cache)["generated_ids"]


def test_the_server_completes_as_a_run_does():
    with serving("--draft", "mtp:2", model=MODEL) as server:
        request = {"prompt": PROMPT, "max_tokens": 8, "temperature": 0}
        status, text, _ = server.ask("/v1/completions", request, **{"Content-Type": "application/json"})
        assert status == 200
        assert json.loads(text)["choices"][0]["text"] == generated("--prompt", PROMPT)["text"]
        assert server.metric("deltatune_drafts_proposed_total") > 0


def test_a_count_that_disagrees_is_bad_input(tmp_path):
    folder = shutil.copytree(MODEL, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["num_experts"] = 15
    (folder / "config.json").write_text(json.dumps(config))
    assert "layers.0.mlp.gate.weight" in run("--ids", "1", model=folder, status=2).stderr
