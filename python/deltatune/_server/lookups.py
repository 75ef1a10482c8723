"""The endpoints that generate nothing. Each takes a body, and runs off the event loop."""

import base64

import numpy as np

from .completions import ChatCompletions
from .engine import Engine
from .fields import Field, Json
from .messages import Messages
from .query import token_lists

MAX_EMBEDDED_TEXTS, MAX_EMBEDDED_TOKENS = 2048, 300_000


def embeddings(engine: Engine, body: Field) -> Json:
    given = body["input"]
    body["dimensions"].unsupported(engine.model.info.hidden_size)
    as_base64 = body["encoding_format"].one_of("float", "base64") == "base64"
    texts = [engine.encode(text, given) for text in token_lists(given, MAX_EMBEDDED_TEXTS)]
    if (tokens := sum(map(len, texts))) > MAX_EMBEDDED_TOKENS:
        given.refuse(f"has {tokens} tokens in all, and the limit is {MAX_EMBEDDED_TOKENS}")
    rows = engine.model.embed(texts)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
    vectors = (base64.b64encode(row.tobytes()).decode() if as_base64 else row.tolist() for row in rows)
    return {
        "object": "list",
        "model": engine.name,
        "data": [{"object": "embedding", "index": i, "embedding": each} for i, each in enumerate(vectors)],
        "usage": {"prompt_tokens": tokens, "total_tokens": tokens},
    }


def tokenize(engine: Engine, body: Field) -> Json:
    if body["messages"]:
        tokens = engine.render(ChatCompletions(body, engine.name).query)
    else:
        tokens = engine.model.encode(body["prompt"].text())
    return {"count": len(tokens), "max_model_len": engine.context, "tokens": tokens}


def count_tokens(engine: Engine, body: Field) -> Json:
    return {"input_tokens": len(engine.render(Messages(body, engine.name).query))}
