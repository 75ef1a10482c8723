"""beside_torch.py before|after: uses a card in one process with PyTorch, which is imported as it says."""

import importlib
import json
import sys
from pathlib import Path

from support import TINY_MODEL

if sys.argv[1] == "before":
    importlib.import_module("torch").ones(1, device="cuda")

import deltatune

model = deltatune.Model(TINY_MODEL, "cuda")
torch = importlib.import_module("torch")
ones = torch.ones(64, 64, device="cuda", dtype=torch.float16)
assert (ones @ ones).eq(64).all()
assert torch.special.erfcx(torch.zeros(1, device="cuda")).item() == 1  # PyTorch compiles it with NVRTC.

case = json.loads((TINY_MODEL / "expected.json").read_text())["cases"][1]
stream = torch.cuda.Stream()
sequence, reference = model.start(stream=stream.cuda_stream), deltatune.Model(TINY_MODEL, "cpu").start()
for each in (sequence, reference):
    each.append(torch.tensor(case["ids"]))

tensors = [torch.from_dlpack(array) for array in sequence.view()]
for tensor, array in zip(tensors, sequence.view(), strict=True):
    assert (tensor.is_cuda, tensor.data_ptr(), str(tensor.dtype)) == (
        True,
        array.address,
        f"torch.{array.dtype}",
    )
assert sequence.generate(4) == case["greedy_ids"][:4]

# The tensors still hold the state after the prompt.
for tensor, array in zip(tensors, reference.view(), strict=True):
    given, expected = tensor.float().cpu(), torch.from_dlpack(array)
    if tensor is tensors[-1]:
        given, expected = given[..., : reference.length, :], expected[..., : reference.length, :]
    assert (given - expected).norm() < 0.05 * expected.norm()

mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
print(*sorted(path for path in mapped if "libcublas" in path or "libnvrtc" in path), sep="\n")
