"""OpenAI's /v1/completions and /v1/chat/completions."""

from collections import Counter
from collections.abc import Iterable

from .fields import MAX_CHOICES, Field, Json
from .protocol import Translator
from .query import Choice, Logprob, Piece, Query, new_id, past_call, text_of, token_lists


class _Choices(Translator):
    """What the two share."""

    end_of_stream = "data: [DONE]\n\n"
    id: str
    chunk_object: str

    def _read_common(self) -> None:
        body, query = self.body, self.query
        query.read_sampling(body)
        query.read_n(body["n"])
        query.read_stop(body["stop"])
        query.read_format(body["response_format"]["type"], body["response_format"]["json_schema"]["schema"])
        body["best_of"].unsupported(1, query.n)
        body["echo"].unsupported()
        self._streams_usage = body["stream_options"]["include_usage"].boolean()

    def _envelope(self, kind: str, choices: list[Json]) -> Json:
        return {
            "id": self.id,
            "object": kind,
            "created": self.created,
            "model": self.model,
            "choices": choices,
        }

    def _usage(self, choices: list[Choice]) -> Json:
        firsts = choices[:: self.query.n]  # A prompt counts once.
        prompt, completion = sum(each.prompt_tokens for each in firsts), sum(each.tokens for each in choices)
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(each.cached_tokens for each in firsts)},
            "completion_tokens_details": {"reasoning_tokens": sum(each.reasoning_tokens for each in choices)},
        }
        return {"usage": usage}

    def finish(self, choices: list[Choice]) -> Iterable[Json]:
        return [self._envelope(self.chunk_object, []) | self._usage(choices)] if self._streams_usage else []


class Completions(_Choices):
    chunk_object = "text_completion"

    def __init__(self, body: Field, model: str) -> None:
        super().__init__(body, model)
        self.id = new_id("cmpl-")
        self.query = Query(body["prompt"], prompts=token_lists(body["prompt"], MAX_CHOICES))
        self._read_common()
        body["suffix"].unsupported()
        self.query.max_tokens = body["max_tokens"].integer(0) if body["max_tokens"] else 16
        self.query.top_logprobs = body["logprobs"].integer(0, 20)
        self._offsets: Counter[int] = Counter()

    def add(self, choice: Choice, piece: Piece) -> Iterable[Json]:
        reason = choice.finish_reason if piece.kind == "end" else None
        yield self._envelope(self.chunk_object, [self._choice(choice, piece.text, piece.logprobs, reason)])

    def whole(self, choices: list[Choice]) -> Json:
        self._offsets.clear()
        entries = [self._choice(each, each.content, each.logprobs, each.finish_reason) for each in choices]
        return self._envelope("text_completion", entries) | self._usage(choices)

    def _choice(self, choice: Choice, text: str, logprobs: list[Logprob], reason: str | None) -> Json:
        entry = {"index": choice.index, "text": text, "logprobs": None, "finish_reason": reason}
        if self.query.top_logprobs is None:
            return entry
        offsets = []
        for each in logprobs:
            offsets.append(self._offsets[choice.index])
            self._offsets[choice.index] += len(each.text)
        columns = {
            "tokens": [each.text for each in logprobs],
            "token_logprobs": [each.logprob for each in logprobs],
            "top_logprobs": [{top.text: top.logprob for top in each.top} for each in logprobs],
            "text_offset": offsets,
        }
        return entry | {"logprobs": columns}


