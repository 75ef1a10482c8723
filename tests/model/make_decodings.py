"""Write tests/data/decodings.json: how the `gguf` package decodes the same seeded bytes as each type.

    python3 make_decodings.py > ../data/decodings.json

Any bytes are a block, and a thousand blocks reach every point of every grid. Needs numpy and gguf.
"""

import json
import sys

import gguf
import numpy as np

TYPES = ["f32", "f16", "bf16", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q2_k", "q3_k", "q4_k", "q5_k", "q6_k"]
TYPES += ["iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s", "iq4_nl", "iq4_xs", "mxfp4"]
WEIGHTS = 1 << 18


def seeded_bytes(count: int) -> bytes:
    """The low byte of each output of a default std::mt19937."""
    return np.random.RandomState(5489).randint(0, 1 << 32, count, np.uint32).astype(np.uint8).tobytes()


def describe(name: str) -> dict[str, object]:
    kind = gguf.GGMLQuantizationType[name.upper()]
    block_weights, block_bytes = gguf.GGML_QUANT_SIZES[kind]
    blocks = np.frombuffer(seeded_bytes(WEIGHTS // block_weights * block_bytes), np.uint8)
    with np.errstate(all="ignore"):
        weights = gguf.dequantize(blocks, kind)
        bits = np.where(np.isnan(weights) | (weights == 0), 0, weights.view(np.uint32))
    digest = 0
    for word in bits.tolist():
        digest = (digest * 31 + word) % ((1 << 56) - 5)
    return {"id": int(kind), "bytes": blocks.size, "first": weights[:2].tolist(), "digest": digest}


if __name__ == "__main__":
    lines = [f"  {json.dumps(name)}: {json.dumps(describe(name))}" for name in TYPES]
    sys.stdout.write("{\n" + ",\n".join(lines) + "\n}\n")
