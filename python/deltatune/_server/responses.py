"""OpenAI's /v1/responses, without stored state."""

import itertools
import json
from collections.abc import Iterable, Iterator

from .fields import ApiError, Field, Json
from .protocol import Translator
from .query import Call, Choice, Piece, Query, new_id, past_call, text_of

_TEXTS = ("input_text", "output_text", "text", "refusal")
_FREE_TEXT = {"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"]}
_EVENT_NAMES = {
    "message": "output_text",
    "reasoning": "reasoning_text",
    "function_call": "function_call_arguments",
}


class Responses(Translator):
    def __init__(self, body: Field, model: str) -> None:
        super().__init__(body, model)
        for name in ("previous_response_id", "conversation", "prompt", "background"):
            body[name].unsupported()
        body["truncation"].unsupported("disabled")
        query = self.query = Query(body["input"].required(), _messages(body))
        query.read_sampling(body)
        query.max_tokens = body["max_output_tokens"].integer(1)
        query.read_thinking(body["reasoning"]["effort"], body["chat_template_kwargs"])
        query.read_format(body["text"]["format"]["type"], body["text"]["format"]["schema"])
        if body["top_logprobs"].value or any(
            each.value == "message.output_text.logprobs" for each in body["include"]
        ):
            query.top_logprobs = body["top_logprobs"].integer(0, 20) or 0

        self._declared: dict[str, Json] = {}  # What a call's item says of each tool.
        self._read_tools(body["tools"])
        choice = body["tool_choice"]
        if isinstance(choice.value, dict):
            choice["type"].one_of("function", "custom")
            query.choose_tools(choice, "required", [choice["name"]])
        else:
            query.choose_tools(choice, choice.one_of("auto", "none", "required"))
        query.single_call = body["parallel_tool_calls"].boolean() is False or query.callable is not None

        self._id = new_id("resp_")
        self._numbers = itertools.count()
        self._output: list[Json] = []
        self._item: Json | None = None

    def _read_tools(self, tools: Field, namespace: str | None = None) -> None:
        """Hosted tools, such as web search, are not offered to the model."""
        for tool in tools:
            kind = tool["type"].text()
            if kind == "namespace":
                self._read_tools(tool["tools"], tool["name"].text())
            elif kind in ("function", "custom"):
                self.query.add_tool(tool, prefix=f"{namespace}." if namespace else "")
                added = self.query.tools[-1]
                declared = self._declared[added["name"]] = {"name": tool["name"].text()}
                if namespace:
                    declared["namespace"] = namespace
                if kind == "custom":
                    added["parameters"], declared["type"] = _FREE_TEXT, "custom_tool_call"

    def begin(self, choices: list[Choice]) -> Iterable[Json]:
        return [
            self._event(name, response=self._response("in_progress")) for name in ("created", "in_progress")
        ]

    def add(self, choice: Choice, piece: Piece) -> Iterable[Json]:
        if piece.kind == "call":
            yield from self._open_call(choice.calls[piece.call_index])
        elif piece.kind == "call_end":
            yield from self._close(
                "completed" if choice.calls[piece.call_index].is_complete else "incomplete"
            )
        elif piece.kind == "end":
            if self._item and self._item["type"] == "message":
                self._item["content"][0]["logprobs"] += [each.entry() for each in piece.logprobs]
            yield from self._close("incomplete" if choice.finish_reason == "length" else "completed")
        elif piece.kind == "arguments":
            self._output[-1]["arguments"] += piece.text
            if self._output[-1]["type"] == "function_call":
                yield self._item_event("function_call_arguments.delta", delta=piece.text)
        else:
            yield from self._add_text(piece)

    def finish(self, choices: list[Choice]) -> Iterable[Json]:
        response = self.whole(choices)
        return [self._event(response["status"], response=response)]

    def whole(self, choices: list[Choice]) -> Json:
        (choice,) = choices
        is_cut = choice.finish_reason == "length"
        return self._response("incomplete" if is_cut else "completed") | {
            "output": self._output,
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "usage": {
                "input_tokens": choice.prompt_tokens,
                "input_tokens_details": {"cached_tokens": choice.cached_tokens},
                "output_tokens": choice.tokens,
                "output_tokens_details": {"reasoning_tokens": choice.reasoning_tokens},
                "total_tokens": choice.prompt_tokens + choice.tokens,
            },
        }

    def keep_alive(self) -> str:
        """An event, as a comment would not reach the idle timer of a client that waits for events."""
        return self.frame(self._event("in_progress", response=self._response("in_progress")))

    def failure(self, error: ApiError) -> Json:
        details = {
            "code": error.code or ("invalid_prompt" if error.status < 500 else "server_error"),
            "message": error.message,
        }
        return self._event("failed", response=self._response("failed") | {"error": details})

    def _add_text(self, piece: Piece) -> Iterator[Json]:
        kind = "message" if piece.kind == "content" else "reasoning"
        if self._item is None or self._item["type"] != kind:
            part: Json = {"type": _EVENT_NAMES[kind], "text": ""}
            if kind == "message":
                yield from self._open(
                    {"id": new_id("msg_"), "type": kind, "role": "assistant", "content": []}
                )
                part |= {"annotations": [], "logprobs": []}
            else:
                yield from self._open({"id": new_id("rs_"), "type": kind, "summary": [], "content": []})
            yield self._item_event("content_part.added", content_index=0, part=part)
            self._output[-1]["content"].append(part)
        part, logprobs = self._output[-1]["content"][0], [each.entry() for each in piece.logprobs]
        part["text"] += piece.text
        if logprobs:
            part["logprobs"] += logprobs
        yield self._item_event(
            f"{_EVENT_NAMES[kind]}.delta", content_index=0, delta=piece.text, logprobs=logprobs
        )

    def _open_call(self, call: Call) -> Iterator[Json]:
        item = {
            "id": new_id("fc_"),
            "type": "function_call",
            "call_id": call.id,
            "name": call.name,
            "arguments": "",
        }
        item |= self._declared.get(call.name, {})
        return self._open(item | ({} if item["type"] == "function_call" else {"input": ""}))

    def _open(self, item: Json) -> Iterator[Json]:
        yield from self._close("completed")
        self._item = item | {"status": "in_progress"}
        self._output.append(self._item)
        yield self._event("output_item.added", output_index=len(self._output) - 1, item=self._item)

    def _close(self, status: str) -> Iterator[Json]:
        if (item := self._item) is None:
            return
        self._item, item["status"] = None, status
        if item["type"] == "function_call":
            yield self._item_event(
                "function_call_arguments.done", name=item["name"], arguments=item["arguments"]
            )
        elif item["type"] == "custom_tool_call":
            written = item.pop("arguments")
            item["input"] = str(json.loads(written).get("input", "")) if status == "completed" else ""
        else:
            part = item["content"][0]
            name = f"{_EVENT_NAMES[item['type']]}.done"
            yield self._item_event(
                name, content_index=0, text=part["text"], logprobs=part.get("logprobs", [])
            )
            yield self._item_event("content_part.done", content_index=0, part=part)
        yield self._event("output_item.done", output_index=len(self._output) - 1, item=item)

    def _event(self, kind: str, /, **fields: object) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}

    def _item_event(self, kind: str, /, **fields: object) -> Json:
        return self._event(kind, item_id=self._output[-1]["id"], output_index=len(self._output) - 1, **fields)

    def _response(self, status: str) -> Json:
        return {
            "id": self._id,
            "object": "response",
            "created_at": self.created,
            "model": self.model,
            "status": status,
            "output": [],
            "error": None,
            "store": False,
            "tools": self.body["tools"].value or [],
            "tool_choice": self.body["tool_choice"].value or "auto",
            "parallel_tool_calls": not self.query.single_call,
        }


