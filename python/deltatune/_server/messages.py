"""Anthropic's /v1/messages."""

import json
import re
from collections.abc import Iterable, Iterator

from .fields import ApiError, ContextError, Field, Json
from .protocol import Translator, error_type
from .query import Choice, Piece, Query, new_id, past_call, text_of

# Claude Code's differs in every request, so no prefix after it would be found in the cache.
_BILLING_LINE = re.compile(r"\Ax-anthropic-billing-header:.*\n*")
_ERROR_TYPES = {404: "not_found_error", 413: "request_too_large", 500: "api_error", 503: "api_error"}
_STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use"}


class Messages(Translator):
    def __init__(self, body: Field, model: str) -> None:
        super().__init__(body, model)
        messages = [message for given in body["messages"].required() for message in _messages(given)]
        if system := _system_text(body["system"]):
            messages.insert(0, {"role": "system", "content": system})
        query = self.query = Query(body["messages"], messages)
        query.continues = bool(messages) and messages[-1]["role"] == "assistant"
        for name in ("mcp_servers", "container"):
            body[name].unsupported()
        query.read_sampling(body)
        query.read_stop(body["stop_sequences"])
        query.max_tokens = body["max_tokens"].integer(1)
        query.read_thinking(body["output_config"]["effort"], body["chat_template_kwargs"])
        if not body["chat_template_kwargs"]["enable_thinking"]:
            query.thinking = body["thinking"]["type"].string() not in (None, "disabled")
        output = body["output_config"]["format"] or body["output_format"]
        query.read_format(output["type"], output["schema"])

        for tool in body["tools"]:
            if tool["type"].string() in (None, "custom"):  # Hosted tools are not offered to the model.
                query.add_tool(tool, "input_schema")
        choice = body["tool_choice"]
        mode = choice["type"].one_of("auto", "any", "tool", "none")
        query.choose_tools(
            choice,
            "required" if mode in ("any", "tool") else mode,
            [choice["name"]] if mode == "tool" else None,
        )
        query.single_call = bool(choice["disable_parallel_tool_use"].boolean()) or mode == "tool"

        self._id = new_id("msg_")
        self._blocks: list[Json] = []
        self._open_type: str | None = None
        self._index = -1

    def begin(self, choices: list[Choice]) -> Iterable[Json]:
        usage = {"input_tokens": choices[0].prompt_tokens, "output_tokens": 0}
        message: Json = self._message() | {
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": usage,
        }
        return [{"type": "message_start", "message": message}]

    def add(self, choice: Choice, piece: Piece) -> Iterable[Json]:
        if piece.kind in ("reasoning", "content"):
            kind = "thinking" if piece.kind == "reasoning" else "text"
            if self._open_type != kind:
                yield from self._open(
                    {"type": kind, kind: ""} | ({"signature": ""} if kind == "thinking" else {})
                )
            self._blocks[-1][kind] += piece.text
            yield self._delta({"type": f"{kind}_delta", kind: piece.text})
        elif piece.kind == "call":
            call = choice.calls[piece.call_index]
            yield from self._open({"type": "tool_use", "id": call.id, "name": call.name, "input": {}})
        elif piece.kind == "arguments":
            yield self._delta({"type": "input_json_delta", "partial_json": piece.text})
        else:
            yield from self._close()
        if piece.kind == "call_end":
            block, call = self._blocks.pop(), choice.calls[piece.call_index]
            if call.is_complete:
                self._blocks.append(block | {"input": json.loads(call.arguments)})

    def finish(self, choices: list[Choice]) -> Iterable[Json]:
        yield {"type": "message_delta", "delta": _ending(choices[0]), "usage": _usage(choices[0])}
        yield {"type": "message_stop"}

    def whole(self, choices: list[Choice]) -> Json:
        return self._message() | {"content": self._blocks, **_ending(choices[0]), "usage": _usage(choices[0])}

    def keep_alive(self) -> str:
        return self.frame({"type": "ping"})

    @staticmethod
    def error(error: ApiError) -> Json:
        message = error.message
        if isinstance(error, ContextError):
            message = f"prompt is too long: {error.tokens} tokens > {error.limit} maximum"
        kind = _ERROR_TYPES.get(error.status, error_type(error.status))
        return {"type": "error", "error": {"type": kind, "message": message}}

    def _message(self) -> Json:
        return {"id": self._id, "type": "message", "role": "assistant", "model": self.model}

    def _delta(self, delta: Json) -> Json:
        return {"type": "content_block_delta", "index": self._index, "delta": delta}

    def _open(self, block: Json) -> Iterator[Json]:
        yield from self._close()
        self._open_type = block["type"]
        self._index += 1
        self._blocks.append(block)
        yield {"type": "content_block_start", "index": self._index, "content_block": block}

    def _close(self) -> Iterator[Json]:
        if self._open_type == "thinking":  # Clients drop thinking that has no signature. It is never checked.
            self._blocks[-1]["signature"] = self._id
            yield self._delta({"type": "signature_delta", "signature": self._id})
        if self._open_type:
            yield {"type": "content_block_stop", "index": self._index}
        self._open_type = None


def _ending(choice: Choice) -> Json:
    if choice.stop_string and choice.finish_reason == "stop":
        return {"stop_reason": "stop_sequence", "stop_sequence": choice.stop_string}
    return {"stop_reason": _STOP_REASONS[choice.finish_reason or "stop"], "stop_sequence": None}


def _usage(choice: Choice) -> Json:
    return {
        "input_tokens": choice.prompt_tokens - choice.cached_tokens,
        "cache_read_input_tokens": choice.cached_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": choice.tokens,
    }


def _system_text(content: Field) -> str:
    return _BILLING_LINE.sub("", text_of(content, "text", separator="\n\n"))


def _messages(given: Field) -> Iterator[Json]:
    """A user's message may hold tools' results, which are messages of their own in a chat."""
    role, content = (
        given["role"].required().one_of("user", "assistant", "system"),
        given["content"].required(),
    )
    if role == "system" or isinstance(content.value, str):
        yield {"role": role, "content": _system_text(content) if role == "system" else content.text()}
        return
    texts, thoughts, calls = [], [], []
    for block in content:
        kind = block["type"].text()
        if kind == "text":
            texts.append(block["text"].text())
        elif kind == "tool_result" and role == "user":
            result = text_of(block["content"], "text", separator="\n\n")
            yield {"role": "tool", "tool_call_id": block["tool_use_id"].string(), "content": result}
        elif kind == "tool_use" and role == "assistant":
            calls.append(past_call(block["id"], block["name"].text(), block["input"]))
        elif kind == "thinking" and role == "assistant":
            thoughts.append(block["thinking"].text())
        elif kind != "redacted_thinking":
            block.refuse(f"is of the type {kind[:40]}, which is not supported in the {role}'s message")
    if role == "assistant":
        yield {
            "role": role,
            "content": "\n\n".join(texts),
            "reasoning_content": "\n\n".join(thoughts) or None,
            "tool_calls": calls,
        }
    elif texts:
        yield {"role": role, "content": "\n\n".join(texts)}
