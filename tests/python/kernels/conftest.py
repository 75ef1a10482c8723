import ctypes
from contextlib import suppress

import pytest
from adding import FakeCardArray


@pytest.fixture(autouse=True)
def card(tmp_path, monkeypatch):
    """Its name. CUDA is in use in this process from here on."""
    monkeypatch.chdir(tmp_path)
    name = ctypes.create_string_buffer(256)
    with suppress(OSError):
        driver = ctypes.CDLL("libcuda.so.1")
        if driver.cuInit(0) == 0 and driver.cuDeviceGetName(name, len(name), 0) == 0:
            return name.value.decode()
    pytest.skip("no GPU")


@pytest.fixture
def on_card(card):
    if card == "Fake card":
        return lambda array: array.copy().view(FakeCardArray)
    return pytest.importorskip("cupy").array
