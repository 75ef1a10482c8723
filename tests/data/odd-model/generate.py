"""Write the model in this folder, and what transformers 5.17 makes of it in float32.

It differs from the released models wherever it can: odd widths and head sizes, grouped heads, another
layer order, an untied head, a text-only config, and three shards of three types.
"""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import Qwen3_5ForCausalLM, Qwen3_5TextConfig

FOLDER = Path(__file__).parent
SHARDS = {"half": torch.float16, "brain": torch.bfloat16, "single": torch.float32}


def build_model() -> Qwen3_5ForCausalLM:
    config = Qwen3_5TextConfig(
        vocab_size=101,
        hidden_size=20,
        intermediate_size=27,
        num_hidden_layers=4,
        layer_types=["full_attention", "linear_attention", "full_attention", "linear_attention"],
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=12,
        linear_num_key_heads=2,
        linear_num_value_heads=6,
        linear_key_head_dim=10,
        linear_value_head_dim=7,
        linear_conv_kernel_dim=3,
        rms_norm_eps=1e-3,
        tie_word_embeddings=False,
        eos_token_id=100,
        rope_parameters={"rope_type": "default", "rope_theta": 500.0, "partial_rotary_factor": 0.5},
    )
    model = Qwen3_5ForCausalLM(config).eval()
    for name, weight in model.named_parameters():
        if name.endswith(("A_log", "dt_bias")):
            weight.uniform_(-3.0, 1.0)
        else:
            weight.normal_(0.0, 0.3)
    return model


def save(model: Qwen3_5ForCausalLM) -> None:
    """Also rounds the model's own weights to what is stored."""
    weights = list(model.named_parameters())
    shard_of = {}
    for offset, (stem, dtype) in enumerate(SHARDS.items()):
        stored = {}
        for name, weight in weights[offset :: len(SHARDS)]:
            stored[name] = weight.to(dtype).clone()
            weight.copy_(stored[name])
            shard_of[name] = f"{stem}.safetensors"
        save_file(stored, FOLDER / f"{stem}.safetensors")
    (FOLDER / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shard_of}, indent=1))
    model.config.save_pretrained(FOLDER)


def expect(model: Qwen3_5ForCausalLM, length: int) -> dict[str, list[float]]:
    ids = torch.randint(100, (1, length))
    hidden = model.model(ids).last_hidden_state[0]
    logits = model.lm_head(hidden)
    scores = logits[:-1].log_softmax(-1).gather(1, ids[0, 1:, None])[:, 0]
    results = {"ids": ids[0], "last_logits": logits[-1], "last_hidden": hidden[-1], "scores": scores}
    return {key: [round(x, 6) for x in values.tolist()] for key, values in results.items()}


def main() -> None:
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = build_model()
    save(model)
    cases = [expect(model, length) for length in (2, 19, 150)]
    (FOLDER / "expected.json").write_text(json.dumps({"cases": cases}) + "\n")


if __name__ == "__main__":
    main()
