"""Renders one Jinja template as transformers does. It reads and writes JSON, and imports none of the package.

This is a process of its own, as jinja2's sandbox keeps a template from files but bounds neither its time nor
its memory.
"""

import json
import resource
import sys
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.ext import Extension, loopcontrols
from jinja2.nodes import Node
from jinja2.parser import Parser
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_MEMORY = 1 << 30
MAX_CHARACTERS = 1 << 25


class GenerationBlock(Extension):
    """`{% generation %}` marks the assistant's text for training, and changes no prompt."""

    tags = {"generation"}  # noqa: RUF012 - as jinja2 declares it.

    def parse(self, parser: Parser) -> list[Node]:
        next(parser.stream)
        return parser.parse_statements(("name:endgeneration",), drop_needle=True)


def raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


def to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def render(source: str, variables: dict[str, Any]) -> str:
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationBlock, loopcontrols]
    )
    jinja.filters["tojson"] = to_json
    jinja.globals.update(raise_exception=raise_exception, strftime_now=datetime.now().strftime)
    text = jinja.from_string(source).render(variables)
    if len(text) > MAX_CHARACTERS:
        raise TemplateError(f"the prompt has more than {MAX_CHARACTERS} characters")
    return text


def lower_limit(kind: int, wanted: int) -> None:
    hard = resource.getrlimit(kind)[1]
    resource.setrlimit(kind, (wanted if hard == resource.RLIM_INFINITY else min(wanted, hard),) * 2)


def main() -> None:
    request = json.load(sys.stdin.buffer)
    lower_limit(resource.RLIMIT_AS, MAX_MEMORY)
    lower_limit(resource.RLIMIT_CPU, request["seconds"] + 1)  # Should the caller die before its own limit.
    try:
        result = {"text": render(request["source"], request["variables"])}
    except MemoryError:
        result = {"error": f"it needs more than {MAX_MEMORY >> 20} MiB of memory"}
    except Exception as error:  # A template can raise whatever Python does.
        result = {"error": str(error)[:1000]}
    json.dump(result, sys.stdout)


if __name__ == "__main__":
    main()
