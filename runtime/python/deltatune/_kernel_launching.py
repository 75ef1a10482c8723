"""A user's kernel in an app, and on cards that are not here."""

import sys
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from . import _kernel_bridge as bridge
from ._arguments import StrPath, wrong_type
from ._errors import BadInputError
from ._kernel_arrays import is_tensor, kind_of
from ._kernel_bridge import Kind, Parameter
from ._kernel_description import Description, Formulas, KernelSource, Params
from ._kernel_tuning import card_index, checked_objective, path_or_empty
from ._native import Handle


def _is_dense(shape: Any, strides: Any, item: int) -> bool:
    """In any order of its dimensions."""
    for stride, length in sorted(zip(strides, shape, strict=True)):
        if length > 1 and stride != item:
            return 0 in shape
        item *= length
    return True


def _address_of(name: str, array: Any, device: int) -> int:
    if is_tensor(array):
        address, dense = array.data_ptr(), _is_dense(array.shape, array.stride(), 1)
        here = array.is_cuda and array.get_device() == device
    else:
        view = array.__cuda_array_interface__
        address, strides = view["data"][0], view.get("strides")
        dense = strides is None or _is_dense(view["shape"], strides, np.dtype(view["typestr"]).itemsize)
        here = getattr(getattr(array, "device", None), "id", device) == device
    if not here:
        raise BadInputError(f"{name} is on {array.device}, and the kernel is loaded on GPU {device}")
    if not dense:
        raise BadInputError(f"{name} has gaps between its values; give a contiguous copy")
    return address


def _scalar(name: str, value: Any, kind: int, size: int) -> np.generic:
    """A plain number takes the parameter's type."""
    if isinstance(value, np.generic):
        return value
    if isinstance(value, Real) and kind == Kind.REAL:
        return np.dtype(f"f{size}").type(value)
    if isinstance(value, Integral) and (kind == Kind.INTEGER or size == 1):
        if not -(2 ** (8 * size - 1)) <= (number := int(value)) < 2 ** (8 * size):
            raise BadInputError(f"{name} is {number}, which does not fit in {size} bytes")
        return np.dtype(f"{'i' if number < 0 else 'u'}{size}").type(number)
    wanted = {Kind.POINTER: "an array on the GPU", Kind.INTEGER: "an integer", Kind.REAL: "a number"}
    raise wrong_type(name, value, wanted.get(Kind(kind), f"a NumPy scalar of {size} bytes"))


def _stream_handle(stream: Any, arguments: tuple[Any, ...], device: int) -> int:
    if stream is None and any(map(is_tensor, arguments)):
        stream = sys.modules["torch"].cuda.current_stream(device)
    elif stream is None and "cupy" in sys.modules:
        stream = sys.modules["cupy"].cuda.get_current_stream(device)
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream or 0))
    if not isinstance(handle, int):
        raise wrong_type("stream", stream, "a stream of PyTorch or CuPy, or the address of one")
    return handle


class LoadedKernel:
    """From `load_kernel`. Calling it enqueues the kernel.

    Attributes:
        match: "exact" (tuned on this card), "same-sm" (on another of its generation) or "default".
        config: The knobs' values.
    """

    def __init__(self, description: Description, request: dict[str, Any]) -> None:
        def load(handle: Any) -> None:
            loaded = bridge.perform(request, description.handlers(), handle)
            self.match: str = loaded["match"]
            self.config: Params = loaded["config"]
            self._parameters: list[tuple[int, int]] = loaded["parameters"]

        self._name = description.name
        self._device: int = request["device"]
        self._handle = Handle(bridge.free, load)

    @property
    def tuned(self) -> bool:
        """False if it runs with its default."""
        return self.match != "default"

    def __call__(self, *arguments: Any, stream: Any = None) -> None:
        """Takes arrays on the GPU, numbers, and None for a null pointer. It does not wait.

        Args:
            stream: Without one, the current stream of the arrays' library.
        """
        if len(arguments) != len(self._parameters):
            raise BadInputError(
                f"kernel {self._name} takes {len(self._parameters)} arguments, and was given {len(arguments)}"
            )
        values, parameters = [], (Parameter * len(arguments))()
        for index, (argument, (kind, size)) in enumerate(zip(arguments, self._parameters, strict=True)):
            name = f"argument {index}"
            if argument is None or is_tensor(argument) or hasattr(argument, "__cuda_array_interface__"):
                address = 0 if argument is None else _address_of(name, argument, self._device)
                given, value = Kind.POINTER, np.array(address, np.uintp)
            else:
                scalar = _scalar(name, argument, kind, size)
                given, value = kind_of(scalar), np.array(scalar)
            values.append(value)
            parameters[index] = Parameter(given, value.ctypes.data, value.nbytes)
        bridge.launch(self._handle, _stream_handle(stream, arguments, self._device), parameters, len(values))


def load_kernel(
    kernel_name: str,
    problem_size: Formulas,
    *,
    kernel_source: KernelSource | None = None,
    device: int | str = 0,
    profile: StrPath | None = None,
    objective: str | None = None,
    **description: Any,
) -> LoadedKernel:
    """Loads a kernel with the winner that `tune_kernel` found for this card and size. It never tunes.

    A kernel that was tuned at this size on any card needs only its name, its size and any `cmem_args`.

    Args:
        kernel_source: With it, a winner for another version of the source is passed over.
        profile: A file, or "none" for the default. Without it, the user's profile for the kernel.
        description: `tune_params`, `grid_div_x` to `z`, `restrictions`, `block_size_names`, `smem_args`,
            `cmem_args` and `compiler_options`, as they were tuned. They give a default at any size.
    """
    kernel = Description(kernel_name, kernel_source, problem_size, **description)
    request = {
        "task": "load",
        "kernel": kernel.for_library(),
        "device": card_index(device),
        "profile": path_or_empty("profile", profile),
        "objective": checked_objective(objective),
    }
    return LoadedKernel(kernel, request)


@dataclass(frozen=True)
class KernelResources:
    """What a kernel takes on one generation. `problem` says why it does not compile or fit there, if so."""

    sm: int
    config: Params
    registers: int
    shared_bytes: int
    spill_bytes: int
    problem: str


def compile_kernel(
    kernel_name: str,
    problem_size: Formulas,
    *,
    kernel_source: KernelSource | None = None,
    profile: StrPath | None = None,
    **description: Any,
) -> list[KernelResources]:
    """Compiles the default for each of the ten generations, and each stored winner for its own, with no GPU.

    The arguments are those of `load_kernel`.
    """
    kernel = Description(kernel_name, kernel_source, problem_size, **description)
    request = {
        "task": "compile",
        "kernel": kernel.for_library(),
        "profile": path_or_empty("profile", profile),
    }
    return [KernelResources(**row) for row in bridge.perform(request, kernel.handlers())]
