"""Shows the library and the command where NVIDIA's wheels keep NVRTC and cuBLAS."""

import os
from importlib.util import find_spec
from pathlib import Path

VARIABLE = "DELTATUNE_CUDA_PATH"


def expose_nvidia_wheels() -> None:
    """They go before the user's folders: of two copies of a library, PyTorch gets the first to be loaded."""
    nvidia = find_spec("nvidia")
    roots = (nvidia and nvidia.submodule_search_locations) or []
    wheels = [Path(root, name, "lib") for name in ("cu13", "cuda_nvrtc", "cublas") for root in roots]
    folders = [str(folder) for folder in wheels if folder.is_dir()]
    if folders:
        folders += filter(None, os.environ.get(VARIABLE, "").split(":"))
        os.environ[VARIABLE] = ":".join(dict.fromkeys(folders))
