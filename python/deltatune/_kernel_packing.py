"""Checks a launch's arguments and packs them for the library.

A launch takes microseconds, and each Python call a tenth of one. So for each list of argument types one
function is generated, which has the usual cases inline and calls a `Slot` for the rest.
"""

import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from ._arguments import wrong_type
from ._errors import BadInputError
from ._kernel_arrays import ELEMENTS, element_of, is_tensor, kind_of
from ._kernel_bridge import Kind

Packer = Callable[..., bytes]
"""Takes a stream or None, the count of the sizes that will follow, and the kernel's arguments."""

# Expressions for the value to pack, in an argument {x} and its {slot}.
ANY_ARRAY = "{slot}.address_of({x})"
IF_KNOWN = "{x}.dtype in {slot}.known_types else " + ANY_ARRAY
TENSOR = "{x}.data_ptr() if {x}.is_contiguous() and {x}.get_device() == device and " + IF_KNOWN
CUPY_ARRAY = "data.ptr if {x}.flags.c_contiguous and (data := {x}.data).device_id == device and " + IF_KNOWN
INTEGER = "number if 0 <= (number := int({x})) <= {most} else {slot}.bits_of(number)"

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
    known_types: set[Any] = field(default_factory=set)
    """The dtypes that have passed."""

    @property
    def name(self) -> str:
        return f"argument {self.position}"

    def field_for(self, example: Any) -> tuple[str, str]:
        """Its format for `struct`, and its expression."""
        if example is None or is_tensor(example) or hasattr(example, "__cuda_array_interface__"):
            self._admit(Kind.POINTER, 8)
            is_cupy = isinstance(example, getattr(sys.modules.get("cupy"), "ndarray", ()))
            array = TENSOR if is_tensor(example) else CUPY_ARRAY if is_cupy else ANY_ARRAY
            return "Q", "0" if example is None else array
        if isinstance(example, np.generic):
            self._admit(kind_of(example), example.itemsize)
            if kind_of(example) == Kind.OTHER or self.kind == Kind.OTHER:
                return f"{self.size}s", "{slot}.bytes_of({x})"
        if isinstance(example, Real) and self.kind == Kind.REAL:
            return "f" if self.size == 4 else "d", "{x}"
        if isinstance(example, Integral) and (self.kind == Kind.INTEGER or self.size == 1):
            return UNSIGNED[self.size], INTEGER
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

    def bytes_of(self, scalar: np.generic) -> bytes:
        self._admit(kind_of(scalar), scalar.itemsize)  # Structures of any size have one type.
        return scalar.tobytes()

    @property
    def most(self) -> int:
        return 2 ** (8 * self.size) - 1

    def bits_of(self, number: int) -> int:
        if not -(self.most + 1) // 2 <= number <= self.most:
            raise BadInputError(f"{self.name} is {number}, which does not fit in {self.size} bytes")
        return number & self.most

    def address_of(self, array: Any) -> int:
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
        self.known_types.add(getattr(array, "dtype", None))
        return address


def _stream_handle(stream: Any) -> int:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int):
        raise wrong_type("stream", stream, "a stream of PyTorch or CuPy, or the address of one")
    return handle


def _current_stream(examples: Sequence[Any]) -> str:
    if not any(map(is_tensor, examples)):
        return "cupy.cuda.get_current_stream(device).ptr if (cupy := modules.get('cupy')) else 0"
    # The public call makes an object, which takes as long as the launch.
    if hasattr(sys.modules["torch"]._C, "_cuda_getCurrentRawStream"):
        return "modules['torch']._C._cuda_getCurrentRawStream(device)"
    return "modules['torch'].cuda.current_stream(device).cuda_stream"


def packer_for(examples: Sequence[Any], slots: Sequence[Slot], handle: int, device: int) -> Packer:
    formats, parameters = "", ["stream", "size_count"]
    values = [str(handle), f"({_current_stream(examples)}) if stream is None else stream_handle(stream)"]
    scope = {"device": device, "modules": sys.modules, "stream_handle": _stream_handle}
    for slot, example in zip(slots, examples, strict=True):
        form, expression = slot.field_for(example)
        formats += form
        parameters.append(f"x{slot.position}")
        values.append(expression.format(x=parameters[-1], slot=f"slot{slot.position}", most=slot.most))
        scope[f"slot{slot.position}"] = slot
    scope["pack"] = struct.Struct(f"=QQ{formats}B").pack
    return eval(f"lambda {', '.join(parameters)}: pack({', '.join(values)}, size_count)", scope)
