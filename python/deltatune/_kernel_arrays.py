"""What a kernel is tuned on, as the library takes it."""

import ctypes
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import wrong_type
from ._errors import BadInputError
from ._kernel_bridge import Kind

# In the order of the library's Element. Any other type is the one after the last.
ELEMENTS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")]
ELEMENTS += ["float16", "bfloat16", "float32", "float64"]
STORED_AS = {"complex64": "float32", "complex128": "float64", "bool": "uint8"}


def element_of(type_name: str) -> int:
    name = STORED_AS.get(type_name, type_name)
    return ELEMENTS.index(name) if name in ELEMENTS else len(ELEMENTS)


def is_tensor(value: object) -> bool:
    return hasattr(value, "data_ptr")


def kind_of(scalar: np.generic) -> Kind:
    if scalar.dtype.kind in "biu":
        return Kind.INTEGER
    return Kind.REAL if scalar.dtype.kind == "f" and scalar.itemsize > 2 else Kind.OTHER


def _on_host(name: str, value: Any) -> tuple[NDArray[Any], str]:
    """With the name of its type, as NumPy has no bfloat16."""
    if is_tensor(value):
        import torch

        tensor = value.detach().cpu()
        if tensor.dtype == torch.bfloat16:
            return tensor.view(torch.int16).numpy(), "bfloat16"
        value = tensor.numpy()
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        value = value.get(order="A")
    if not isinstance(value, np.ndarray | np.generic) or value.dtype.hasobject:
        raise wrong_type(name, value, "an array, or a NumPy scalar such as numpy.int32(1)")
    if not value.dtype.isnative:
        value = value.astype(value.dtype.newbyteorder("="))
    return np.asarray(value), value.dtype.name


def _copy_like(value: Any, on_host: NDArray[Any], address: int) -> Any:
    copy = np.empty(on_host.shape, on_host.dtype, "F" if np.isfortran(on_host) else "C")
    ctypes.memmove(copy.ctypes.data, address, copy.nbytes)
    if not is_tensor(value):
        return copy
    import torch

    return torch.from_numpy(copy).view(value.dtype)


class Arrays:
    """Keeps alive all that it has given the address of."""

    def __init__(self) -> None:
        self._kept: list[NDArray[Any]] = []
        self._given: list[tuple[Any, NDArray[Any]]] = []  # Each argument, and its values on the host.

    def place_of(self, array: NDArray[Any], like: NDArray[Any] | None = None) -> tuple[int, int]:
        flat = array.ravel("F" if np.isfortran(array if like is None else like) else "C")
        self._kept.append(flat)
        return flat.ctypes.data, flat.nbytes

    def constants(self, values: Mapping[str, Any] | None) -> dict[str, tuple[int, int]]:
        named = (values or {}).items()
        return {name: self.place_of(_on_host(f"cmem_args[{name!r}]", value)[0]) for name, value in named}

    def results(self, places: str) -> list[Any]:
        """Copies of the arrays that the library hands back, in their arguments' forms. Else None."""
        return [
            _copy_like(value, array, address)
            if size == array.nbytes and not isinstance(value, np.generic)
            else None
            for (value, array), (address, size) in zip(self._given, json.loads(places), strict=True)
        ]

    def arguments(
        self, values: Sequence[Any], answers: Sequence[Any] | None, held_to_answers: bool = True
    ) -> list[dict[str, Any]]:
        """The answers say which arrays are compared, even if they are not held to them."""
        if not isinstance(values, list | tuple):
            raise wrong_type("arguments", values, "a list")
        if answers is not None and len(answers) != len(values):
            raise BadInputError(
                f"answer has {len(answers)} entries for {len(values)} arguments; give None for each input"
            )
        arguments = [
            self._argument(index, value, answers if held_to_answers else None)
            for index, value in enumerate(values)
        ]
        for argument, answer in zip(arguments, () if answers is None else answers, strict=False):
            argument["compared"] = argument["compared"] and answer is not None
        return arguments

    def _argument(self, index: int, value: Any, answers: Sequence[Any] | None) -> dict[str, Any]:
        array, type_name = _on_host(f"arguments[{index}]", value)
        self._given.append((value, array))
        is_scalar = isinstance(value, np.generic)
        answer = None if answers is None or is_scalar else answers[index]
        return {
            "kind": kind_of(value) if is_scalar else Kind.POINTER,
            "element": element_of(type_name),
            "data": self.place_of(array),
            "answer": (0, 0) if answer is None else self._answer(index, answer, array, type_name),
            "compared": not is_scalar,
        }

    def _answer(self, index: int, answer: Any, argument: NDArray[Any], type_name: str) -> tuple[int, int]:
        name = f"answer[{index}]"
        array, own_type = _on_host(name, np.array(answer) if isinstance(answer, list | tuple) else answer)
        if array.size != argument.size:
            raise BadInputError(f"{name} has {array.size} values, and its argument {argument.size}")
        if own_type != type_name and (
            "bfloat16" in (own_type, type_name) or not np.can_cast(argument.dtype, array.dtype)
        ):
            raise TypeError(f"{name} is {own_type}, which does not suit an argument of {type_name}")
        if "bfloat16" not in (own_type, type_name):
            array = array.astype(argument.dtype, copy=False)
        return self.place_of(array.reshape(argument.shape), like=argument)
