"""random_model.py FOLDER [--tiny]: the 0.8B shape with random weights, and a made-up tokenizer of its size.

It needs only NumPy, and takes seconds. The tokenizer is the tests', grown by random merges of letters, of
Chinese characters and of punctuation.
"""

import json
import math
import random
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

SMALL = Path(__file__).resolve().parents[1] / "tests/data/tiny-model"
TAGS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>", "<think>", "</think>"]
VOCABULARY, MERGED_TOKENS = 248_320, 248_044
SHAPE = {
    "hidden_size": 1024,
    "intermediate_size": 3584,
    "num_hidden_layers": 24,
    "num_attention_heads": 8,
    "num_key_value_heads": 2,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 16,
}


def make_tokenizer() -> dict:
    tokenizer = json.loads((SMALL / "tokenizer.json").read_text())
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    draw = random.Random(0)

    def merged(left: str, right: str) -> str:
        if left + right not in ids:
            ids[left + right] = len(ids)
            merges.append([left, right])
        return left + right

    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    spelling = {byte: chr(byte) for byte in printable} | {byte: chr(256 + i) for i, byte in enumerate(others)}
    letters = [token for token in ids if token.isascii() and token.isalpha() and len(token) < 6]
    marks = [
        token for token in ids if token.isascii() and not any(map(str.isalnum, token)) and len(token) < 3
    ]
    chinese = []
    for code in range(0x4E00, 0x6600):
        first, second, third = (spelling[byte] for byte in chr(code).encode())
        chinese.append(merged(merged(first, second), third))
    words = letters + [merged(spelling[ord(" ")], token) for token in letters]
    kinds = [(words, letters), (chinese, chinese), (marks, marks)]
    for lefts, rights in iter(lambda: draw.choices(kinds, (60, 37, 3))[0], None):
        merged(draw.choice(lefts), draw.choice(rights))
        if len(ids) == MERGED_TOKENS:
            break
    example = tokenizer["added_tokens"][0]
    tokenizer["added_tokens"] = [example | {"id": len(ids) + i, "content": tag} for i, tag in enumerate(TAGS)]
    return tokenizer


def tensor_shapes(config: dict) -> Iterator[tuple[str, tuple[int, ...]]]:
    hidden, mlp, heads = config["hidden_size"], config["intermediate_size"], config["linear_num_value_heads"]
    queries, keys, values = (
        256 * config["num_attention_heads"],
        256 * config["num_key_value_heads"],
        128 * heads,
    )
    common = {
        "input_layernorm.weight": (hidden,),
        "post_attention_layernorm.weight": (hidden,),
        "mlp.gate_proj.weight": (mlp, hidden),
        "mlp.up_proj.weight": (mlp, hidden),
        "mlp.down_proj.weight": (hidden, mlp),
    }
    mixers: dict[str, dict[str, tuple[int, ...]]] = {
        "linear_attention": {
            "linear_attn.A_log": (heads,),
            "linear_attn.dt_bias": (heads,),
            "linear_attn.norm.weight": (128,),
            "linear_attn.conv1d.weight": (3 * values, 1, 4),
            "linear_attn.in_proj_a.weight": (heads, hidden),
            "linear_attn.in_proj_b.weight": (heads, hidden),
            "linear_attn.in_proj_qkv.weight": (3 * values, hidden),
            "linear_attn.in_proj_z.weight": (values, hidden),
            "linear_attn.out_proj.weight": (hidden, values),
        },
        "full_attention": {
            "self_attn.q_norm.weight": (256,),
            "self_attn.k_norm.weight": (256,),
            "self_attn.q_proj.weight": (2 * queries, hidden),
            "self_attn.k_proj.weight": (keys, hidden),
            "self_attn.v_proj.weight": (keys, hidden),
            "self_attn.o_proj.weight": (hidden, queries),
        },
    }
    yield "embed_tokens.weight", (VOCABULARY, hidden)
    yield "norm.weight", (hidden,)
    for layer, kind in enumerate(config["layer_types"]):
        yield from ((f"layers.{layer}.{name}", shape) for name, shape in (common | mixers[kind]).items())


def write_model(folder: Path, tiny: bool) -> None:
    whole = json.loads((SMALL / "config.json").read_text())
    config = whole["text_config"]
    config |= {"vocab_size": VOCABULARY, "eos_token_id": MERGED_TOKENS} | ({} if tiny else SHAPE)
    config["layer_types"] *= config["num_hidden_layers"] // 4
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(whole))
    (folder / "tokenizer.json").write_text(json.dumps(make_tokenizer()))

    header, sizes = {}, [0]
    for name, shape in tensor_shapes(config):
        sizes.append(sizes[-1] + 2 * math.prod(shape))
        header[f"model.language_model.{name}"] = {"dtype": "BF16", "shape": shape, "data_offsets": sizes[-2:]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    # A prime number of values, so that no two rows are equal when they are repeated.
    values = np.random.default_rng(0).standard_normal(4_000_037, np.float32) / math.sqrt(
        config["hidden_size"]
    )
    pool = (values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        for index, (_, shape) in enumerate(tensor_shapes(config)):
            np.resize(np.roll(pool, 7919 * index), shape).tofile(file)


if __name__ == "__main__":
    write_model(Path(sys.argv[1]), "--tiny" in sys.argv)
