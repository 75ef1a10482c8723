"""Chat templates that are not built in, which jinja2 renders."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from ctypes import c_char_p, c_size_t
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ._errors import BadInputError, UnavailableError
from ._native import RESULT_OF_UNKNOWN_SIZE, bytes_from, function

_template_variables = function("template_variables", c_char_p, c_size_t, *RESULT_OF_UNKNOWN_SIZE)

Json = dict[str, Any]

MAX_SECONDS = 10


class Rendered(NamedTuple):
    pieces: list[str]
    """Text and the template's control tokens, in turn."""
    thinking: bool
    """Whether it leaves the reasoning open."""


class _Marks:
    """Characters that the template and the chat lack, to mark places until the prompt is rendered."""

    def __init__(self, used: str, tokens: list[str]) -> None:
        unused = self._unused(used)
        self.text, self.system, self.cut = next(unused), next(unused), next(unused)
        # A template may put a name between brackets of its own, so a token's name counts too.
        whole = "|".join(map(re.escape, ["<", *tokens]))
        names = "|".join(re.escape(token.strip("<|/>") or token) for token in tokens) or "<"
        self._tag = re.compile(f"(?=(?:{whole})|^[|/]*(?:{names}))(.)", re.DOTALL)

    @staticmethod
    def _unused(used: str) -> Iterator[str]:
        characters, escaped = set(used), set(re.findall(r"\\u(\w{4})", used))
        for code in range(0x2190, 0xD7A4):
            mark = chr(code)
            is_plain = mark.isprintable() and mark.lower() == mark.upper()
            if is_plain and mark not in characters and f"{code:04x}" not in escaped:
                yield mark
        raise BadInputError("the messages hold too many different characters for this model's chat template")

    def hide(self, value: Any) -> Any:
        """Breaks up whatever the template or the tokenizer could take for a tag."""
        if isinstance(value, str):
            return self._tag.sub(lambda found: found[1] + self.text, value)
        if isinstance(value, dict):
            return {self.hide(key): self.hide(entry) for key, entry in value.items()}
        return [self.hide(entry) for entry in value] if isinstance(value, list) else value

    def hide_message(self, message: Json) -> Json:
        hidden = {key: self.hide(value) for key, value in message.items()}
        if message["role"] == "assistant" and "reasoning_content" not in message:
            for tag in ("<think>", "</think>"):  # These are the model's own, around its reasoning.
                hidden["content"] = hidden["content"].replace(f"<{self.text}{tag[1:]}", tag)
        return hidden

    def reveal(self, text: str) -> str:
        return text.replace(self.text, "").replace(f"\\u{ord(self.text):04x}", "")


class JinjaTemplate:
    """`description` is what deltatune_chat_template gives."""

    def __init__(self, description: Json) -> None:
        self._description = description
        self._tokens = sorted(description["added_tokens"], key=len, reverse=True)
        self._token = re.compile(f"({'|'.join(map(re.escape, self._tokens)) or '(?!)'})")

    def render(self, chat: bytes, thinking: bool | None) -> Rendered:
        given = bytes_from(_template_variables, chat, len(chat), room=2 * len(chat) + 1000).decode()
        variables = json.loads(given)
        source = (variables["tools"] and self._description["tool_use_source"]) or self._description["source"]
        marks = _Marks(given + source, self._tokens)
        messages = [marks.hide_message(message) for message in variables.pop("messages")]
        variables = self._description["special_tokens"] | {
            name: marks.hide(value) for name, value in variables.items()
        }
        if thinking is not None:
            variables["enable_thinking"] = thinking

        if variables["add_generation_prompt"]:
            text = _render_history(source, variables, messages, marks)
        else:
            last = messages[-1]
            is_thinking = not last["content"] and variables.get("enable_thinking") is not False
            last["reasoning_content" if is_thinking and last["reasoning_content"] else "content"] += marks.cut
            text, found, _ = _render_history(source, variables, messages, marks).partition(marks.cut)
            if not found:
                raise BadInputError(
                    "the model's chat template leaves out the message that is to be continued"
                )
        reply = text.rpartition("<|im_start|>")[2]
        pieces = [marks.reveal(piece) for piece in self._token.split(text)]
        return Rendered(pieces, reply.rfind("<think>") > reply.rfind("</think>"))


def _is_system(message: Json) -> bool:
    return message["role"] in ("system", "developer")


def _render_history(source: str, variables: Json, messages: list[Json], marks: _Marks) -> str:
    """Many templates refuse or drop all system messages but a first. Those then get them in that form."""

    def attempt(history: list[Json]) -> str:
        text = _run_sandbox(source, variables | {"messages": history})
        text = text.replace(f"<|im_start|>user\n<tool_response>{marks.system}", "<|im_start|>system\n")
        text = text.replace(f"{marks.system}</tool_response><|im_end|>", "<|im_end|>")
        if marks.system in text or any(m["content"].strip() not in text for m in messages if _is_system(m)):
            raise BadInputError("the model's chat template has no place for a system message; leave it out")
        return text

    def stand_in(message: Json) -> Json:  # Qwen's templates take this for no question of the user's.
        content = marks.system + message["content"].strip() + marks.system
        return {"role": "user", "content": f"<tool_response>{content}</tool_response>"}

    try:
        return attempt(messages)
    except BadInputError:
        leading = [message["content"].strip() for message in takewhile(_is_system, messages)]
        plain = [{"role": "system", "content": "\n".join(filter(None, leading))}] if leading else []
        plain += [stand_in(each) if _is_system(each) else each for each in messages[len(leading) :]]
        if plain == messages:
            raise
    return attempt(plain)


def _run_sandbox(source: str, variables: Json) -> str:
    try:
        done = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("_sandbox.py")],
            input=json.dumps({"source": source, "variables": variables, "seconds": MAX_SECONDS}),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            capture_output=True,
            text=True,
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        result = {"error": f"it takes more than {MAX_SECONDS} seconds"}
    else:
        if done.returncode != 0:
            raise UnavailableError(f"cannot run jinja2 for the model's chat template: {done.stderr[-500:]}")
        result = json.loads(done.stdout)
    if "error" in result:
        raise BadInputError(f"the model's chat template failed: {result['error']}")
    return result["text"]
