#!/usr/bin/env python3
"""Writes conversations, with the prompts that transformers' apply_chat_template makes of them, for chat_test.

make_cases.py tokenizer.json 3.5-nothink.jinja 3.5-think.jinja 3.6.jinja tests/data/chat-cases.json
"""

import argparse
import copy
import json
from pathlib import Path
from typing import Any

from transformers import PreTrainedTokenizerFast

Json = dict[str, Any]

DIALECTS = ["qwen35_nothink", "qwen35_think", "qwen36"]
THINKING: dict[str, Json] = {
    "default": {},
    "on": {"enable_thinking": True},
    "off": {"enable_thinking": False},
}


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
NUMBERS = [0, -7, 2**63, 1.0, -0.0, 0.1, 1e15, 1e16, 1e-4, 1e-5, 1.5e300, 123456.789]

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
    "result as user": [user(), calling(PARIS), user("<tool_response>\n21\n</tool_response>")],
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


def with_parsed_arguments(messages: list[Json]) -> list[Json]:
    """The templates take only objects, so servers parse a string first."""
    messages = copy.deepcopy(messages)
    for each in (each for turn in messages for each in turn.get("tool_calls", [])):
        function = each.get("function", each)
        if isinstance(function.get("arguments"), str):
            function["arguments"] = json.loads(function["arguments"])
    return messages


def case_of(tokenizer: Any, templates: list[str], name: str, chat: Json) -> Json:
    """Most prompts are alike, so each is written once with the settings that give it."""
    prompts: dict[str, list[list[str]]] = {}
    for dialect, template in zip(DIALECTS, templates, strict=True):
        for thinking, flag in THINKING.items():
            text = tokenizer.apply_chat_template(
                with_parsed_arguments(chat["messages"]),
                tools=chat.get("tools"),
                chat_template=template,
                add_generation_prompt=True,
                tokenize=False,
                **flag,
            )
            prompts.setdefault(text, []).append([dialect, thinking])
    return {"name": name, "chat": chat, "prompts": [{"text": text, "of": of} for text, of in prompts.items()]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tokenizer", help="any tokenizer.json: only text is rendered")
    parser.add_argument("templates", type=Path, nargs=len(DIALECTS))
    parser.add_argument("out", type=Path)
    arguments = parser.parse_args()

    tokenizer = PreTrainedTokenizerFast(tokenizer_file=arguments.tokenizer)
    templates = [path.read_text() for path in arguments.templates]
    cases = (case_of(tokenizer, templates, name, chat) for name, chat in CHATS.items())
    lines = ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases)
    arguments.out.write_text(f"[\n{lines}\n]\n")


if __name__ == "__main__":
    main()
