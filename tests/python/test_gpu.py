"""These need a card, and PyTorch."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from support import TINY_MODEL, command, python

import deltatune

pytestmark = pytest.mark.skipif(
    not find_spec("torch") or not json.loads(command("devices", "--json").stdout),
    reason="there is no GPU, or no PyTorch",
)


@pytest.mark.parametrize("order", ["before", "after"])
def test_generates_beside_torch(order):
    libraries = python(
        Path(__file__).with_name("beside_torch.py"), order, env={"USE_PYTORCH_KERNEL_CACHE": "0"}
    ).stdout
    print(libraries)
    assert libraries.count("libcublasLt.so") == 1


def test_tunes_while_the_process_uses_the_card(prompt, sequence):
    import torch

    torch.ones(1, device="cuda")
    lines = []
    report = deltatune.tune(TINY_MODEL, tokens=1, budget=10, progress=lines.append)
    print(*lines, report, sep="\n")
    assert any("Tuning" in line for line in lines)
    assert "entries measured" in report

    model = deltatune.Model(TINY_MODEL)
    assert model.info.profile.source == "user"
    with deltatune.Scheduler(model) as scheduler:
        assert scheduler.submit(prompt, 2).result().tokens == sequence.generate(2)
