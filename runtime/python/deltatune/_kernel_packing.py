"""Checks a launch's arguments and packs them for the library.

A launch takes microseconds, so all that depends only on the arguments' types is worked out once for each.
"""

import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._arguments import wrong_type
from ._errors import BadInputError
from ._kernel_arrays import ELEMENTS, element_of, is_tensor, kind_of
from ._kernel_bridge import Kind

Reader = Callable[[Any], Any]
"""Gives the value that is packed for an argument."""

UNSIGNED = {1: "B", 2: "H", 4: "I", 8: "Q"}
KIND_NAMES = {Kind.OTHER: "a value", Kind.INTEGER: "an integer", Kind.REAL: "a floating-point number"}


def _is_dense(shape: Any, strides: Any, item: int) -> bool:
    """In any order of its dimensions."""
    for stride, length in sorted(zip(strides, shape, strict=True)):
        if length > 1 and stride != item:
            return 0 in shape
        item *= length
    return True


def _described(kind: int, size: int) -> str:
    return "an array" if kind == Kind.POINTER else f"{KIND_NAMES[Kind(kind)]} of {size} bytes"


@dataclass(frozen=True)
class Slot:
    """One parameter of a kernel."""

    kernel: str
    device: int
    position: int
    kind: int
    size: int
    element: int
    suitable: Sequence[int]
    """The elements of the arrays that it takes."""

    @property
    def name(self) -> str:
        return f"argument {self.position}"

    def reader_for(self, example: Any) -> tuple[str, Reader]:
        """With the format of what it gives."""
        if example is None or is_tensor(example) or hasattr(example, "__cuda_array_interface__"):
            self._admit(Kind.POINTER, 8)
            return "Q", (lambda _: 0) if example is None else self._array_reader(example)
        if isinstance(example, np.generic):
            self._admit(kind_of(example), example.itemsize)
            if kind_of(example) == Kind.OTHER or self.kind == Kind.OTHER:
                return f"{self.size}s", self._bytes_of
        if isinstance(example, Real) and self.kind == Kind.REAL:
            return "f" if self.size == 4 else "d", float
        if isinstance(example, Integral) and (self.kind == Kind.INTEGER or self.size == 1):
            return UNSIGNED[self.size], self._integer_reader()
        wanted = {Kind.POINTER: "an array on the GPU", Kind.INTEGER: "an integer", Kind.REAL: "a number"}
        raise wrong_type(
            self.name, example, wanted.get(Kind(self.kind), f"a NumPy scalar of {self.size} bytes")
        )

    def _misfit(self, wanted: str, given: str) -> BadInputError:
        return BadInputError(
            f"kernel {self.kernel} takes {wanted} as {self.name} (counting from 0), and was given {given}"
        )

    def _admit(self, kind: Kind, size: int) -> None:
        if size != self.size or (kind != self.kind and Kind.OTHER not in (kind, self.kind)):
            raise self._misfit(_described(self.kind, self.size), _described(kind, size))

    def _bytes_of(self, scalar: np.generic) -> bytes:
        self._admit(kind_of(scalar), scalar.itemsize)  # Structures of any size have one type.
        return scalar.tobytes()

    def _integer_reader(self) -> Reader:
        least, most = -(2 ** (8 * self.size - 1)), 2 ** (8 * self.size) - 1

        def read(value: Any) -> int:
            if least <= (number := int(value)) <= most:
                return number & most
            raise BadInputError(f"{self.name} is {number}, which does not fit in {self.size} bytes")

        return read

    def _array_reader(self, example: Any) -> Reader:
        device, suitable_types = self.device, set()

        def read_any(array: Any) -> int:
            address = self._checked_address(array)
            suitable_types.add(getattr(array, "dtype", None))
            return address

        def read_tensor(array: Any) -> int:
            if array.dtype in suitable_types and array.is_contiguous() and array.get_device() == device:
                return array.data_ptr()
            return read_any(array)

        def read_cupy(array: Any) -> int:
            data = array.data
            if array.dtype in suitable_types and array.flags.c_contiguous and data.device_id == device:
                return data.ptr
            return read_any(array)

        if is_tensor(example):
            return read_tensor
        return read_cupy if isinstance(example, getattr(sys.modules.get("cupy"), "ndarray", ())) else read_any

    def _checked_address(self, array: Any) -> int:
        if is_tensor(array):
            address, dense = array.data_ptr(), _is_dense(array.shape, array.stride(), 1)
            here = array.is_cuda and array.get_device() == self.device
            type_name = str(array.dtype).removeprefix("torch.")
        else:
            view = array.__cuda_array_interface__
            address, strides, stored = view["data"][0], view.get("strides"), np.dtype(view["typestr"])
            dense = strides is None or _is_dense(view["shape"], strides, stored.itemsize)
            here = getattr(getattr(array, "device", None), "id", self.device) == self.device
            type_name = getattr(getattr(array, "dtype", None), "name", stored.name)
        if not here:
            raise BadInputError(
                f"{self.name} is on {array.device}, and the kernel is loaded on GPU {self.device}"
            )
        if not dense:
            raise BadInputError(f"{self.name} has gaps between its values; give a contiguous copy")
        if element_of(type_name) not in self.suitable:
            raise self._misfit(f"an array of {ELEMENTS[self.element]}", f"an array of {type_name}")
        return address


def stream_handle(stream: Any) -> int:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise wrong_type("stream", stream, "a stream of PyTorch or CuPy, or the address of one")
    return handle


def _current_stream(examples: Sequence[Any], device: int) -> Callable[[], int]:
    if any(map(is_tensor, examples)):
        torch = sys.modules["torch"]
        # The public call makes an object, which takes as long as the launch.
        if raw := getattr(torch._C, "_cuda_getCurrentRawStream", None):
            return partial(raw, device)
        return lambda: torch.cuda.current_stream(device).cuda_stream
    return lambda: cupy.cuda.get_current_stream(device).ptr if (cupy := sys.modules.get("cupy")) else 0


class Packer:
    """For arguments of the examples' types.

    Attributes:
        pack: Takes the kernel's handle, the stream, what the readers give, and the count of sizes to follow.
    """

    def __init__(self, slots: Sequence[Slot], examples: Sequence[Any], device: int) -> None:
        fields = [slot.reader_for(example) for slot, example in zip(slots, examples, strict=True)]
        self.readers = [reader for _, reader in fields]
        self.pack = struct.Struct(f"=QQ{''.join(form for form, _ in fields)}B").pack
        self.current_stream = _current_stream(examples, device)
