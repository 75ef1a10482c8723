"""Every endpoint, through OpenAI's and Anthropic's own clients."""

import json
from typing import Literal

import anthropic
import jsonschema
import numpy as np
import openai
import pydantic
import pytest
from serving import FUNCTION, HELLO, PARAMETERS, closing, favouring, serving

import deltatune

PLAIN = {"model": "any", "seed": 1, "reasoning_effort": "none"}
LEGACY = pytest.mark.filterwarnings("ignore:deprecated")  # As the client calls /v1/completions.
CLAUDE_TOOL = {"name": "weather", "input_schema": PARAMETERS}


class Verdict(pydantic.BaseModel):
    mood: Literal["glad", "sad"]
    sure: bool


@pytest.fixture(scope="module")
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="module")
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0) as made:
        yield made


@pytest.fixture(scope="module")
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0) as made:
        yield made


def brief_thought():
    return favouring({"</think>": 9, "<|im_end|>": -100, "<|endoftext|>": -100})


def both_chats(client, **options):
    """The whole reply, once the stream has been found to add up to it. The two share their passes."""
    stream = client.chat.completions.create(**options, stream=True, stream_options={"include_usage": True})
    whole = client.chat.completions.create(**options)
    *chunks, last = stream
    assert last.usage.total_tokens == whole.usage.total_tokens
    for choice in whole.choices:
        own = [chunk.choices[0] for chunk in chunks if chunk.choices[0].index == choice.index]
        assert own[-1].finish_reason == choice.finish_reason
        for part in ("content", "reasoning_content"):
            streamed = "".join(getattr(each.delta, part, None) or "" for each in own)
            assert streamed == (getattr(choice.message, part, None) or "")
        if choice.logprobs:
            tokens = [entry.bytes for each in own if each.logprobs for entry in each.logprobs.content]
            assert tokens == [entry.bytes for entry in choice.logprobs.content]
    return whole, chunks


def both_responses(client, **options):
    def said(response):
        ids = {"id", "call_id"}
        return [item.model_dump(exclude=ids, exclude_none=True, warnings=False) for item in response.output]

    stream = client.responses.create(model="any", **options, stream=True)
    whole, events = client.responses.create(model="any", **options), list(stream)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert said(events[-1].response) == said(whole)
    assert [event.item for event in events if event.type == "response.output_item.done"] == events[
        -1
    ].response.output
    assert (
        "".join(event.delta for event in events if event.type == "response.output_text.delta")
        == whole.output_text
    )
    return whole


def both_messages(claude, **options):
    def said(message):
        blocks = [
            getattr(block, {"tool_use": "input"}.get(block.type, block.type)) for block in message.content
        ]
        return blocks, message.stop_reason, message.stop_sequence, message.usage.output_tokens

    with claude.messages.stream(model="any", **options) as stream:
        whole = claude.messages.create(model="any", **options)
        assert said(stream.get_final_message()) == said(whole)
    return whole


def test_it_describes_itself(server, client):
    (model,) = client.models.list()
    assert client.models.retrieve(model.id).id == model.id
    assert "tokens fit in memory" in server.banner
    assert server.ask("/health")[0] == 200


def test_a_chat_is_the_librarys(client, chat_model):
    options = {"seed": 1, "max_tokens": 12, "frequency_penalty": 0.5}
    whole, _ = both_chats(client, messages=HELLO, n=2, **PLAIN | options, extra_body={"new": 1, "stop": None})
    expected = deltatune.Conversation(chat_model).say("Hello", thinking=False, **options)
    first, second = (choice.message.content for choice in whole.choices)
    assert first == expected.content != second
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (expected.prompt_tokens, 24)


def test_log_probabilities_have_bytes(client):
    whole, _ = both_chats(client, messages=HELLO, max_tokens=8, logprobs=True, top_logprobs=3, **PLAIN)
    entries = whole.choices[0].logprobs.content
    spelt = b"".join(bytes(entry.bytes) for entry in entries).decode(errors="replace")
    assert spelt.strip() == whole.choices[0].message.content.strip()
    assert all(
        len(entry.top_logprobs) == 3 and entry.logprob <= entry.top_logprobs[0].logprob for entry in entries
    )


def test_stop_strings_spare_the_reasoning(client):
    options = {"model": "any", "messages": HELLO, "seed": 1, "max_tokens": 30, "logit_bias": brief_thought()}
    options["extra_body"] = {"chat_template_kwargs": {"enable_thinking": True}}
    free = client.chat.completions.create(**options).choices[0].message
    in_thought, in_answer = free.reasoning_content.strip()[:8], free.content[10:14]
    assert in_thought not in free.content
    stopped = both_chats(client, **options, stop=[in_thought, in_answer])[0].choices[0]
    assert stopped.message.reasoning_content == free.reasoning_content
    assert (stopped.message.content, stopped.finish_reason) == (
        free.content.partition(in_answer)[0].rstrip(),
        "stop",
    )


