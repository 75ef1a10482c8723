"""Runs a kernel once, for its tests or for another's answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._arguments import wrong_type
from ._kernel_bridge import perform
from ._kernel_description import Description, KernelSource
from ._kernel_formulas import Formula, Formulas
from ._kernel_options import card_index, check_language, logger_for, refuse_lacking


def run_kernel(
    kernel_name: str,
    kernel_source: KernelSource,
    problem_size: Formulas,
    arguments: Sequence[Any],
    params: Mapping[str, Any],
    grid_div_x: Formulas | None = None,
    grid_div_y: Formulas | None = None,
    grid_div_z: Formulas | None = None,
    lang: str | None = None,
    device: int | str = 0,
    *,
    smem_args: Mapping[str, Formula] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, Any] | None = None,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    log: int | None = None,
    cluster: Formulas | None = None,
    cooperative: bool = False,
    **lacking: Any,
) -> list[Any]:
    """Runs a CUDA kernel once in another process, and gives a copy of each argument as it left it.

    The arguments are those of `tune_kernel`, with one value for each knob in `params`. It prints nothing,
    `quiet` or not.
    """
    refuse_lacking("run_kernel", lacking)
    check_language(lang)
    if not isinstance(params, Mapping):
        raise wrong_type("params", params, "a dict")
    description = Description(
        kernel_name,
        kernel_source,
        problem_size,
        {name: [value] for name, value in params.items()},
        grid_div_x,
        grid_div_y,
        grid_div_z,
        block_size_names=block_size_names,
        smem_args=smem_args,
        cmem_args=cmem_args,
        compiler_options=compiler_options,
        defines=defines,
        cluster=cluster,
        cooperative=cooperative,
    )
    request = {
        "task": "run",
        "kernel": description.for_library(),
        "arguments": description.arrays.arguments(arguments, None),
        "device": card_index(device),
    }
    results: list[Any] = []
    with logger_for(kernel_name, log) as logger:
        logger.info("running %s with %s", kernel_name, dict(params))
        take = {"arrays": lambda places: results.extend(description.arrays.results(places))}
        perform(request, {**description.handlers(), **take})
    return [given if result is None else result for given, result in zip(arguments, results, strict=True)]
