"""Constrained output through each call that generates."""

import enum
import json
import uuid
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
from serving import HELLO, closing, favouring

import deltatune
from deltatune._constraint import compile_grammar
from deltatune._server.fields import Field
from deltatune._server.grammar import grammar_of
from deltatune._server.query import Query


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"]
    lives: Annotated[int, pydantic.Field(ge=1, le=9)]


class Dog(pydantic.BaseModel):
    kind: Literal["dog"]
    colour: Colour | None


class Owner(pydantic.BaseModel):
    name: Annotated[str, pydantic.Field(max_length=8)]
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]


class Tree(pydantic.BaseModel):
    leaf: bool
    children: Annotated[list["Tree"], pydantic.Field(max_length=1)]


class Event(pydantic.BaseModel):
    id: uuid.UUID
    place: tuple[bool, Colour]
    tags: dict[str, bool] = {}


def record(**properties):
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


BOOLEAN, DIGIT = {"type": "boolean"}, {"type": "integer", "minimum": 0, "maximum": 9}
MODELS = [Cat, Dog, Owner, Tree, Event]
SCHEMAS = [
    *(each.model_json_schema() for each in MODELS),
    BOOLEAN,
    DIGIT,
    {"type": "null"},
    {"type": "integer", "exclusiveMinimum": -40, "exclusiveMaximum": -30},
    {"type": "integer", "multipleOf": 7, "minimum": 10, "maximum": 99},
    {"type": "number", "minimum": 0.25, "maximum": 0.5},
    {"type": "string", "maxLength": 40},
    {"type": "string", "minLength": 5, "maxLength": 5},
    {"type": "string", "pattern": "^[A-Z]{2}/\\d{3}$"},
    {"type": "string", "format": "ipv4"},
    {"type": "string", "format": "date"},
    {"type": ["string", "null"], "maxLength": 3},
    {"enum": ["世界", 'a "b"', 3, None]},
    {"const": {"a": [1, "<|im_end|>"]}},
    {"const": "e\u0301"},
    {"type": "array", "items": DIGIT, "minItems": 3, "maxItems": 5},
    {"type": "array", "prefixItems": [BOOLEAN, DIGIT], "items": False, "minItems": 2},
    {"type": "array", "items": {"type": "array", "items": BOOLEAN, "minItems": 1}, "minItems": 2},
    {"type": "object"},
    {"type": "object", "additionalProperties": DIGIT, "minProperties": 1},
    record(a=record(b=record(c=BOOLEAN))),
    record(**{"naïve key\n": DIGIT, "": BOOLEAN}),
    record(a=DIGIT, b=BOOLEAN) | {"required": ["b"]},
    {"anyOf": [record(a=DIGIT), {"type": "array", "maxItems": 0}]},
    {"oneOf": [DIGIT, BOOLEAN]},
    {"allOf": [DIGIT, {"minimum": 8}]},
    record(x={"$ref": "#/definitions/d"}) | {"definitions": {"d": DIGIT}},
]


def test_outputs_follow_their_schemas_in_one_batch(chat_model):
    options = {"thinking": False, "logit_bias": closing(), "presence_penalty": 0, "max_tokens": 400}
    with deltatune.Scheduler(chat_model) as scheduler:
        requests = [
            scheduler.submit_chat(HELLO, json_schema=schema, seed=seed, **options)
            for seed, schema in enumerate(SCHEMAS)
        ]
    for schema, request in zip(SCHEMAS, requests, strict=True):
        assert request.result().stop_reason == "end_token", schema
        jsonschema.validate(json.loads(request.result().content), schema)
    for model, request in zip(MODELS, requests, strict=False):
        model.model_validate_json(request.result().content)


def test_a_sequence_and_a_scheduler_draw_the_same(chat_model):
    prompt, options = chat_model.encode("A cat:"), {"json_schema": Owner, "temperature": 1, "seed": 3}
    sequence = chat_model.start(256)
    sequence.append(prompt)
    completion = sequence.complete(200, **options)
    Owner.model_validate_json(completion.text)
    with deltatune.Scheduler(chat_model) as scheduler:
        assert "".join(scheduler.stream(prompt, 200, **options)) == completion.text
        assert scheduler.submit(prompt, 200, **options).result() == completion


def test_the_schema_begins_after_the_reasoning(chat_model):
    bias = favouring({"</think>": 9, "<|im_end|>": 100})
    reply = deltatune.Conversation(chat_model).say(
        "Hello", thinking=True, json_schema=Cat, logit_bias=bias, seed=1
    )
    assert reply.reasoning
    Cat.model_validate_json(reply.content)


@pytest.mark.parametrize(
    "schema", [{"type": "cat"}, {"$ref": "#/$defs/none"}, {"not": DIGIT}, DIGIT | {"minimum": 10}]
)
def test_a_schema_that_cannot_be_enforced_is_refused(chat_model, schema):
    with pytest.raises(deltatune.BadInputError, match="schema cannot be enforced"):
        deltatune.Conversation(chat_model).say("Hello", json_schema=schema)


@pytest.mark.parametrize(
    ("schema", "allowed", "refused"),
    [
        ({"type": "string"}, ["", 'if a < b:\n  print("<p>")'], ["a\n<parameter=b>\nc"]),
        ({"type": "string", "pattern": "^a/\\d+$"}, ["a/12"], ["a/", "ba/1"]),
        ({"type": "string", "pattern": "b", "maxLength": 3}, ["abc"], ["ac", "abcd"]),
        ({"type": ["integer", "null"]}, ["7", "null"], ["seven"]),
        ({"anyOf": [{"type": "string"}, {"type": "null"}]}, ["null", "nullable", "n"], []),
        ({"type": "array", "items": {"$ref": "#/$defs/digit"}}, ["[1, 2]"], ["[10]"]),
        ({"enum": ["grün", 3]}, ["grün", "3"], ['"grün"']),
    ],
)
def test_a_required_call_has_arguments_of_their_schemas(chat_model, schema, allowed, refused):
    tool = {"name": "f", "parameters": record(a=schema) | {"$defs": {"digit": DIGIT}}}
    grammar, _ = grammar_of(Query(Field(None), tools=[tool], must_call=True))

    def allows(value):
        matcher = compile_grammar(chat_model, grammar)
        call = f"<tool_call>\n<function=f>\n<parameter=a>\n{value}\n</parameter>\n</function>\n</tool_call>"
        return matcher.consume_tokens(chat_model.encode(f"\n\n{call}\n{call}")) and matcher.is_accepting()

    assert list(filter(allows, allowed + refused)) == allowed
