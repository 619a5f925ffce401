"""A damaged file opens, or gives an error that names it."""

import os
import random
import struct
from contextlib import suppress

import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.ir.validate import validate
from tests.dialects.tflite import nets
from tests.dialects.tflite.models import Model, table

NETS = [nets.int8_net, nets.recurrent, nets.accumulator, nets.flow, nets.sparse, nets.blockwise, nets.lookup]


def refusal(model, tmp_path):
    with pytest.raises(ExplorerError, match=r"model\.tflite") as caught:
        explorer.load(model.save(tmp_path))
    return str(caught.value)


def use(path):
    graph = explorer.load(path).infer_shapes()
    validate(graph.ir)
    graph.summary()
    graph.quantization_report()
    for value in graph.ir.values:
        if value.tensor is not None and value.tensor.size < 1 << 20:
            with suppress(ExplorerError):
                value.tensor.array()
    return graph


@pytest.mark.parametrize("net", NETS)
def test_damage_anywhere(net, tmp_path):
    data, chance, refused = net().bytes(), random.Random(0), 0
    for number in range(120):
        damaged = bytearray(data)
        at = chance.randrange(len(data) // 4) * 4
        if number % 2:
            word = chance.choice(
                [0, 1, 3, -1, -4, 2**31 - 1, -(2**31), len(data), chance.randrange(len(data))]
            )
            struct.pack_into("<i", damaged, at, word)
        else:
            damaged[at + chance.randrange(4)] = chance.randrange(256)
        (path := tmp_path / f"{number}.tflite").write_bytes(damaged)
        try:
            graph = use(path)
            if number % 20 == 0:
                explorer.explore(graph).run().export(tmp_path / "picture.svg", depth=9)
        except ExplorerError as error:
            assert path.name in str(error)
            refused += 1
    assert 0 < refused < 120


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    path = nets.int8_net().save(tmp_path)
    for size in range(path.stat().st_size - 16, 8, -37):
        os.truncate(path, size)
        with pytest.raises(
            ExplorerError, match=rf"model\.tflite: the file is cut off .* the file has {size:,}"
        ):
            explorer.load(path)


def test_indices_and_sizes_are_checked(tmp_path):
    def single(*inputs, **tensor):
        g = Model().main
        return g.output(g.op("NEG", *inputs or [g.tensor("w", **tensor)]))

    assert "op 0 (NEG) names tensor 7, but there are 1" in refusal(single(7), tmp_path)
    assert "'w' names buffer 5" in refusal(single(buffer=5), tmp_path)
    assert "'w' is f32[3], but has 8 bytes" in refusal(single(shape=[3], data=bytes(8)), tmp_path)
    assert "impossible shape" in refusal(single(shape=[1 << 30] * 3), tmp_path)
    assert "has a cycle" in refusal(single(0), tmp_path)
    beyond = single(shape=[1], buffer=1)
    beyond.buffers.append(table("Buffer", offset=1 << 33, size=4))
    assert "leads to byte 8,589,934,596" in refusal(beyond, tmp_path)


def calling(count, target):
    model = Model()
    for index, g in enumerate([model.main, *(model.subgraph(str(each)) for each in range(count))]):
        if (callee := target(index)) is not None:
            g.op("IF", np.True_, out=[], options="If", then_subgraph_index=callee, else_subgraph_index=callee)
    return model


def test_subgraphs_cannot_expand_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr("explorer.dialects.tflite.reader._ALWAYS_ALLOWED", 1000)
    assert "subgraph 1 calls itself" in refusal(calling(1, lambda _: 1), tmp_path)
    assert "op 0 (IF) calls subgraph 9, but there are 1" in refusal(calling(0, lambda _: 9), tmp_path)
    assert "too deeply or too often" in refusal(calling(40, lambda at: at + 1 if at < 40 else None), tmp_path)


def test_a_file_that_changes_later_gives_an_error(tmp_path):
    g = Model().main
    graph = explorer.load(path := g.output(g.constant(np.ones(5000, "f4"), "w")).save(tmp_path))
    os.truncate(path, 100)
    with pytest.raises(ExplorerError, match="has changed since it was opened"):
        graph.ir.find_value("w").tensor.array()