class ChatCompletions(_Choices):
    chunk_object = "chat.completion.chunk"

    def __init__(self, body: Field, model: str) -> None:
        super().__init__(body, model)
        self.id = new_id("chatcmpl-")
        messages = body["messages"].required()
        query = self.query = Query(messages, [_message(each) for each in messages])
        self._read_common()
        for name in ("audio", "functions", "web_search_options"):
            body[name].unsupported()
        body["modalities"].unsupported(["text"])
        if body["add_generation_prompt"].boolean() is False and not body["continue_final_message"].boolean():
            body["add_generation_prompt"].refuse("can be false only with continue_final_message")
        query.continues = bool(body["continue_final_message"].boolean())
        query.max_tokens = (body["max_completion_tokens"] or body["max_tokens"]).integer(1)
        query.read_thinking(body["reasoning_effort"], body["chat_template_kwargs"])
        if body["logprobs"].boolean():
            query.top_logprobs = body["top_logprobs"].integer(0, 20) or 0

        for tool in body["tools"]:
            tool["type"].one_of("function")
            query.add_tool(tool["function"].required())
        choice = body["tool_choice"]
        if isinstance(choice.value, dict):
            choice["type"].one_of("function")
            query.choose_tools(choice, "required", [choice["function"]["name"]])
        else:
            query.choose_tools(choice, choice.one_of("auto", "none", "required"))
        query.single_call = body["parallel_tool_calls"].boolean() is False or query.callable is not None

    def begin(self, choices: list[Choice]) -> Iterable[Json]:
        return [self._chunk(choice, {"role": "assistant", "content": ""}) for choice in choices]

    def add(self, choice: Choice, piece: Piece) -> Iterable[Json]:
        if piece.kind == "reasoning":
            yield self._chunk(choice, {"reasoning_content": piece.text})
        elif piece.kind == "content":
            yield self._chunk(choice, {"content": piece.text}, piece.logprobs)
        elif piece.kind == "call":
            call = choice.calls[piece.call_index]
            opening = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": ""}}
            yield self._chunk(choice, {"tool_calls": [{"index": piece.call_index} | opening]})
        elif piece.kind == "arguments":
            yield self._chunk(
                choice, {"tool_calls": [{"index": piece.call_index, "function": {"arguments": piece.text}}]}
            )
        elif piece.kind == "end":
            yield self._chunk(choice, {}, piece.logprobs, choice.finish_reason)

    def whole(self, choices: list[Choice]) -> Json:
        return self._envelope("chat.completion", [self._choice(each) for each in choices]) | self._usage(
            choices
        )

    def _chunk(
        self, choice: Choice, delta: Json, logprobs: Iterable[Logprob] = (), reason: str | None = None
    ) -> Json:
        entries = [each.entry() for each in logprobs]
        entry = {
            "index": choice.index,
            "delta": delta,
            "logprobs": {"content": entries} if entries else None,
            "finish_reason": reason,
        }
        return self._envelope(self.chunk_object, [entry])

    def _choice(self, choice: Choice) -> Json:
        message: Json = {"role": "assistant", "content": choice.content}
        if choice.reasoning:
            message["reasoning_content"] = choice.reasoning
        if calls := [call for call in choice.calls if call.is_complete]:
            message["content"] = choice.content or None
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": call.arguments},
                }
                for call in calls
            ]
        logprobs = (
            None
            if self.query.top_logprobs is None
            else {"content": [each.entry() for each in choice.logprobs]}
        )
        return {
            "index": choice.index,
            "message": message,
            "logprobs": logprobs,
            "finish_reason": choice.finish_reason,
        }


def _message(given: Field) -> Json:
    role = given["role"].required().one_of("system", "developer", "user", "assistant", "tool")
    content = given["content"] if role in ("assistant", "tool") else given["content"].required()
    message: Json = {"role": role, "content": text_of(content, "text", "refusal")}
    if role == "tool":
        message["tool_call_id"] = given["tool_call_id"].string()
    if role == "assistant":
        given["audio"].unsupported()
        given["function_call"].unsupported()
        if reasoning := given["reasoning_content"].string() or given["reasoning"].string():
            message["reasoning_content"] = reasoning
        message["tool_calls"] = [
            past_call(call["id"], call["function"]["name"].text(), call["function"]["arguments"])
            for call in given["tool_calls"]
        ]
    return message
