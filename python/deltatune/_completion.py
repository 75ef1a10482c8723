"""What generating takes and gives, on a sequence or through a scheduler."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from . import _structs as c
from ._constraint import JsonSchema
from ._decoding import Decoding, decoding_to_c, options_given
from ._native import Function, borrowed, destructor, text_at

Floats: TypeAlias = NDArray[np.float32]
StopReason: TypeAlias = Literal["end_token", "capacity", "limit", "callback", "cancelled", "stop_string"]
STOP_REASONS: tuple[StopReason, ...] = get_args(StopReason)

_free = destructor("completion")


class CompletionOptions(Decoding, total=False):
    """Keyword arguments of a completion: those of `Decoding`, and these."""

    top_log_probabilities: int | None
    """How many of the likeliest tokens to report at each step, up to 256."""
    stop: str | Iterable[str] | None
    """The text ends before the first of these that it completes. The ids include those that spell it."""
    ignore_end_tokens: bool | None
    """Go on past them."""
    prompt_logits: bool | None
    """Report the row of logits that the first token is chosen from."""
    json_schema: JsonSchema | None
    """The text is JSON of this schema, unless a limit cuts it short. It needs llguidance."""


class TokenProbability(NamedTuple):
    """By the model's own logits, before any option has changed them."""

    token: int
    log_probability: float


class GeneratedToken(NamedTuple):
    """A token, and the whole characters that it completes. The rest needs `top_log_probabilities`."""

    token: int
    text: str
    log_probability: float
    likeliest: list[TokenProbability]


@dataclass(frozen=True)
class Completion:
    """What was generated, and why it ended. The fields that were not asked for are None."""

    text: str
    tokens: list[int]
    stop_reason: StopReason
    log_probabilities: Floats | None = field(default=None, compare=False)
    likeliest: list[list[TokenProbability]] | None = None
    prompt_logits: Floats | None = field(default=None, compare=False)
    seed: int = field(default=0, compare=False)
    """With it, the same call draws the same tokens."""
    cached_tokens: int = field(default=0, compare=False)
    """The prompt's tokens that came from the prefix cache. 0 on a sequence."""
    passes: int = field(default=0, compare=False)
    """Through the model, after the prompt's. Each gives a token, and one more for each accepted draft."""
    drafts_proposed: int = field(default=0, compare=False)
    drafts_accepted: int = field(default=0, compare=False)


class TokenStream(Iterator[str]):
    """Yields each token's text, which is empty while a character or a stop string is incomplete."""

    def __init__(self, tokens: Iterator[GeneratedToken], finish: Callable[[], Completion]) -> None:
        self._tokens, self._finish = tokens, finish

    def __next__(self) -> str:
        return next(self._tokens).text

    def tokens(self) -> Iterator[GeneratedToken]:
        """Yields the same tokens with their ids and probabilities."""
        return self._tokens

    def finish(self) -> Completion:
        """Generates no more, and gives all that has been generated."""
        self._tokens = iter(())
        return self._finish()


def options_to_c(max_tokens: int | None, options: CompletionOptions) -> c.CompletionOptions:
    given = options_given(options, CompletionOptions)
    decoding = decoding_to_c(given)
    decoding.top_log_probabilities = arguments.integer(
        "top_log_probabilities", given.get("top_log_probabilities", 0)
    )
    return c.CompletionOptions(
        max_tokens=arguments.integer("max_tokens", arguments.or_default(max_tokens, 256)),
        decoding=decoding,
        ignore_end_tokens=given.get("ignore_end_tokens", False),
        prompt_logits=given.get("prompt_logits", False),
    )


def _probabilities(given: list[c.TokenProbability]) -> list[TokenProbability]:
    return [TokenProbability(each.token, each.log_probability) for each in given]


def token_from_c(given: c.GeneratedToken) -> GeneratedToken:
    likeliest = _probabilities(given.likeliest[: given.likeliest_count]) if given.likeliest_count else []
    return GeneratedToken(given.token, text_at(given.text, given.text_size), given.log_probability, likeliest)


def token_from_event(event: dict[str, Any]) -> GeneratedToken:
    likeliest = [TokenProbability(**each) for each in event.get("likeliest", ())]
    return GeneratedToken(event["token"], event["text"], event.get("log_probability", math.nan), likeliest)


def completion_from(
    create: Function, source: object, vocabulary: int, seed: int, cached_tokens: int = 0
) -> Completion:
    def floats(pointer: Any, count: int) -> Floats | None:
        return np.ctypeslib.as_array(pointer, (count,)).copy() if pointer else None

    with borrowed(c.Completion, _free, create, source) as given:
        width = given.likeliest_per_token
        rows = (given.likeliest[index * width : (index + 1) * width] for index in range(given.count))
        return Completion(
            text=text_at(given.text, given.text_size),
            tokens=given.tokens[: given.count],
            stop_reason=STOP_REASONS[given.stop_reason],
            log_probabilities=floats(given.log_probabilities, given.count),
            likeliest=[_probabilities(row) for row in rows] if width else None,
            prompt_logits=floats(given.prompt_logits, vocabulary),
            seed=seed,
            cached_tokens=cached_tokens,
            passes=given.passes,
            drafts_proposed=given.drafts_proposed,
            drafts_accepted=given.drafts_accepted,
        )