def test_a_call_streams_and_its_result_finds_the_cache(client):
    options = PLAIN | {"tools": [{"type": "function", "function": FUNCTION}], "logit_bias": closing()}
    whole, chunks = both_chats(client, messages=HELLO, tool_choice="required", **options)
    (call,) = whole.choices[0].message.tool_calls
    jsonschema.validate(json.loads(call.function.arguments), PARAMETERS)
    first, *rest = [delta for chunk in chunks for delta in chunk.choices[0].delta.tool_calls or ()]
    assert first.id and first.function.name == "weather" and len(rest) > 1
    assert "".join(delta.function.arguments for delta in rest) == call.function.arguments

    result = {"role": "tool", "tool_call_id": call.id, "content": "Rain"}
    later = client.chat.completions.create(messages=[*HELLO, whole.choices[0].message, result], **options)
    assert later.usage.prompt_tokens_details.cached_tokens >= whole.usage.prompt_tokens - 8

    named = {"type": "function", "function": {"name": "weather"}}
    cut, chunks = both_chats(
        client, messages=HELLO, tool_choice=named, max_tokens=whole.usage.completion_tokens - 9, **options
    )
    assert (cut.choices[0].message.tool_calls, cut.choices[0].finish_reason) == (None, "length")
    with pytest.raises(json.JSONDecodeError):
        json.loads(
            "".join(d.function.arguments for chunk in chunks for d in chunk.choices[0].delta.tool_calls or ())
        )


def test_each_protocol_takes_a_schema(client, claude):
    thinking = {"model": "any", "reasoning_effort": "high", "seed": 1, "logit_bias": brief_thought()}
    message = (
        client.chat.completions.parse(messages=HELLO, response_format=Verdict, **thinking).choices[0].message
    )
    assert message.parsed and message.reasoning_content
    with client.responses.stream(
        model="any", input="Hello", text_format=Verdict, reasoning={"effort": "none"}
    ) as stream:
        assert stream.get_final_response().output_parsed
    assert claude.messages.parse(
        model="any", messages=HELLO, max_tokens=99, output_format=Verdict
    ).parsed_output
    any_object = client.chat.completions.create(
        messages=HELLO, response_format={"type": "json_object"}, logit_bias=closing(), **PLAIN
    )
    assert isinstance(json.loads(any_object.choices[0].message.content), dict)


@LEGACY
def test_completions(client, chat_model):
    prompt = chat_model.encode("Return the")
    sequence = chat_model.start(64)
    sequence.append(prompt)
    expected = sequence.complete(6, top_log_probabilities=2)
    options = {"model": "any", "max_tokens": 6, "temperature": 0}
    for choice in client.completions.create(prompt=["Return the"] * 2, logprobs=2, **options).choices:
        assert choice.text == expected.text
        np.testing.assert_allclose(choice.logprobs.token_logprobs, expected.log_probabilities, atol=1e-4)
    chunks = client.completions.create(prompt=prompt, stream=True, **options)
    assert "".join(chunk.choices[0].text for chunk in chunks) == expected.text


def test_embeddings_and_tokens(server, client, chat_model):
    ids = chat_model.encode("Hello")
    (row,) = chat_model.embed([ids])
    for options in ({"input": ["Hello"]}, {"input": ids, "encoding_format": "float"}):
        (entry,) = client.embeddings.create(model="any", **options).data
        np.testing.assert_allclose(entry.embedding, row / np.linalg.norm(row), atol=1e-6)
    assert json.loads(server.ask("/tokenize", {"prompt": "Hello"})[1])["tokens"] == ids
    assert json.loads(server.ask("/tokenize", {"messages": HELLO})[1])["tokens"] == chat_model.encode_chat(
        HELLO
    )


def test_responses(client):
    steered = {"seed": 1, "logit_bias": brief_thought()}
    thought = both_responses(
        client, input="Hello", max_output_tokens=30, reasoning={"effort": "low"}, extra_body=steered
    )
    assert [item.type for item in thought.output] == ["reasoning", "message"]
    assert thought.status == "incomplete" and 0 < thought.usage.output_tokens_details.reasoning_tokens < 30

    options = {
        "tools": [{"type": "function", **FUNCTION}, {"type": "web_search"}],
        "reasoning": {"effort": "none"},
        "extra_body": {"seed": 1, "logit_bias": closing()},
    }
    called = both_responses(
        client, input=HELLO, tool_choice={"type": "function", "name": "weather"}, **options
    )
    (call,) = called.output
    jsonschema.validate(json.loads(call.arguments), PARAMETERS)
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain"}
    later = both_responses(
        client, input=[*HELLO, call, result, {"role": "developer", "content": "Be brief"}], **options
    )
    assert later.usage.input_tokens_details.cached_tokens >= called.usage.input_tokens - 8


