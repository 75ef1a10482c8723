"""A sequence's state as arrays that other libraries take without a copy."""

import ctypes
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

import numpy as np

from . import _structs as c
from ._arguments import CPU

_DTYPES: tuple[Literal["float32", "bfloat16", "float16"], ...] = ("float32", "bfloat16", "float16")
_DL_CPU, _DL_CUDA, _DL_BFLOAT = 1, 2, 4

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _TensorHead(ctypes.Structure):
    """How DLPack's DLTensor begins."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int32 * 2),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


@dataclass(frozen=True)
class ArrayView:
    """A dense row-major array on the model's device, for `torch.from_dlpack` and the like. Only read it."""

    address: int
    shape: tuple[int, ...]
    dtype: Literal["float32", "bfloat16", "float16"]
    _device: int = field(repr=False)
    _owner: object = field(repr=False)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (_DL_CPU, 0) if self._device == CPU else (_DL_CUDA, self._device)

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: object = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """No stream has to wait, as the calls of a sequence return when their work is done."""
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a view is given only where it lies; take it from there, and copy the result")
        # NumPy makes the capsule and keeps the owner alive, and never reads through the address. It knows
        # neither GPUs nor bfloat16, so those are filled in afterwards.
        interface = {
            "version": 3,
            "data": (self.address, False),
            "shape": self.shape,
            "typestr": "<f4" if self.dtype == "float32" else "<f2",
        }
        capsule = np.asarray(SimpleNamespace(__array_interface__=interface, owner=self._owner)).__dlpack__()
        tensor = _TensorHead.from_address(_capsule_pointer(capsule, b"dltensor"))
        tensor.device = self.__dlpack_device__()
        if self.dtype == "bfloat16":
            tensor.type_code = _DL_BFLOAT
        return capsule


class StateView(NamedTuple):
    """What a sequence remembers. Layers are counted within their kind."""

    recurrent: ArrayView
    """[DeltaNet layer, value head, value channel, key channel]"""
    history: ArrayView
    """[DeltaNet layer, earlier token from the oldest on, channel before the convolution]"""
    kv: ArrayView
    """[attention layer, key or value, KV head, row, channel], of which the first `length` rows are set."""


def view_from_c(given: c.StateView, device: int, owner: object) -> StateView:
    def view(array: c.Array) -> ArrayView:
        return ArrayView(
            array.data or 0, tuple(array.extents[: array.rank]), _DTYPES[array.type], device, owner
        )

    return StateView(view(given.recurrent), view(given.history), view(given.kv))
