"""A user's kernel in an app, and on cards that are not here."""

import struct
from collections.abc import Mapping, Sequence
from ctypes import byref
from dataclasses import dataclass
from typing import Any

from . import _kernel_bridge as bridge
from ._arguments import StrPath, integer
from ._errors import BadInputError
from ._kernel_description import LARGEST_SIZE, Description, KernelSource, Sizes
from ._kernel_formulas import Formulas, Params, listed
from ._kernel_options import card_index, objective_fields, path_or_empty
from ._kernel_packing import Packer, Slot, packer_for
from ._native import Handle

Size = int | Sequence[int] | Sizes


class LoadedKernel:
    """From `load_kernel`. Calling it enqueues the kernel.

    Attributes:
        match: "exact" (tuned on this card), "same-sm" (on another of its generation) or "default".
        config: The knobs' values. Both are for the size that it was loaded for, or else the one tuned last.
    """

    def __init__(self, description: Description, request: dict[str, Any]) -> None:
        def load(handle: Any) -> None:
            loaded = bridge.perform(request, description.handlers(), handle)
            self.match: str = loaded["match"]
            self.config: Params = loaded["config"]
            self._size_names: list[str] = loaded["size_names"]
            parameters = enumerate(loaded["parameters"])
            self._slots = [Slot(self._name, self._device, index, *each) for index, each in parameters]

        self._name = description.name
        self._device: int = request["device"]
        self._handle = Handle(bridge.free, load)
        self._packers: dict[tuple[type, ...], Packer] = {}

    @property
    def tuned(self) -> bool:
        """False if it runs with its default."""
        return self.match != "default"

    def config_at(self, size: Size) -> Params:
        """The knobs that a launch at this size takes."""
        request = {"task": "config_at", "size": self._in_order(size)}
        return bridge.perform(request, {}, byref(self._handle._as_parameter_))

    def __call__(self, *arguments: Any, stream: Any = None, size: Size | None = None) -> None:
        """Takes arrays on the GPU, numbers, and None for a null pointer. It does not wait.

        The sizes among the arguments choose the winner that was tuned nearest by ratio, and give its grid.

        Args:
            stream: Without one, the current stream of the arrays' library.
            size: Overrides what the arguments say.
        """
        packer = self._packers.get(tuple(map(type, arguments))) or self._packer_for(arguments)
        if size is None:
            bridge.launch(packer(stream, 0, *arguments))
        else:
            sizes = self._in_order(size)
            bridge.launch(packer(stream, len(sizes), *arguments) + struct.pack(f"={len(sizes)}q", *sizes))

    def _packer_for(self, arguments: tuple[Any, ...]) -> Packer:
        if len(arguments) != len(self._slots):
            raise BadInputError(
                f"kernel {self._name} takes {len(self._slots)} arguments, and was given {len(arguments)}"
            )
        packer = packer_for(arguments, self._slots, self._handle._as_parameter_.value or 0, self._device)
        self._packers[tuple(map(type, arguments))] = packer
        return packer

    def _in_order(self, size: Size) -> list[int]:
        if isinstance(size, Mapping):
            if set(size) != set(self._size_names):
                raise BadInputError(f"kernel {self._name} has the sizes {self._size_names}, not {list(size)}")
            size = [size[name] for name in self._size_names]
        return [integer("size", each, 0, LARGEST_SIZE) for each in listed(size)]


def load_kernel(
    kernel_name: str,
    problem_size: Formulas | None = None,
    *,
    kernel_source: KernelSource | None = None,
    device: int | str = 0,
    profile: StrPath | None = None,
    bundle: StrPath | None = None,
    objective: str | None = None,
    **description: Any,
) -> LoadedKernel:
    """Loads a kernel with the winners that `tune_kernel` found for this card. It never tunes.

    A kernel that was tuned on any card needs only its name, any `cmem_args`, and a size that none of its
    arguments gives.

    Args:
        kernel_source: With it, a winner for another version of the source is passed over.
        profile: A file, or "none" for the default. Without it, the bundle's or the user's for the kernel.
        bundle: A folder from `deltatune build`, with which no NVRTC is needed.
        objective: "time", "energy" or a metric's name. Without it, time, or else the latest metric.
        description: `tune_params`, `grid_div_x` to `z`, `restrictions`, `block_size_names`, `smem_args`,
            `cmem_args`, `compiler_options`, `defines`, `cluster` and `cooperative`, as they were tuned, and
            one dict of `sizes`. They give a default at any size.
    """
    kernel = Description(kernel_name, kernel_source, problem_size, **description)
    request = {
        "task": "load",
        "kernel": kernel.for_library(),
        "device": card_index(device),
        "profile": path_or_empty("profile", profile),
        "bundle": path_or_empty("bundle", bundle),
        **objective_fields(objective),
    }
    return LoadedKernel(kernel, request)


@dataclass(frozen=True)
class KernelResources:
    """What a kernel takes on one generation. `problem` says why it cannot be compiled or launched there."""

    sm: int
    config: Params
    registers: int
    shared_bytes: int
    spill_bytes: int
    problem: str


def compile_kernel(
    kernel_name: str,
    problem_size: Formulas | None = None,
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
