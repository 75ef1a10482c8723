import copy
import json
import math
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import ROOT, TINY_MODEL, ctrl_c_after

import deltatune
from deltatune import BadInputError

BRIEF = {"max_tokens": 6, "thinking": False, "temperature": 0, "presence_penalty": 0}
SYSTEM = {"role": "system", "content": "Be brief."}


@pytest.fixture
def chat(chat_model):
    return deltatune.Conversation(chat_model, [SYSTEM])


def spelling(model, text):
    """Options that make the model write `text`, if no token occurs twice in it."""
    tokens = model.encode(text)
    bias = {token: 100 * (len(tokens) - index) for index, token in enumerate(tokens)}
    return {"max_tokens": len(tokens), "logit_bias": bias, "presence_penalty": 1e5}


def test_prompts_are_those_of_transformers(chat_model):
    for case in json.loads((ROOT / "tests/data/chat-cases.json").read_text()):
        for prompt in case["prompts"]:
            if "qwen3.5" in prompt["of"]:
                options = dict(case["chat"])
                ids = chat_model.encode_chat(thinking=options.pop("enable_thinking", None), **options)
                assert chat_model.decode(ids) == chat_model.decode(chat_model.encode(prompt["text"]))


def test_a_turn_computes_only_what_is_new(chat_model, chat):
    first = chat.say("Go on", **BRIEF)
    sequence = chat_model.start()
    sequence.append(chat_model.encode_chat(chat.messages[:-1], thinking=False))
    assert (first.prompt_tokens, first.cached_tokens) == (sequence.length, 0)
    assert (first.tokens, first.stop_reason) == (sequence.generate(6), "limit")
    assert chat.say("Go on", **BRIEF).cached_tokens > 0
    assert [message["role"] for message in chat.messages] == ["system", *["user", "assistant"] * 2]
    assert chat.messages[2]["content"] == first.content == str(first)


def test_streams_reasoning_and_content(chat_model, chat):
    options = spelling(chat_model, "if</think>so")
    assert "".join(chat.stream("Go on", **options)) == "so"
    stream, parts = chat.stream("Go on", **options), {"reasoning": "", "content": ""}
    for part, text in stream.parts():
        parts[part] += text
    assert parts == {"reasoning": "if", "content": "so"}
    assert (stream.finish().reasoning, len(chat.messages)) == ("if", 5)


def test_never_streams_a_stop_string(chat_model, chat):
    stream = chat.stream("Go on", thinking=False, stop="34", **spelling(chat_model, "12345"))
    assert ("".join(stream), stream.finish().stop_reason) == ("12", "stop_string")
    assert "".join(chat.stream("Go on", thinking=False, stop=["34"], **spelling(chat_model, "123"))) == "123"


def test_calls_tools(tmp_path):
    call = "<function=weather>\n<parameter=city>\nLima\n</parameter>\n</function>"
    folder = shutil.copytree(TINY_MODEL, tmp_path / "model")
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    for text in ("<tool_call>", call, "</tool_call>"):
        last = tokenizer["added_tokens"][-1]
        tokenizer["added_tokens"].append(last | {"id": last["id"] + 1, "content": text, "special": False})
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    model, tools = deltatune.Model(folder, "cpu"), [{"type": "function", "function": {"name": "weather"}}]
    chat = deltatune.Conversation(model)

    with pytest.warns(RuntimeWarning, match="chat template is missing"):
        reply = chat.say("Go on", tools=tools, **spelling(model, f"<tool_call>{call}</tool_call>"))
    assert reply.tool_calls == [deltatune.ToolCall("weather", {"city": "Lima"})]
    assert chat.read(reply.tokens).tool_calls == reply.tool_calls
    with deltatune.Scheduler(model) as scheduler:
        stream = scheduler.stream_chat(
            "Go on", tools=tools, **spelling(model, f"<tool_call>{call}</tool_call>")
        )
        assert list(stream.parts()) == [("tool_call", reply.tool_calls[0])]
        assert stream.finish().tool_calls == reply.tool_calls
    chat.reply_to([{"role": "tool", "content": "21"}], **BRIEF)
    assert (chat.tools, chat.messages[-2]["role"]) == (tools, "tool")


def test_numbers_keep_every_digit(chat_model):
    digits = "[89014103211118510720, 0.12345678901234567890123, 1.5]"
    call = f"<tool_call>\n<function=f>\n<parameter=a>\n{digits}\n</parameter>\n</function>\n</tool_call>"
    chat = deltatune.Conversation(chat_model, tools=[{"name": "f"}])
    numbers = chat.read(chat_model.encode(call), thinking=False).tool_calls[0].arguments["a"]
    assert (str(numbers), numbers) == (digits, json.loads(digits))
    assert str(copy.deepcopy(numbers)) == digits


def test_samples_as_qwen_advises_with_a_fresh_seed(chat_model, chat):
    assert chat_model.chat_decoding == pytest.approx(
        {"temperature": 1, "top_k": 20, "top_p": 0.95, "min_p": 0}
        | {"repetition_penalty": 1, "presence_penalty": 1.5, "frequency_penalty": 0}
    )
    first, second = (copy.copy(chat).say("Go on", max_tokens=8, thinking=False) for _ in range(2))
    assert first.seed != second.seed
    advised = {"temperature": 0.7, "top_k": 20, "top_p": 0.8, "presence_penalty": 1.5}
    assert chat.say("Go on", max_tokens=8, thinking=False, seed=first.seed, **advised) == first


