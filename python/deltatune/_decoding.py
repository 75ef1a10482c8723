"""The keyword arguments that decide each token."""

import math
import secrets
from collections.abc import Mapping
from ctypes import c_float
from typing import Any, TypedDict

from . import _arguments as arguments
from . import _structs as c
from ._arguments import Ids
from ._errors import BadInputError


class Decoding(TypedDict, total=False):
    """Keyword arguments of all calls that generate. Without any, each token is the likeliest.

    None means the default for each.
    """

    temperature: float | None
    """0 always takes the likeliest token. Without it, `top_k`, `top_p` or `min_p` samples at 1."""
    top_k: int | None
    """Keeps this many of the likeliest tokens. 0 keeps all."""
    top_p: float | None
    """Keeps the fewest likeliest tokens whose probabilities reach this."""
    min_p: float | None
    """Keeps the tokens that are at least this fraction as likely as the likeliest."""
    seed: int | None
    """A draw depends on the seed and the position alone. Without one it is fresh, and the result has it."""
    repetition_penalty: float | None
    """Divides the positive logit, and multiplies the negative one, of each token in the sequence."""
    presence_penalty: float | None
    """Taken once from the logit of each token that this call has generated."""
    frequency_penalty: float | None
    """Taken for each time that it has."""
    logit_bias: Mapping[int, float] | None
    """Added to these tokens' logits. Minus infinity bans a token."""
    allowed_tokens: Ids | None
    """No other token is chosen."""


def options_given(options: Mapping[str, Any], known: Any) -> dict[str, Any]:
    """Those that are not None. `known` is the TypedDict of a call's keyword arguments."""
    for name in options:
        if name not in known.__annotations__:
            raise TypeError(f"there is no option {name!r}; give any of {', '.join(known.__annotations__)}")
    return {name: value for name, value in options.items() if value is not None}


def decoding_to_c(given: Mapping[str, Any], defaults: Decoding | None = None) -> c.Decoding:
    """Takes the options of `Decoding` from among any."""
    values: dict[str, Any] = {
        "seed": secrets.randbits(53),
        **(defaults or {}),
        **given,
    }  # JSON keeps 53 bits.
    if (
        "temperature" not in given
        and not values.get("temperature")
        and given.keys() & {"top_k", "top_p", "min_p"}
    ):
        values["temperature"] = 1

    def real(name: str) -> float:
        return arguments.real(name, values.get(name, 0))

    def positive(name: str) -> float:  # In C, 0 would stand for 1.
        if (value := c_float(arguments.real(name, values.get(name, 1))).value) == 0:
            raise BadInputError(f"{name} is 0; give more, or 1 for no effect")
        return value

    bias = values.get("logit_bias") or {}
    if not isinstance(bias, Mapping):
        raise arguments.wrong_type("logit_bias", bias, "a dict of token ids and numbers")
    biases = [
        c.Bias(arguments.integer("a token of logit_bias", token), arguments.real("a bias", value))
        for token, value in bias.items()
    ]
    allowed = c.Tokens()
    if values.get("allowed_tokens") is not None:
        allowed = arguments.tokens("allowed_tokens", values["allowed_tokens"])
        if allowed.count == 0:
            raise BadInputError("allowed_tokens is empty; give at least one, or None for all")

    return c.Decoding(
        sampling=c.Sampling(
            temperature=real("temperature"),
            top_k=arguments.integer("top_k", values.get("top_k", 0)),
            top_p=positive("top_p"),
            seed=arguments.integer("seed", values["seed"], most=2**64 - 1),
        ),
        min_p=real("min_p"),
        repetition_penalty=positive("repetition_penalty"),
        presence_penalty=real("presence_penalty"),
        frequency_penalty=real("frequency_penalty"),
        logit_bias=(c.Bias * len(biases))(*biases),
        logit_bias_count=len(biases),
        allowed_tokens=allowed,
    )


def decoding_to_json(given: c.Decoding) -> dict[str, Any]:
    """As options of deltatune_submit_json."""

    def number(value: float) -> float | str:
        return value if math.isfinite(value) else str(value)

    plain: Mapping[str, Any] = decoding_from_c(given)
    allowed = given.allowed_tokens
    return {
        **{name: number(value) for name, value in plain.items()},
        "seed": given.sampling.seed,
        "logit_bias": {each.token: number(each.bias) for each in given.logit_bias[: given.logit_bias_count]},
        "allowed_tokens": allowed.tokens[: allowed.count] or None,
    }


def decoding_from_c(given: c.Decoding) -> Decoding:
    """Of the fields that a checkpoint can set."""
    return Decoding(
        temperature=given.sampling.temperature,
        top_k=given.sampling.top_k,
        top_p=given.sampling.top_p,
        min_p=given.min_p,
        repetition_penalty=given.repetition_penalty,
        presence_penalty=given.presence_penalty,
        frequency_penalty=given.frequency_penalty,
    )
