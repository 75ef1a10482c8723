"""A query's constraints as a Lark grammar, which llguidance compiles."""

import json
from typing import Any

from .._constraint import answer_grammar, json_rule
from .fields import MAX_SCHEMA_BYTES, Field, Json
from .query import Query

# Nothing is escaped in a call, so a value that held one of its tags could not be read back.
_TEXT = r"TEXT: /(?s:.*)/ & ~/(?s:.*)<\/?(parameter[=>]|function[=>]|tool_call>)(?s:.*)/"
_CLOSE = json.dumps("\n</parameter>\n")


def grammar_of(query: Query) -> tuple[str, Field] | None:
    """The grammar, if any is needed, and the field to blame if it is refused."""
    tools = [tool for tool in query.tools if query.callable is None or tool["name"] in query.callable]
    if not query.must_call and query.schema is None:
        return None
    blamed = query.schema if query.schema is not None and not query.must_call else Field(tools, "tools")
    if len(json.dumps([query.schema and query.schema.value, tools])) > MAX_SCHEMA_BYTES:
        blamed.refuse(f"has more than {MAX_SCHEMA_BYTES} bytes of schemas")

    rules = _Rules()
    answers = [] if query.must_call else [rules.add(json_rule(blamed.value))]
    if tools:
        try:
            functions = " | ".join(rules.function(tool) for tool in tools)
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            Field(tools, "tools").refuse(
                "has parameters that are not a JSON schema, or a $ref that leads nowhere"
            )
        call = rules.add(f'<tool_call> "\\n" ({functions}) </tool_call>')
        answers.append(call if query.single_call else f'{call} ("\\n" {call})*')
    return answer_grammar("\n".join([f"answer: {' | '.join(answers)}", _TEXT, *rules.lines])), blamed


class _Rules:
    """Calls in Qwen3.5's format, where a string is bare text and any other value is JSON."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._visits_left = 100_000  # References can make a small schema stand for a huge one.

    def add(self, body: str, prefix: str = "rule") -> str:
        name = f"{prefix}_{len(self.lines)}"
        self.lines.append(f"{name}: {body}")
        return name

    def function(self, tool: Json) -> str:
        root = tool.get("parameters", {})
        parameters = _resolved(root, root)
        parts = [json.dumps(f"<function={tool['name']}>\n")]
        required = parameters.get("required") or ()
        properties: Json = dict.fromkeys(required, True) | (parameters.get("properties") or {})
        for name, schema in properties.items():
            opening = json.dumps(f"<parameter={name}>\n")
            parameter = self.add(f"{opening} ({' | '.join(self._values(schema, root))})")
            parts.append(parameter if name in required else f"{parameter}?")
        return self.add(" ".join([*parts, json.dumps("</function>\n")]))

    def _values(self, schema: Any, root: Json) -> list[str]:
        """Each ends with the closing tag."""
        self._visits_left -= 1
        if self._visits_left < 0:
            raise RecursionError
        schema = {} if schema is True else _resolved(schema, root)
        if listed := [schema["const"]] if "const" in schema else schema.get("enum"):
            texts = (each if isinstance(each, str) else json.dumps(each) for each in listed)
            return [json.dumps(f"{text}\n</parameter>\n", ensure_ascii=False) for text in texts]
        if branches := schema.get("anyOf") or schema.get("oneOf"):
            return [value for branch in branches for value in self._values(branch, root)]
        kind = schema.get("type", "object" if "properties" in schema else "string")
        if isinstance(kind, list):
            return [value for each in kind for value in self._values(schema | {"type": each}, root)]
        if kind != "string":
            definitions = {key: root[key] for key in ("$defs", "definitions") if key in root}
            return [f"{self.add(json_rule(schema | definitions, lenient=True, coerce_one_of=True))} {_CLOSE}"]
        text = "TEXT"
        if "minLength" in schema or "maxLength" in schema:
            most = int(schema["maxLength"]) if "maxLength" in schema else ""
            text += f" & /(?s:.{{{int(schema.get('minLength', 0))},{most}}})/"
        if pattern := schema.get("pattern"):
            text += f" & /{_searching(pattern)}/"
        return [self.add(f"({text}) {_CLOSE}", "VALUE")]


def _resolved(schema: Json, root: Json) -> Json:
    if len(schema.get("allOf", ())) == 1:
        return _resolved(schema["allOf"][0], root)
    if "$ref" not in schema:
        return schema
    origin, *steps = schema["$ref"].split("/")
    target = {"#": root}[origin]
    for step in steps:
        target = target[step.replace("~1", "/").replace("~0", "~")]
    return _resolved(target, root)


def _searching(pattern: str) -> str:
    """A schema's pattern may match anywhere unless it is anchored, and Lark's must match the whole."""
    before, after = (
        "" if is_anchored else "(?s:.*)" for is_anchored in (pattern[0] == "^", pattern[-1] == "$")
    )
    bare = (
        pattern.removeprefix("^")
        .removesuffix("$")
        .replace("\\/", "/")
        .replace("/", "\\/")
        .replace("\n", "\\n")
    )
    return f"{before}(?:{bare}){after}"
