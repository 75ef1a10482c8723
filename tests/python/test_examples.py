import ast
import re

import pytest
from support import CHAT_MODEL, PROMPT, ROOT, TINY_MODEL, python

import deltatune

EXAMPLES = ROOT / "examples"


def lines_of(example, model=TINY_MODEL, **options):
    return python(EXAMPLES / example, model, "cpu", **options).stdout.splitlines()


def test_chat(chat_model):
    source = ast.parse((EXAMPLES / "chat.py").read_text())
    tools = ast.literal_eval(next(line.value for line in source.body if isinstance(line, ast.Assign)))
    chat = deltatune.Conversation(chat_model, [{"role": "system", "content": "Be brief."}], tools=tools)
    reply = chat.say("Hello", thinking=False, max_tokens=200, seed=7)
    assert reply.content
    seeded = "import secrets, sys; secrets.randbits = lambda _: 7; exec(open(sys.argv.pop(1)).read())"
    result = python("-c", seeded, EXAMPLES / "chat.py", CHAT_MODEL, "cpu", input="Hello\n")
    assert result.stdout.splitlines() == reply.content.splitlines()


def test_rerank():
    best, *others = lines_of("rerank.py")
    assert best.endswith("bytes in the file.")
    assert len(others) == 2


def test_embed():
    assert lines_of("embed.py") == ["Open the file and read it."]


def test_serve(sequence):
    lines = lines_of("serve.py")
    assert len(lines) == 3
    assert repr(PROMPT + sequence.complete(12).text) in lines


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_is_short(example):
    assert len(example.read_text().splitlines()) < 30


def test_the_chat_of_the_readme(capsys):
    code = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    code = code.replace('"Qwen/Qwen3.5-0.8B"', f"{str(CHAT_MODEL)!r}, 'cpu'")
    exec(code.replace('?")', '?", max_tokens=4, thinking=False)'), scope := {})
    replies = [message["content"] for message in scope["chat"].messages if message["role"] == "assistant"]
    assert len(replies) == 2
    assert capsys.readouterr().out.split() == " ".join(replies).split()
