import pytest
from support import BUILD, CHAT_MODEL, PROMPT, TINY_MODEL

import deltatune


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    """No test reaches the user's profiles and caches, or the real hub."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(BUILD / "cache"))
    for variable in ("XDG_DATA_HOME", "HF_HOME", "HF_HUB_CACHE"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture(scope="session")
def model():
    return deltatune.Model(TINY_MODEL, "cpu")


@pytest.fixture(scope="session")
def chat_model():
    return deltatune.Model(CHAT_MODEL, "cpu")


@pytest.fixture
def prompt(model):
    return model.encode(PROMPT)


@pytest.fixture
def sequence(model, prompt):
    sequence = model.start(256)
    sequence.append(prompt)
    return sequence
