import os

import pytest
from support import FAKE_CARD, PROMPT, TINY_MODEL, command, python

import deltatune


def test_is_the_program(sequence):
    assert command("--version").stdout.startswith(f"deltatune {deltatune.__version__} ")
    generated = command("run", "--model", TINY_MODEL, "--device", "cpu", "--prompt", PROMPT, "--generate", 4)
    assert generated.stdout == sequence.complete(4).text + "\n"
    assert "is not a command" in command("dance", status=2).stderr


def test_tune_shows_progress_and_gives_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("LD_LIBRARY_PATH", FAKE_CARD["LD_LIBRARY_PATH"])

    def press_ctrl_c(line):
        raise KeyboardInterrupt(line)

    with pytest.raises(KeyboardInterrupt, match=r"Tuning \d+ entries for Fake card"):
        deltatune.tune(TINY_MODEL, progress=press_ctrl_c)
    # No kernel runs on this card, so the budget has to end before the first is judged.
    assert "unfinished" in deltatune.tune(TINY_MODEL, tokens=[8], budget=0.001, out=tmp_path / "out.json")
    assert "Tuning" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "3B"}, deltatune.BadInputError, "^there is no model '3B'"),
        ({"budget": -1}, deltatune.BadInputError, "positive number of seconds"),
        ({"tokens": 10**6}, deltatune.BadInputError, "at most 262144"),
        ({"settings": {"chunk": 64}}, deltatune.BadInputError, "activation_bits"),
        ({"arch": 7}, deltatune.BadInputError, "7"),
        ({"device": "cpu"}, deltatune.BadInputError, "nothing to tune"),
        ({"tokens": "128"}, TypeError, "must be an integer"),
        ({}, deltatune.UnavailableError, "driver|GPU"),
    ],
)
def test_tune_raises_the_programs_error(monkeypatch, options, error, message):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(error, match=message):
        deltatune.tune(**options)


def test_nvidias_wheels_come_before_the_users_folders(tmp_path):
    folders = [tmp_path / "nvidia" / name / "lib" for name in ("cu13", "cuda_nvrtc", "cublas")]
    for folder in folders:
        folder.mkdir(parents=True)
    script = "import os, deltatune; print(os.environ['DELTATUNE_CUDA_PATH'])"
    found = python("-c", script, cwd=tmp_path, env={"DELTATUNE_CUDA_PATH": f"/mine:{folders[0]}"}).stdout
    ours = [path for path in found.strip().split(os.pathsep) if path.startswith((str(tmp_path), "/mine"))]
    assert ours == [*map(str, folders), "/mine"]
