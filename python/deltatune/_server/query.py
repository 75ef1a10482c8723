"""The one request that all protocols translate to, what comes back, and the fields that they share."""

import json
import secrets
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .fields import MAX_CHOICES, MAX_STOP_LENGTH, MAX_STOPS, Field, Json

_EFFORTS = {
    "minimal": "low",
    "low": "low",
    "medium": "medium",
    "high": "xhigh",
    "xhigh": "xhigh",
    "max": "xhigh",
}
_RANGES = {
    "temperature": (0, 100),
    "top_p": (0, 1),
    "min_p": (0, 1),
    "presence_penalty": (-2, 2),
    "frequency_penalty": (-2, 2),
    "repetition_penalty": (0.01, 100),
}


@dataclass
class Query:
    source: Field
    """The field that holds the prompt."""
    messages: list[Json] | None = None
    prompts: list[str | list[int]] = field(default_factory=list)
    """In place of messages."""
    continues: bool = False
    thinking: bool | None = None
    template_variables: Json = field(default_factory=dict)

    tools: list[Json] = field(default_factory=list)
    """Each has a `name`, and may have a `description` and `parameters`."""
    must_call: bool = False
    callable: list[str] | None = None
    """The names that a call may have. None leaves that to the model."""
    single_call: bool = False
    schema: Field | None = None

    n: int = 1
    max_tokens: int | None = None
    decoding: Json = field(default_factory=dict)
    stop: list[str] = field(default_factory=list)
    ignore_end_tokens: bool = False
    top_logprobs: int | None = None
    """None asks for no log-probabilities, and 0 for the chosen token's alone."""
    cache_salt: str = ""

    def read_sampling(self, body: Field) -> None:
        values: Json = {name: body[name].number(*bounds) for name, bounds in _RANGES.items()}
        if (top_k := body["top_k"].integer(-1)) is not None:
            values["top_k"] = max(top_k, 0)
        if values["top_p"] is not None:
            values["top_p"] = max(values["top_p"], 1e-9)  # Which keeps the likeliest token alone.
        if (seed := body["seed"].integer(-(2**63), 2**64 - 1)) is not None:
            values["seed"] = seed % 2**64
        values["logit_bias"] = _logit_bias(body["logit_bias"])
        self.decoding = {name: value for name, value in values.items() if value is not None}
        self.ignore_end_tokens = bool(body["ignore_eos"].boolean())
        self.cache_salt = body["cache_salt"].string() or ""
        if not self.ignore_end_tokens:
            body["min_tokens"].unsupported()

    def read_n(self, n: Field) -> None:
        self.n = n.integer(1, MAX_CHOICES // max(len(self.prompts), 1)) or 1

    def read_stop(self, stop: Field) -> None:
        entries = [stop] if isinstance(stop.value, str) else list(stop)
        self.stop = [text for entry in entries if (text := entry.string())]
        if len(self.stop) > MAX_STOPS or any(len(text) > MAX_STOP_LENGTH for text in self.stop):
            stop.refuse(f"may hold {MAX_STOPS} strings of {MAX_STOP_LENGTH} characters")

    def read_thinking(self, effort: Field, variables: Field) -> None:
        if word := effort.one_of("none", *_EFFORTS):
            self.thinking = word != "none"
        if word in _EFFORTS:
            self.template_variables["reasoning_effort"] = _EFFORTS[word]
        self.template_variables |= variables.object() or {}
        if variables["enable_thinking"]:
            self.thinking = variables["enable_thinking"].boolean()

    def read_format(self, kind: Field, schema: Field) -> None:
        """`schema` counts only for the kind "json_schema"."""
        word = kind.one_of("text", "json_object", "json_schema")
        if word == "json_object":
            self.schema = Field({"type": "object"}, kind.path)
        elif word == "json_schema":
            schema.required().object()
            self.schema = schema

    def add_tool(self, function: Field, parameters: str = "parameters", prefix: str = "") -> None:
        name = prefix + function["name"].text()
        if not name or set(name) & set("<>\n"):
            function["name"].refuse("must not be empty, or hold <, > or a line break")
        tool = {
            "name": name,
            "description": function["description"].string(),
            "parameters": function[parameters].object(),
        }
        self.tools.append({key: value for key, value in tool.items() if value is not None})

    def choose_tools(self, choice: Field, mode: str | None, names: list[Field] | None = None) -> None:
        """`mode` is one of OpenAI's words."""
        known = [tool["name"] for tool in self.tools]
        if mode == "none":
            self.tools = []
        self.must_call = mode == "required"
        if self.must_call and not known:
            choice.refuse("asks for a call, but there are no tools")
        if names:
            self.callable = [
                each.text() if each.value in known else each.refuse("is not among the tools")
                for each in names
            ]


def _logit_bias(given: Field) -> dict[int, float] | None:
    biases = {}
    for key in given.object() or {}:
        if not (key.isascii() and key.isdigit() and len(key) < 10):
            given.refuse("must have token ids as its keys")
        biases[int(key)] = given[key].required().number(-100, 100) or 0
    return biases or None


def text_of(content: Field, *kinds: str, separator: str = "") -> str:
    """A string, or an array of parts of these types."""
    if not isinstance(content.value, list):
        return content.string() or ""
    texts = []
    for part in content:
        if (kind := part["type"].text()) not in kinds:
            part.refuse(f"is of the type {kind[:40]}, but only text is supported")
        texts.append(part["refusal" if kind == "refusal" else "text"].text())
    return separator.join(texts)


def past_call(call_id: Field, name: str, arguments: Field) -> Json:
    """A call of an earlier reply. One that was cut short comes back unclosed; the content has its text."""
    given: Any = arguments.value
    if not isinstance(given, dict):
        given = (arguments.string() or "").strip() or "{}"
        if not given.startswith("{"):
            arguments.refuse("must hold a JSON object")
        try:
            json.loads(given)
        except (ValueError, RecursionError):
            given = "{}"
    return {"id": call_id.string(), "type": "function", "function": {"name": name, "arguments": given}}


def token_lists(given: Field, most: int) -> list[str | list[int]]:
    """One text, one array of token ids, or an array of either."""

    def is_ids(value: Any) -> bool:
        return isinstance(value, list) and set(map(type, value)) == {int}

    entries = [given] if isinstance(given.required().value, str) or is_ids(given.value) else list(given)
    if not 1 <= len(entries) <= most:
        given.refuse(f"must have 1 to {most} entries")
    return [each.value if is_ids(each.value) else each.text() for each in entries]


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


@dataclass
class Call:
    name: str
    id: str = field(default_factory=lambda: new_id("call_"))
    arguments: str = ""
    is_complete: bool = False


class Logprob(NamedTuple):
    token: bytes
    logprob: float
    top: list["Logprob"]

    @property
    def text(self) -> str:
        return self.token.decode(errors="replace")

    def entry(self) -> Json:
        """As OpenAI's chat and responses have it."""
        own, *top = (
            {"token": each.text, "logprob": each.logprob, "bytes": list(each.token)}
            for each in (self, *self.top)
        )
        return own | {"top_logprobs": top}


@dataclass
class Piece:
    """Some of a choice. A "call" is followed by its "arguments" and a "call_end", with nothing between."""

    kind: Literal["reasoning", "content", "call", "arguments", "call_end", "end"]
    text: str = ""
    logprobs: list[Logprob] = field(default_factory=list)
    call_index: int = 0


@dataclass
class Choice:
    """All of one reply so far."""

    index: int
    prompt_tokens: int
    reasoning: str = ""
    content: str = ""
    calls: list[Call] = field(default_factory=list)
    logprobs: list[Logprob] = field(default_factory=list)
    tokens: int = 0
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    finish_reason: Literal["stop", "length", "tool_calls"] | None = None
    stop_string: str | None = None
