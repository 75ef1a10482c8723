"""What a chat takes and gives, in a conversation or through a scheduler."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from . import _arguments as arguments
from . import _structs as c
from ._arguments import Messages, TemplateOptions
from ._completion import StopReason
from ._constraint import JsonSchema
from ._decoding import Decoding, decoding_to_c
from ._errors import BadInputError
from ._model import Model


class ReplyOptions(Decoding, TemplateOptions, total=False):
    """Keyword arguments of a reply. Those of `Decoding` that are left out are the checkpoint's."""

    max_tokens: int | None
    """The limit, reasoning included. Without it, 32768."""
    thinking: bool | None
    """Whether the reply begins with reasoning. Without it, the model's template decides."""
    stop: str | Iterable[str] | None
    """The reply ends before the first of these strings that it completes."""
    json_schema: JsonSchema | None
    """The content is JSON of this schema, unless a limit cuts it short. It needs llguidance."""


class _Number(float):
    """A float that prints with every digit that the model wrote."""

    def __init__(self, digits: str) -> None:
        self._digits = digits

    def __repr__(self) -> str:
        return self._digits


def read_json(text: bytes) -> Any:
    return json.loads(text, parse_float=lambda x: float(x) if repr(float(x)) == x else _Number(x))


@dataclass(frozen=True)
class ToolCall:
    """A function that the model asks you to call."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """The assistant's message."""

    content: str
    reasoning: str
    tool_calls: list[ToolCall]
    stop_reason: StopReason
    tokens: list[int]
    """All that were generated."""
    prompt_tokens: int
    """Of the whole conversation before this reply."""
    cached_tokens: int = field(compare=False)
    """Those of them that came from the prefix cache."""
    seed: int | None = field(default=None, compare=False)
    """With it, the same turn draws the same tokens. None from `read`."""
    passes: int = field(default=0, compare=False)
    """Through the model, after the prompt's. Each gives a token, and one more for each accepted draft."""
    drafts_proposed: int = field(default=0, compare=False)
    drafts_accepted: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return self.content


class ReplyPlan(NamedTuple):
    """What Python settles before the library is asked for a reply."""

    thinking: bool | None
    """None leaves it to the built-in format."""
    prompt: list[int] | None
    """None if the format is built in."""
    decoding: c.Decoding
    max_tokens: int


def chat_of(messages: str | Messages, given: Mapping[str, Any]) -> dict[str, Any]:
    """A string stands for a user's message."""
    return arguments.chat(
        [{"role": "user", "content": messages}] if isinstance(messages, str) else messages, given
    )


def render(model: Model, chat: dict[str, Any], thinking: bool | None) -> tuple[bool | None, list[int] | None]:
    """The first two fields of a `ReplyPlan`."""
    arguments.thinking(thinking)
    if not model._template:
        asked = chat.get("chat_template_kwargs", {}).get("enable_thinking")
        return arguments.or_default(thinking, asked), None
    rendered = model._template.render(arguments.chat_json(chat), thinking)
    return rendered.thinking, model._encode_pieces(rendered.pieces)


def chat_defaults(model: Model, thinking: bool | None, given: Mapping[str, Any]) -> Decoding:
    try:
        return model._chat_decoding(thinking)
    except BadInputError:
        # Whoever gives a temperature can do without a checkpoint's sampling that is not supported.
        if "temperature" not in given:
            raise
        return {}


def plan_reply(model: Model, chat: dict[str, Any], given: Mapping[str, Any]) -> ReplyPlan:
    thinking, prompt = render(model, chat, given.get("thinking"))
    defaults = chat_defaults(model, thinking, given)
    max_tokens = arguments.integer("max_tokens", given.get("max_tokens", 32768), 1)
    return ReplyPlan(thinking, prompt, decoding_to_c(given, defaults), max_tokens)
