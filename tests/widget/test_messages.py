"""The declarations from which the page's types are made must be true of what is sent."""

from typing import Any, Literal, NamedTuple, get_args, get_type_hints

import msgspec
import numpy as np
import pytest

import explorer
from explorer import examples
from explorer.widget.protocol import RECORDERS, REQUESTS, TABLES, encode
from tools.page_types import Declarations, page_types


def test_a_page_records_what_is_declared_as_recorded_and_in_the_declared_form(page_of):
    ran = explorer.explore(examples.tiny_decoder(layers=1)).run()
    ran.runner.infer({"token": [[1]]})
    ran.errors()
    ran.profile(repeats=1)
    traced = explorer.trace(examples.conv_net(), "onnxruntime")
    forms = {name: get_type_hints(each.handle)["return"] for name, each in REQUESTS.items()}
    forms |= {name: get_args(each.__orig_class__)[1] for name, each in TABLES.items()}
    names = set()
    for viewer in page_of(ran).viewer, page_of(traced).viewer:
        for name, _, answer in (each for record in RECORDERS for each in record(viewer, True)):
            msgspec.json.decode(encode(answer), type=forms[name])
            names.add(name)
    recorded = {name for name, each in REQUESTS.items() if each.kind in ("recorded", "inherited", "listing")}
    assert names == recorded | TABLES.keys()


def test_types_are_spelt_as_msgspec_encodes_them():
    class Pair(NamedTuple):
        first: int
        second: str | None

    class Sparse(msgspec.Struct, omit_defaults=True):
        needed: int | None
        mark: Literal["a", "b"] | None = None
        pairs: list[Pair] = []
        always: int = msgspec.field(default_factory=int)

    class Event(msgspec.Struct, tag="it", array_like=True):
        sparse: dict[str, Sparse]

    declared = Declarations()
    assert declared.spell(tuple[Event, ...]) == "Array<Event>"
    assert encode(Event({"x": Sparse(None)})) == '["it",{"x":{"needed":null,"always":0}}]'
    assert declared.texts == {
        "Event": '[type: "it", sparse: Record<string, Sparse>]',
        "Sparse": '{ needed: number | null; mark?: "a" | "b"; pairs?: Array<Pair>; always: number }',
        "Pair": "[first: number, second: string | null]",
    }


def test_what_cannot_be_spelt_is_refused():
    with pytest.raises(TypeError, match="cannot be part of a message"):
        Declarations().spell(list[np.ndarray])
    with pytest.raises(TypeError, match="need different names"):
        Declarations().spell(tuple[msgspec.defstruct("Row", ["a"]), msgspec.defstruct("Row", ["b"])])


def test_only_the_envelope_is_untyped():
    assert Declarations().spell(Any) == "unknown"
    loose = [line for line in page_types().splitlines() if "unknown>" in line or ": unknown" in line]
    assert [line.split()[2] for line in loose] == ["Asked"]


def test_numpy_numbers_and_broken_names_are_encoded():
    row = msgspec.defstruct("Row", ["name", "amount"])
    assert encode(row("a", np.float32(0.5))) == '{"name":"a","amount":0.5}'
    assert encode(row("\udc80", np.float64(0.5))) == '{"name":"\\udc80","amount":0.5}'