def _messages(body: Field) -> list[Json]:
    messages: list[Json] = []
    if instructions := body["instructions"].string():
        messages.append({"role": "system", "content": instructions})
    if isinstance(body["input"].value, str):
        return [*messages, {"role": "user", "content": body["input"].text()}]

    def reply() -> Json:
        """A reply's reasoning, text and calls come as an item each."""
        if not messages or messages[-1]["role"] != "assistant":
            messages.append({"role": "assistant", "content": "", "tool_calls": []})
        return messages[-1]

    for item in body["input"]:
        kind = item["type"].string() or "message"
        if kind == "message":
            role = item["role"].required().one_of("system", "developer", "user", "assistant")
            text = text_of(item["content"].required(), *_TEXTS, separator="\n")
            if role == "assistant":
                reply()["content"] = "\n\n".join(filter(None, [reply()["content"], text]))
            else:
                messages.append({"role": role, "content": text})
        elif kind == "reasoning":
            if text := text_of(item["content"], "reasoning_text", "text") or text_of(
                item["summary"], "summary_text"
            ):
                reply()["reasoning_content"] = reply().get("reasoning_content", "") + text
        elif kind in ("function_call", "custom_tool_call"):
            name = ".".join(filter(None, [item["namespace"].string(), item["name"].text()]))
            given = item["arguments"] if kind == "function_call" else Field({"input": item["input"].text()})
            reply()["tool_calls"].append(past_call(item["call_id"], name, given))
        elif kind in ("function_call_output", "custom_tool_call_output"):
            output = text_of(item["output"], *_TEXTS, separator="\n")
            messages.append({"role": "tool", "tool_call_id": item["call_id"].string(), "content": output})
        else:
            item.refuse(f"is of the type {kind[:40]}, which is not supported")
    return messages
