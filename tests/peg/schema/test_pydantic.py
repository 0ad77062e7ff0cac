"""The schemas that pydantic writes, with its own validation as the judge."""

import datetime
import enum
import random
import uuid
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field

import chat_formats
import peg


class Size(enum.StrEnum):
    SMALL = "s"
    LARGE = "l"


class Address(BaseModel):
    model_config = ConfigDict(extra="forbid")
    street: Annotated[str, Field(min_length=1, max_length=40)]
    code: Annotated[str, Field(pattern=r"^\d{4}[A-Z]{2}$")] | None = None


class Order(BaseModel):
    id: uuid.UUID
    day: datetime.date
    address: Address
    size: Size = Size.SMALL
    count: Annotated[int, Field(ge=1, le=99)] = 1
    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    place: tuple[int, str] | None = None
    notes: Annotated[list[str], Field(max_length=3)] = []
    stock: dict[str, int] = {}


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    friend: "Owner | None" = None


class Owner(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]


ORDER = Order(
    id=uuid.UUID(int=5, version=4),
    day=datetime.date(2024, 2, 29),
    address=Address(street="Kade 1", code="1234AB"),
    share=0.5,
    place=(1, "é"),
    stock={"rope": 2},
)
INSTANCES = [ORDER, Tree(name="a", children=[Tree(name="b")]), Owner(pet=Dog(friend=Owner(pet=Cat())))]
each_instance = pytest.mark.parametrize("instance", INSTANCES, ids=lambda each: type(each).__name__)


@each_instance
def test_a_grammar_takes_what_a_model_dumps_and_gives_what_it_loads(instance):
    grammar, rng = peg.Grammar.from_schema(type(instance).model_json_schema()), random.Random(0)
    assert not grammar.warnings
    assert grammar.accepts(instance.model_dump_json())
    assert grammar.accepts(instance.model_dump_json(indent=2))
    for _ in range(100):
        type(instance).model_validate_json(grammar.sample(rng))


@each_instance
@pytest.mark.parametrize("name", ["hermes", "qwen3-coder", "deepseek-v3.2", "gemma4", "lfm2"])
def test_a_model_as_a_tool(name, instance):
    model, rng = type(instance), random.Random(0)
    tool = {"type": "function", "function": {"name": "f", "parameters": model.model_json_schema()}}
    parser = chat_formats.get(name).parser(tools=[tool], tool_choice="required", parallel_tool_calls=False)
    grammar = parser.grammar()
    assert all(name == "gemma4" and "street/maxLength" in warning for warning in grammar.warnings)
    for _ in range(20):
        [call] = parser.parse(grammar.sample(rng)).tool_calls
        model.model_validate_json(call.arguments)


@each_instance
def test_a_model_as_a_response_format(instance):
    model, rng = type(instance), random.Random(0)
    answer = {"type": "json_schema", "json_schema": {"name": "answer", "schema": model.model_json_schema()}}
    parser = chat_formats.get("qwen3").parser(response_format=answer)
    grammar = parser.grammar()
    assert grammar.accepts(f"<think>\nHm.\n</think>\n\n{instance.model_dump_json()}")
    for _ in range(20):
        model.model_validate_json(parser.parse(grammar.sample(rng)).content)
