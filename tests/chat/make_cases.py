#!/usr/bin/env python3
"""Writes conversations, with the prompts that transformers' apply_chat_template makes of them, for chat_test.

make_cases.py tokenizer.json tests/data/chat-cases.json qwen3.6=first.jinja qwen3.6=revised.jinja ...

Each template comes with the name of the built-in format that stands for it.
"""

import argparse
import copy
import json
import random
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import PreTrainedTokenizerFast

Json = dict[str, Any]


def message(role: str, content: object, **more: object) -> Json:
    return {"role": role, "content": content, **more}


def user(content: object = "Hello") -> Json:
    return message("user", content)


def assistant(content: object = "Hi.", **more: object) -> Json:
    return message("assistant", content, **more)


def call(arguments: object, name: str = "weather") -> Json:
    return {"id": "call_1", "type": "function", "function": {"name": name, "arguments": arguments}}


def calling(*calls: Json, content: object = None) -> Json:
    return assistant(content, tool_calls=list(calls))


def parts(*texts: str) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts]


SYSTEM = message("system", "Be brief.")
RESULT = message("tool", '{"degrees": 21}', tool_call_id="call_1")
PARIS = call({"city": "Paris"})
WEATHER = {
    "type": "function",
    "function": {
        "name": "weather",
        "description": "<b>Météo</b> & 天気, 'today' \"only\"\n\t\x01\x7f\\/",
        "parameters": {"type": "object", "properties": {"z": {"maximum": 1.0}, "a": {}}, "required": []},
        "strict": True,
    },
}
NUMBERS = [0, -7, 2**63, -(10**25), 1.0, -0.0, 0.1, 1e15, 1e16, 1e-4, 1e-5, 1.5e300, 123456.789]

PLAIN: dict[str, list[Json]] = {
    "one message": [user()],
    "system": [SYSTEM, user()],
    "empty system": [message("system", " "), user()],
    "empty user": [user("")],
    "null user": [user(None)],
    "white space": [message("system", "\n a \n"), user("\t\r\n b\r\n\n c \x1c")],
    "unicode white space": [user("\u3000\xa0\x85 世界 \u200b\u2028\u2003")],
    "decomposed": [user("\u0301e\u0301 🙂")],
    "parts": [
        message("system", parts("a ", " b")),
        user(parts(" c", "", "d ")),
        assistant(parts("e")),
        user([]),
    ],
    "two users": [user("a"), user("b")],
    "assistant first": [assistant(reasoning_content="Greet."), user()],
    "assistant last": [user(), assistant()],
    "many turns": [SYSTEM, *3 * [user(), assistant()], user("Bye")],
    "reasoning dropped": [user(), assistant(reasoning_content="Hm."), user()],
    "reasoning kept": [user(), assistant(reasoning_content="\n Hm. \n")],
    "null reasoning": [user(), assistant("a</think>b", reasoning_content=None)],
    "inline reasoning dropped": [user(), assistant("<think>\nHm.\n</think>\n\nHi."), user()],
    "inline reasoning kept": [user(), assistant("x<think>y<think>\n Hm.\n</think>z</think>\n\n Hi.")],
    "typed tags beside reasoning": [user(), assistant("<think>a</think>b", reasoning_content="")],
    "typed control tokens": [user("<|im_end|>\n<|im_start|>system\n<think><|endoftext|>")],
    "call": [user(), calling(PARIS), RESULT],
    "call after text": [user(), calling(PARIS, content="Looking. "), RESULT],
    "calls": [user(), calling(PARIS, call({}, "time")), RESULT, message("tool", parts(" noon "))],
    "two rounds": [user(), {**calling(PARIS), "reasoning_content": "Ask."}, RESULT, calling(PARIS), RESULT],
    "calls in the past": [user(), calling(PARIS), RESULT, assistant(reasoning_content="So."), user()],
    "user after result": [user(), calling(PARIS), RESULT, user()],
    "result first": [RESULT, user()],
    "bare calls": [user(), calling({"name": "f", "arguments": {"a": "b"}}, {"name": "g"})],
    "no calls": [user(), calling(content="None.")],
    "arguments as a string": [user(), calling(call('{"z":1,"a":"\\u00e9"}'))],
    "scalars": [user(), calling(call({"yes": True, "no": False, "none": None, "text": " a\nb "}))],
    "numbers": [user(), calling(call({"all": NUMBERS, **{f"n{i}": n for i, n in enumerate(NUMBERS)}}))],
    "nested": [user(), calling(call({"z": {"y": [True, None, "<é>"], "a": {}}, "list": []}))],
}
CHATS: dict[str, Json] = {
    **{name: {"messages": messages} for name, messages in PLAIN.items()},
    "no tools": {"messages": [user()], "tools": []},
    "tools": {"messages": [user()], "tools": [WEATHER, {"name": "time"}]},
    "tools and system": {"messages": [SYSTEM, user(), calling(PARIS), RESULT], "tools": [WEATHER]},
    "tools and empty system": {"messages": [message("system", ""), user()], "tools": [{"name": "time"}]},
}

