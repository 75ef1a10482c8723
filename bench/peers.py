"""Time the peers' prefill on one checkpoint.

    python3 peers.py q08 --peers floor,stack,transformers --tokens 520,2048,8192

floor           the model's cuBLAS products and its attention alone, nothing between them
stack           stack.py in a CUDA graph (needs fla-core); also times its DeltaNet kernel alone
transformers    as installed: with flash-linear-attention where that can be imported

Prints one JSON object a line. Times are medians of device events, in milliseconds.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from stack import Stack, attend
from torch.nn.attention import SDPBackend
from transformers import AutoModelForCausalLM

Call = Callable[[], Any]
Row = dict[str, Any]


def median_ms(call: Call) -> float:
    """Median of at least three runs, and of as many as fit in half a second."""
    call()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 500 and len(times) < 200):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return round(statistics.median(times), 4)


def settled_ms(call: Call, tokens: int) -> float:
    """As `deltatune bench` times a whole pass: a long one only once the card has met its power limit."""
    end = time.monotonic() + (1.3 if tokens >= 2048 else 0)
    while time.monotonic() < end:
        call()
        torch.cuda.synchronize()
    return median_ms(call)


def graphed(call: Call) -> Call:
    call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()
    return lambda: (graph.replay(), result)  # The graph writes to the result, which must stay alive.


def layer_ms(layer: Call) -> float:
    """Six layers in one graph, as in a model, so that the graph's launch hardly counts."""
    return median_ms(graphed(lambda: [layer() for _ in range(6)])) / 6


def noise(*shape: int) -> torch.Tensor:
    return torch.randn(*shape, device="cuda", dtype=torch.bfloat16)


def fastest_attention(config: Any, n: int) -> tuple[float, SDPBackend]:
    q = noise(1, n, config.num_attention_heads, 256)
    k, v = (noise(1, n, config.num_key_value_heads, 256) for _ in range(2))
    timed = []
    for backend in (SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION):
        try:
            timed.append((layer_ms(partial(attend, q, k, v, backend)), backend))
        except RuntimeError:  # this backend has no kernel for the shape
            continue
    return min(timed, key=lambda pair: pair[0])


def floor(model: Any, prompts: list[torch.Tensor]) -> Iterator[Row]:
    weights = [w for layer in Stack(model).matrices for w in layer]
    for tokens in prompts:
        n = tokens.numel()
        inputs = {k: noise(n, k) for k in {w.shape[1] for w in weights}}

        def products(inputs: dict[int, torch.Tensor] = inputs) -> None:
            for w in weights:
                F.linear(inputs[w.shape[1]], w)
            model.lm_head(inputs[model.config.hidden_size][-1])

        gemm_ms = settled_ms(graphed(products), n)
        attention_ms, backend = fastest_attention(model.config, n)
        yield {
            "tokens": n,
            "ms": round(gemm_ms + model.config.layer_types.count("full_attention") * attention_ms, 4),
            "gemm_ms": gemm_ms,
            "attention_layer_ms": round(attention_ms, 4),
            "attention": backend.name,
        }


def stack(model: Any, prompts: list[torch.Tensor]) -> Iterator[Row]:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    runner, config = Stack(model), model.config

    def kernel_ms(n: int) -> float:
        heads = config.linear_num_value_heads
        q, k = (F.normalize(noise(1, n, config.linear_num_key_heads, 128), dim=-1) for _ in range(2))
        inputs = (
            q,
            k,
            noise(1, n, heads, 128),
            -noise(1, n, heads).float().abs() / 16,
            noise(1, n, heads).sigmoid(),
        )
        return layer_ms(partial(chunk_gated_delta_rule, *inputs, output_final_state=True))

    kernel_ms(8192)  # FLA tunes itself once, on the first length it sees; a short one would handicap it
    for tokens in prompts:
        n = tokens.numel()
        backend = fastest_attention(config, n)[1]
        call = graphed(partial(runner.prefill, tokens, backend))
        yield {"tokens": n, "ms": settled_ms(call, n), "deltanet_layer_ms": round(kernel_ms(n), 4)}


def transformers(model: Any, prompts: list[torch.Tensor]) -> Iterator[Row]:
    for tokens in prompts:

        def call(t: torch.Tensor = tokens) -> torch.Tensor:
            return model(t[None], logits_to_keep=1).logits[0, 0]

        yield {"tokens": tokens.numel(), "ms": settled_ms(call, tokens.numel())}


PEERS = {"floor": floor, "stack": stack, "transformers": transformers}


def prompt(n: int, vocabulary: int) -> torch.Tensor:
    return torch.randint(vocabulary, (n,), generator=torch.Generator().manual_seed(n)).cuda()


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkpoint")
    parser.add_argument("--peers", default="floor,stack,transformers")
    parser.add_argument("--tokens", default="520,2048,8192")
    args = parser.parse_args()
    model = AutoModelForCausalLM.from_pretrained(args.checkpoint, dtype=torch.bfloat16).cuda()
    prompts = [prompt(int(n), model.config.vocab_size) for n in args.tokens.split(",")]
    for name in args.peers.split(","):
        for row in PEERS[name](model, prompts):
            print(json.dumps({"peer": name, **row, "gpu": torch.cuda.get_device_name()}), flush=True)


if __name__ == "__main__":
    main()
