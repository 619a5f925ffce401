import json
import random

import pytest

import explorer
from explorer.api.config import config_matches
from explorer.ir.validate import validate
from explorer.passes.config.entries import read_config
from tests.helpers.json_mutation import mutated
from tests.helpers.shared import shared_files
from tests.passes.config.models import applied, blocks, config, points, scope


@pytest.mark.parametrize("path", shared_files("corpus/mo_config/*.json"))
def test_public_configs_parse_and_say_why_they_match_nothing(path):
    found = config_matches(blocks(), path)
    listed = json.loads(path.read_bytes())
    assert [each.id for each in found] == [each["id"] for each in listed]
    assert [bool(each.misses) for each in found] == [each["match_kind"] != "general" for each in listed]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_reads_alike_as_editors_save_it(encoding, tmp_path):
    entry = scope("блок 1", op="Block", comment="kept for people", custom_attributes=None)
    path = tmp_path / "my config.JSON"
    path.write_text(json.dumps([entry], indent=1, ensure_ascii=False), encoding=encoding, newline="\r\n")
    assert read_config(path) == read_config(config(tmp_path, scope("блок 1", op="Block")))


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "the file is empty"),
        ("<!DOCTYPE html><html>", "an HTML page"),
        ('[{"id": "a",}]', "not valid JSON.*line 1"),
        ("[" * 100_000, "nested too deeply"),
        ('{"entries": []}', "a JSON list"),
        ('[{"id": "a", "id": "b"}]', "'id' is given twice"),
        ('[{"match_kind": "general"}]', "entry 1: it lacks 'id'"),
        ('[{"id": "a"}]', r"entry 1 \('a'\): it lacks 'match_kind'"),
        ('[{"id": "a", "match_kind": "near"}]', "scope, points or general"),
        ('[{"id": "a", "match_kind": "scope"}]', "lacks 'instances'"),
        ('[{"id": "a", "match_kind": "general", "op": "B"}]', "cannot have 'op'"),
        (
            '[{"id": "a", "match_kind": "general", "custom_attribute": {}}]',
            "did you mean 'custom_attributes'",
        ),
        (json.dumps([scope("b(")]), "not a regular expression"),
        (json.dumps([scope("b", outputs=[{"node": "x", "port": "0"}])]), "whole number"),
        (json.dumps([points(["a"], [])]), "'end_points' is empty"),
        (json.dumps([points(["a"], ["b"], include_inputs_to_sub_graph="false")]), "true or false"),
    ],
    ids=lambda each: each[:30],
)
def test_a_bad_config_is_refused_with_its_cause(text, why, tmp_path):
    (path := tmp_path / "bad.json").write_text(text)
    with pytest.raises(explorer.ExplorerError, match=f"bad.json: .*{why}"):
        read_config(path)


def test_a_damaged_config_is_refused_or_leaves_a_valid_graph(tmp_path):
    ports = {"inputs": [[{"node": "scale$", "port": 0}]], "outputs": [{"node": "out$", "port": 0}]}
    entries = [
        scope("b1", "b2", op="Block", custom_attributes={"a": [1, 2]}, **ports),
        points(["b10/scale"], ["b10/act"], op="Span", include_inputs_to_sub_graph=True),
    ]
    graph, source, refused = blocks("openvino"), random.Random(0), 0
    for _ in range(600):
        try:
            validate(applied(graph, tmp_path, *mutated(entries, source)).graph.ir)
        except explorer.ExplorerError as error:
            assert "config.json" in str(error)
            refused += 1
    assert 100 < refused < 590
