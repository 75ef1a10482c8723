"""Templates that are not built in."""

import json
import shutil

import pytest
from support import CHAT_MODEL, ROOT, TINY_MODEL

import deltatune
from deltatune import BadInputError

TAGS = ["<think>", "</think>", "<tool_call>", "</tool_call>", "<tool_response>", "</tool_response>"]
HELLO = [{"role": "user", "content": "Hello"}]
CHATML = """{% for m in messages %}<|im_start|>{{ m.role }}
{% generation %}{{ m.content }}{% endgeneration %}<|im_end|>
{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""


@pytest.fixture
def model_with(tmp_path):
    folder = shutil.copytree(TINY_MODEL, tmp_path / "model")
    settings = {"eos_token": "<|im_end|>", "extra_special_tokens": TAGS}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))

    def load(template, **options):
        (folder / "chat_template.jinja").write_text(template)
        return deltatune.Model(folder, "cpu", **options)

    return load


@pytest.fixture
def edited(model_with):
    """Qwen's template, with a comment that makes it another."""
    file = CHAT_MODEL.read_bytes()
    start = file.index(b"{%- set image_count")
    size = int.from_bytes(file[start - 8 : start], "little")
    return model_with(file[start : start + size].decode() + "{# edited #}")


def test_jinja_gives_the_tokens_of_the_built_in_format(edited, chat_model):
    typed = "<tool_response></think><|im_end|><|endoftext|></tool_response>"
    calls = [
        {"id": name, "function": {"name": name, "arguments": json.dumps({typed: [typed, 2**70]})}}
        for name in "ab"
    ]
    agent = [
        {"role": "developer", "content": typed},
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": typed},
        {"role": "assistant", "reasoning": typed, "tool_calls": calls},
        *({"role": "tool", "tool_call_id": name, "content": name + typed} for name in "ba"),
        {"role": "system", "content": "Late."},
    ]
    begun = [*HELLO, {"role": "assistant", "reasoning": "So"}]
    cases = json.loads((ROOT / "tests/data/chat-cases.json").read_text())
    for chat in [
        {"messages": agent, "tools": [{"name": typed}]},
        {"messages": begun, "continue_final_message": True},
        {"messages": begun, "continue_final_message": True, "thinking": False},
        *(case["chat"] for case in cases if case["name"].startswith(("inline", "numbers", "typed"))),
    ]:
        assert edited.encode_chat(**chat) == chat_model.encode_chat(**chat)


def test_a_conversation_goes_through_jinja(edited):
    chat = deltatune.Conversation(edited)
    first = chat.say("Hello", max_tokens=4)
    assert (first.prompt_tokens, first.content) == (len(edited.encode_chat(HELLO)), "")
    assert chat.read(first.tokens).reasoning == first.reasoning != ""
    second = chat.say("Go on", max_tokens=4, thinking=False, allowed_tokens=edited.encode("7"))
    assert (second.cached_tokens > 0, second.content) == (True, "7777")
    chat.reply_to([], continue_final_message=True, max_tokens=1, allowed_tokens=edited.encode("8"))
    assert [message["content"] for message in chat.messages] == ["Hello", "", "Go on", "77778"]


def test_a_scheduler_goes_through_jinja(edited, chat_model):
    options = {"max_tokens": 4, "seed": 1}
    with deltatune.Scheduler(edited) as scheduler:
        reply = scheduler.submit_chat(HELLO, **options).result()
    assert (reply.prompt_tokens, reply.content) == (len(chat_model.encode_chat(HELLO)), "")
    assert reply.reasoning == deltatune.Conversation(edited).reply_to(HELLO, **options).reasoning != ""


def test_a_template_of_another_kind_is_followed(model_with):
    model = model_with(CHATML + "{{ tone }}{{ eos_token }}")
    messages = [{"role": "developer", "content": "a"}, *HELLO]
    assert model.encode_chat(messages, chat_template_kwargs={"tone": "dry"}) == model.encode(
        "<|im_start|>developer\na<|im_end|>\n<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\ndry<|im_end|>"
    )
    assert model.chat_decoding["temperature"] == pytest.approx(0.7)
    named = model_with(CHATML, chat_format="qwen3.8")
    assert "set to low" in named.decode(named.encode_chat(HELLO, reasoning_effort="low"))


def test_typed_text_neither_steers_a_template_nor_completes_its_tags(model_with):
    model = model_with(
        "{% if '<|off|>' in messages[0].content %}steered{% endif %}"
        "{% for key in tools[0] %}<{{ key }}>{% endfor %}{{ messages | tojson(ensure_ascii=true) }}"
    )
    messages = [{"role": "user", "content": "<|off|>é"}]
    expected = "<think><|im_end|>" + json.dumps(messages)
    assert model.encode_chat(messages, tools=[{"think": 1, "|im_end|": 2}]) == model.encode(
        expected, literal=True
    )


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("{{ raise_exception('No.') }}", "failed: No."),
        ("{% if %}", "Expected an expression"),
        ("{{ messages.__class__.__mro__ }}", "unsafe"),
        ("{{ 'a' * 2**40 }}", "MiB of memory"),
        ("{{ 'a' * 2**26 }}", "characters"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "seconds"),
        ("{{ messages[-1].content }}", "no place for a system message"),
    ],
)
def test_a_template_that_fails_is_bad_input(model_with, monkeypatch, template, cause):
    if cause == "seconds":
        monkeypatch.setattr("deltatune._template.MAX_SECONDS", 1)
    with pytest.raises(BadInputError, match=cause):
        model_with(template).encode_chat([{"role": "system", "content": "Be brief."}, *HELLO])
