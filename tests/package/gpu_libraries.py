"""gpu_libraries.py MODEL [before|after]: loads the model on a card, and prints the libraries that are mapped.

With an order, it also loads the environment's NVRTC 12 as PyTorch does, and prints the version that it gets.
"""

import ctypes
import os
import sys
import sysconfig
from pathlib import Path

import deltatune


def load_nvrtc_as_torch_does() -> None:
    """Its libraries ask for it by name, and fall back on a path into the wheel."""
    try:
        nvrtc = ctypes.CDLL("libnvrtc.so.12", ctypes.RTLD_GLOBAL | os.RTLD_NOLOAD)
    except OSError:
        path = f"{sysconfig.get_path('platlib')}/nvidia/cuda_nvrtc/lib/libnvrtc.so.12"
        nvrtc = ctypes.CDLL(path, ctypes.RTLD_GLOBAL)
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    print(f"torch has NVRTC {major.value}.{minor.value}")


if "before" in sys.argv[2:]:
    load_nvrtc_as_torch_does()
try:
    print(f"compiled {deltatune.Model(sys.argv[1]).info.kernels_compiled} kernels")
except deltatune.UnavailableError as error:
    print(error)
if "after" in sys.argv[2:]:
    load_nvrtc_as_torch_does()
print(*sorted({line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}), sep="\n")