def test_messages(claude):
    options = {
        "messages": HELLO,
        "max_tokens": 30,
        "thinking": {"type": "adaptive"},
        "extra_body": {"seed": 1, "logit_bias": brief_thought()},
    }
    thought = both_messages(claude, **options)
    assert [block.type for block in thought.content] == ["thinking", "text"]
    stop = thought.content[1].text[10:14]
    assert both_messages(claude, **options, stop_sequences=[stop]).stop_sequence == stop

    options = {"tools": [CLAUDE_TOOL], "max_tokens": 300, "extra_body": {"seed": 1, "logit_bias": closing()}}
    billing = "x-anthropic-billing-header: cch={};\nBe brief."
    called = both_messages(
        claude, messages=HELLO, tool_choice={"type": "any"}, system=billing.format(1), **options
    )
    (call,) = called.content
    assert called.stop_reason == "tool_use"
    jsonschema.validate(call.input, PARAMETERS)

    result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "Rain"}]}
    history = {
        "messages": [
            *HELLO,
            {"role": "assistant", "content": called.content},
            result,
            {"role": "system", "content": "Go"},
        ],
        "system": [{"type": "text", "text": billing.format(2)}],
    }
    usage = both_messages(claude, **history, **options).usage
    assert usage.cache_read_input_tokens > usage.input_tokens
    counted = claude.messages.count_tokens(model="any", tools=[CLAUDE_TOOL], **history)
    assert counted.input_tokens == usage.input_tokens + usage.cache_read_input_tokens


IMAGE = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}]}]


def with_schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}


@pytest.mark.parametrize(
    ("path", "fields", "param"),
    [
        ("chat/completions", {"messages": None}, "messages"),
        ("chat/completions", {"messages": []}, "messages"),
        ("chat/completions", {"messages": IMAGE}, "messages[0].content[0]"),
        ("chat/completions", {"messages": [{"role": "cat", "content": ""}]}, "messages[0].role"),
        ("chat/completions", {"messages": [{"role": "user", "content": "\ud800"}]}, "messages[0].content"),
        ("chat/completions", {"n": 129}, "n"),
        ("chat/completions", {"temperature": "hot"}, "temperature"),
        ("chat/completions", {"logit_bias": {"99999": 1}}, "logit_bias"),
        ("chat/completions", {"tool_choice": "required"}, "tool_choice"),
        ("chat/completions", with_schema({"type": "cat"}), "response_format.json_schema.schema"),
        ("chat/completions", with_schema({"title": "x" * 2**20}), "response_format.json_schema.schema"),
        ("completions", {"prompt": [1, -1]}, "prompt"),
        ("completions", {"prompt": "a", "echo": True}, "echo"),
        ("embeddings", {"input": [""]}, "input"),
        ("responses", {"input": "a", "previous_response_id": "resp_1"}, "previous_response_id"),
        (
            "messages",
            {"messages": [{"role": "user", "content": [{"type": "image"}]}]},
            "messages[0].content[0]",
        ),
        ("messages/count_tokens", {"tools": [{}]}, "tools[0].name"),
    ],
)
def test_a_refusal_names_the_field(server, path, fields, param):
    status, text, _ = server.ask(f"/v1/{path}", {"messages": HELLO, "max_tokens": 1} | fields)
    body = json.loads(text)
    assert (status, body["error"]["type"]) == (400, "invalid_request_error")
    if path.startswith("messages"):
        assert body["type"] == "error" and body["error"]["message"].startswith(param)
    else:
        assert body["error"]["param"] == param


def test_bodies_have_limits(server):
    for body in (b"", b"{", b"[]", b"\xff", b'{"a": NaN}', b"[" * 10**5, b'{"a":' * 65 + b"1" + b"}" * 65):
        status, text, _ = server.ask("/v1/chat/completions", body)
        assert status == 400 and "the body" in text
    assert server.ask("/v1/messages", b"", **{"Content-Length": str(2**25 + 1)})[0] == 413
    assert server.ask("/v1/nothing")[0] == 404


@LEGACY
def test_a_prompt_past_the_context_gets_the_known_errors(client, claude):
    (model,) = client.models.list()
    with pytest.raises(openai.BadRequestError, match="maximum context length") as refusal:
        client.completions.create(model="any", prompt=[1] * (model.max_model_len + 1))
    assert refusal.value.code == "context_length_exceeded"
    with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > \d+ maximum"):
        claude.messages.create(
            model="any", max_tokens=1, messages=[{"role": "user", "content": "1" * model.max_model_len}]
        )
