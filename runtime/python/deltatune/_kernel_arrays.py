"""What a kernel is tuned on, as the library takes it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import wrong_type
from ._errors import BadInputError
from ._kernel_bridge import Kind

# In the order of the library's Element. Any other type counts as bytes.
ELEMENTS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("u", "")]
ELEMENTS += ["float16", "bfloat16", "float32", "float64"]
PARTS_OF_COMPLEX = {"complex64": "float32", "complex128": "float64"}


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


class Arrays:
    """Keeps alive all that it has given the address of."""

    def __init__(self) -> None:
        self._kept: list[NDArray[Any]] = []

    def _place_of(self, array: NDArray[Any], like: NDArray[Any] | None = None) -> tuple[int, int]:
        flat = array.ravel("F" if np.isfortran(array if like is None else like) else "C")
        self._kept.append(flat)
        return flat.ctypes.data, flat.nbytes

    def constants(self, values: Mapping[str, Any] | None) -> dict[str, tuple[int, int]]:
        named = (values or {}).items()
        return {name: self._place_of(_on_host(f"cmem_args[{name!r}]", value)[0]) for name, value in named}

    def arguments(self, values: Sequence[Any], answers: Sequence[Any] | None) -> list[dict[str, Any]]:
        if not isinstance(values, list | tuple):
            raise wrong_type("arguments", values, "a list")
        if answers is not None and len(answers) != len(values):
            raise BadInputError(
                f"answer has {len(answers)} entries for {len(values)} arguments; give None for each input"
            )
        return [self._argument(index, value, answers) for index, value in enumerate(values)]

    def _argument(self, index: int, value: Any, answers: Sequence[Any] | None) -> dict[str, Any]:
        array, type_name = _on_host(f"arguments[{index}]", value)
        element = PARTS_OF_COMPLEX.get(type_name, type_name)
        is_scalar = isinstance(value, np.generic)
        answer = None if answers is None or is_scalar else answers[index]
        return {
            "kind": kind_of(value) if is_scalar else Kind.POINTER,
            "element": ELEMENTS.index(element) if element in ELEMENTS else 0,
            "data": self._place_of(array),
            "answer": (0, 0) if answer is None else self._answer(index, answer, array, type_name),
            "compared": answers is None or answer is not None,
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
        return self._place_of(array.reshape(argument.shape), like=argument)