def test_none_means_the_default(chat):
    nothing = dict.fromkeys(deltatune.ReplyOptions.__annotations__)
    chosen = {"max_tokens": 4, "seed": 1}
    assert copy.copy(chat).say("Go on", **nothing | chosen) == chat.say("Go on", **chosen)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_is_independent(chat, duplicate):
    chat.say("Go on", **BRIEF)
    child = duplicate(chat)
    assert child.say("Aside", **BRIEF).cached_tokens > 0
    assert (len(chat.messages), len(child.messages)) == (3, 5)


def test_reads_a_reply_from_the_scheduler(chat_model, chat):
    prompt = chat_model.encode_chat([{"role": "user", "content": "Go on"}])
    options = spelling(chat_model, "if</think>so12<|im_end|>")
    tokens = deltatune.Scheduler(chat_model).submit(prompt, **options).result().tokens
    reply = chat.read(tokens)
    assert (reply.reasoning, reply.content, reply.stop_reason) == ("if", "so12", "end_token")
    assert chat.read(tokens, thinking=False, stop="1").content == "if</think>so"
    assert chat.messages == [SYSTEM]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"thinking": False, "top_k": 5},
        {"logit_bias": {7: -math.inf}, "allowed_tokens": [7, 8], "stop": "never"},
    ],
)
def test_a_scheduler_replies_as_a_conversation_does(chat_model, chat, options):
    options = options | {"max_tokens": 5, "seed": 2**64 - 1}
    with deltatune.Scheduler(chat_model) as scheduler:
        request = scheduler.submit_chat([SYSTEM, {"role": "user", "content": "Go on"}], **options)
    assert request.result() == chat.say("Go on", **options)


def test_a_scheduler_streams_the_parts_apart(chat_model):
    options = spelling(chat_model, "if</think>so123")
    with deltatune.Scheduler(chat_model) as scheduler:
        parts = {"reasoning": "", "content": ""}
        for part, text in scheduler.stream_chat("Go on", stop="34", **options).parts():
            parts[part] += text
        assert parts == {"reasoning": "if", "content": "so123"}
        stream = scheduler.stream_chat("Go on", stop="23", **options)
        assert ("".join(stream), stream.finish().stop_reason) == ("so1", "stop_string")
        stopped = scheduler.submit_chat("Go on", on_part=lambda *_: False, **options).result()
        assert (stopped.stop_reason, stopped.content) == ("callback", "")
        with pytest.raises(BadInputError, match="wizard"):
            scheduler.submit_chat([{"role": "wizard", "content": "a"}])
        with pytest.raises(BadInputError, match="temperature"):
            scheduler.submit_chat("Go on", temperature=math.nan)


def test_leaving_with_lets_a_conversations_turn_end(chat_model):
    begun = threading.Event()

    def converse(chat):
        stream = chat.stream("Go on", thinking=False, max_tokens=40, allowed_tokens=chat_model.encode("7"))
        begun.set()
        return "".join(stream)

    with ThreadPoolExecutor() as threads, deltatune.Scheduler(chat_model) as scheduler:
        chat = deltatune.Conversation(scheduler)
        text = threads.submit(converse, chat)
        assert begun.wait(60)
    assert text.result() == "7" * 40
    with pytest.raises(BadInputError, match="scheduler is closed"):
        chat.say("Go on")


def test_an_unfinished_stream_counts_only_if_finished(chat):
    dropped = chat.stream("One", **BRIEF)
    next(dropped)
    kept = chat.stream("Two", **BRIEF)
    text = next(kept)
    assert chat.messages == [SYSTEM]
    assert (kept.finish().content, kept.finish().stop_reason) == (text, "callback")
    assert chat.stream("Three", **BRIEF).finish().tokens == []
    assert chat.say("Four", **BRIEF).content
    assert [message["content"] for message in chat.messages[1::2]] == ["Two", "Three", "Four"]
    with pytest.raises(BadInputError, match="a later turn has replaced"):
        next(dropped)


@pytest.mark.parametrize(
    ("messages", "options", "error", "message"),
    [
        ([{"role": "wizard", "content": "a"}], {}, BadInputError, "wizard"),
        ([{"role": "user", "content": [{"type": "image_url"}]}], {}, BadInputError, "image"),
        ([{"role": "assistant", "content": "a"}], {}, BadInputError, "user"),
        ({"role": "user", "content": "a"}, {}, TypeError, "a list of dicts, not dict"),
        ([{"role": "user", "content": b"a"}], {}, TypeError, "bytes"),
        ("a", {"thinking": "yes"}, TypeError, "thinking must be"),
        ("a", {"max_tokens": 0}, BadInputError, "max_tokens is 0"),
        ("a", {"stop": [1]}, TypeError, "each of stop must be a string"),
        ("a", {"stop": ""}, BadInputError, "stop string is empty"),
        ("a", {"stops": "a"}, TypeError, "no option 'stops'"),
    ],
)
def test_bad_input_changes_nothing(chat, messages, options, error, message):
    with pytest.raises(error, match=message):
        chat.reply_to(messages, **options)
    assert chat.messages == [SYSTEM]


def test_ctrl_c_changes_nothing(chat):
    with pytest.raises(KeyboardInterrupt), ctrl_c_after(0.5):
        chat.say("Go on", allowed_tokens=[7])
    assert chat.messages == [SYSTEM]
    assert chat.say("Go on", **BRIEF).content