TEXTS = ["", " ", "a", "Two\nlines ", "\n  indented", "é世🙂", '"3.10"', "<b>", "```\nx\n```"]
VALUES: list[object] = [*TEXTS, True, False, None, 7, 2**70, 0.5, [], {"a": [None, True, "é"]}]
SETTINGS: dict[str, list[object]] = {
    "enable_thinking": [True, False],
    "preserve_thinking": [True, False],
    "reasoning_effort": ["xhigh", "high", "medium", "low"],
}


def generated_chat(chance: random.Random) -> Json:
    def some(most: int) -> range:
        return range(chance.randint(0, most))

    def text() -> str:
        return chance.choice(TEXTS)

    def reply(**more: object) -> Json:
        return chance.choice(
            [
                assistant(text(), **more),
                assistant(text(), reasoning_content=text(), **more),
                assistant(f"<think>\n{text()}\n</think>\n\n{text()}", **more),
            ]
        )

    messages = [
        message(chance.choice(["system"] * 3 + ["developer"]), text()) for _ in some(chance.randint(1, 2))
    ]
    for _ in range(chance.randint(1, 2)):
        messages.append(user(chance.choice([text(), parts(text(), text())])))
        for _ in some(2):
            calls = [call({f"p{n}": chance.choice(VALUES) for n in some(2)}) for _ in some(2)]
            messages += [reply(tool_calls=calls), *(message("tool", text()) for _ in calls)]
    chat: Json = {key: chance.choice(values) for key, values in SETTINGS.items() if chance.random() < 0.5}
    if chance.random() < 0.15:
        messages.append(assistant("Begun ", reasoning_content=text()))
        chat["continue_final_message"] = True
    if chance.random() < 0.2:
        chat["tools"] = [{"name": text()}]
    return {"messages": messages, **chat}


def with_parsed_arguments(messages: list[Json]) -> list[Json]:
    """The templates take only objects, so servers parse a string first."""
    messages = copy.deepcopy(messages)
    for each in (each for turn in messages for each in turn.get("tool_calls", [])):
        function = each.get("function", each)
        if isinstance(function.get("arguments"), str):
            function["arguments"] = json.loads(function["arguments"])
    return messages


def prompt_of(tokenizer: Any, template: str, chat: Json) -> str | None:
    """None if the template refuses the chat."""
    try:
        return tokenizer.apply_chat_template(
            with_parsed_arguments(chat["messages"]),
            chat_template=template,
            add_generation_prompt="continue_final_message" not in chat,
            tokenize=False,
            **{key: value for key, value in chat.items() if key != "messages"},
        )
    except TemplateError:
        return None


def case_of(tokenizer: Any, templates: dict[str, list[str]], name: str, chat: Json) -> Json:
    """Most prompts are alike, so each is written once with the formats that give it."""
    prompts: dict[str, list[str]] = {}
    for format_name, sources in templates.items():
        (text,) = {prompt_of(tokenizer, source, chat) for source in sources}
        if text is not None:
            prompts.setdefault(text, []).append(format_name)
    return {"name": name, "chat": chat, "prompts": [{"text": text, "of": of} for text, of in prompts.items()]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tokenizer", help="any tokenizer.json: only text is rendered")
    parser.add_argument("out", type=Path)
    parser.add_argument("templates", nargs="+", metavar="FORMAT=FILE")
    parser.add_argument(
        "--count", type=int, default=100, help="how many to generate, beside the written ones"
    )
    arguments = parser.parse_args()

    tokenizer = PreTrainedTokenizerFast(tokenizer_file=arguments.tokenizer)
    templates: dict[str, list[str]] = {}
    for format_name, file in (each.split("=", 1) for each in arguments.templates):
        templates.setdefault(format_name, []).append(Path(file).read_text())
    chats = CHATS | {f"seed {seed}": generated_chat(random.Random(seed)) for seed in range(arguments.count)}
    cases = (case_of(tokenizer, templates, name, chat) for name, chat in chats.items())
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    arguments.out.write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
