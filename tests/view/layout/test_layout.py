from collections import Counter
from itertools import pairwise

import networkx
import numpy as np
import pytest

import explorer
from explorer.view.frame import Frame
from explorer.view.layout.groups import MOST_BOXES, Group
from explorer.view.layout.placement import choose_columns
from explorer.view.layout.scenes import all_groups, build_scene, first_scenes
from explorer.view.layout.wiring import AFTER, BEFORE
from tests.helpers.drawings import drawing, layered, tangle, with_bodies
from tests.helpers.shared import shared_files

PUBLIC = "cases/*.onnx", "corpus/openvino_ir/*.xml", "corpus/tensorflow/*.pb*", "corpus/paddle/*/__model__"


def scenes_of(after, before=None):
    frame = Frame(after.ir, before and before.ir)
    return frame, {group.key: build_scene(frame, group) for group in all_groups(frame)}


def titles(scene, kind=None):
    return [box.title for box in scene.boxes if kind in (None, box.kind)]


def check_geometry(scene):
    boxes, rows = scene.boxes, {}
    for box in boxes:
        rows.setdefault(box.row, []).append((box.x - box.w / 2, box.x + box.w / 2))
    for net in scene.nets:
        first = boxes[net.source].row
        assert all(first < boxes[reader].row <= first + len(net.lanes) + 1 for reader in net.readers)
        for row, x in enumerate(net.lanes, first + 1):
            rows.setdefault(row, []).append((x, x))
    for spans in rows.values():
        assert all(left[1] < right[0] for left, right in pairwise(sorted(spans)))


def shown_nodes(scenes):
    boxes = [box for scene in scenes.values() for box in scene.boxes if box.item is not None]
    return Counter(node for box in boxes for node in (box.item, *box.hosted) if node >= 0)


@pytest.mark.parametrize("seed", range(8))
def test_every_node_is_shown_once_and_nothing_overlaps(seed):
    graph = tangle(seed)
    frame, scenes = scenes_of(graph)
    assert shown_nodes(scenes) == Counter(node.id for node in graph.nodes)
    for group in all_groups(frame):
        check_geometry(scenes[group.key])
        assert len(group.children) <= MOST_BOXES
        between = [
            (start, end) for start, ends in group.flows.values() for end in ends if min(start, end) >= 0
        ]
        assert networkx.is_directed_acyclic_graph(networkx.DiGraph(between))


@pytest.mark.parametrize("seed", range(4))
def test_every_read_is_a_wire_or_a_stub_and_crosses_borders_by_ports(seed):
    graph = tangle(seed)
    _, scenes = scenes_of(graph)
    for scene in scenes.values():
        for at, box in enumerate(scene.boxes):
            wired = {value for net in scene.nets if at in net.readers for value in net.values}
            if box.kind == "op":
                reads = {value for value in graph.ir.nodes[box.item].inputs if not graph.ir.constant(value)}
                assert reads <= wired or any(row.kind in ("stub", "more") for row in box.rows)
            if box.kind == "group":
                inner = scenes[box.group].boxes
                sent = {value for net in scene.nets if net.source == at for value in net.values}
                assert sent == {value for port in inner if port.kind == "out" for value in port.values}


@pytest.mark.parametrize("seed", range(4))
def test_a_step_is_the_union_of_before_and_after(seed):
    session = explorer.explore(tangle(seed)).run()
    before, after, diff = session.steps[0].graph, session.graph, session.diff(0)
    _, scenes = scenes_of(after, before)
    assert set(shown_nodes(scenes)) == {node.id for node in (*before.nodes, *after.nodes)}
    for scene in scenes.values():
        check_geometry(scene)
    root = scenes[""].boxes
    removed = sum(sum(box.changes[1:2]) + (box.mark == "removed") for box in root)
    assert removed == len(diff.removed) > 0


def test_a_rewired_edge_is_on_its_side():
    session = explorer.explore(drawing([("Identity", ["x"], "same"), ("Relu", ["same_out"], "relu")])).run()
    scene = scenes_of(session.graph, session.steps[0].graph)[1][""]
    names = titles(scene)
    edges = {
        (names[net.source], names[reader]): sides
        for net in scene.nets
        for reader, sides in zip(net.readers, net.sides, strict=True)
    }
    assert edges["x", "Identity"] == edges["Identity", "Relu"] == BEFORE
    assert edges["x", "Relu"] == AFTER


def test_repeated_blocks_are_stacked_and_laid_out_once():
    choose_columns.cache_clear()
    _, scenes = scenes_of(layered(30))
    assert titles(scenes[""], "group") == ["layers ×30"]
    assert len(scenes) == 2 + 2 * 30
    assert choose_columns.cache_info().misses < 12


def test_a_wide_fan_becomes_stubs():
    stack = scenes_of(layered(30))[1]["/layers*"]
    stubs = [row.text for box in stack.boxes for row in box.rows if row.kind == "stub"]
    assert stubs == ["mask"] * 29


def test_constants_and_their_conversions_are_rows():
    b = explorer.GraphBuilder("onnx", "half")
    weight = b.op("Cast", b.constant(np.ones((4, 8), np.float16), "w"), to=1)
    b.output(b.op("MatMul", b.input("x", "f32", [2, 4]), weight), "y")
    (box,) = [box for box in scenes_of(b.build())[1][""].boxes if box.kind == "op"]
    assert (box.title, [(row.name, row.text) for row in box.rows]) == (
        "MatMul",
        [("B", "f16[4×8]")],
    )


def test_a_passthrough_says_what_it_is():
    b = explorer.GraphBuilder("onnx", "opaque")
    x = b.input("x", "f32", [2])
    b.output(b.passthrough(x, logical_type="Blur", function="blur(x)", outputs=[("f32", [2])]), "y")
    (box,) = [box for box in scenes_of(b.build())[1][""].boxes if box.kind == "op"]
    assert [row.text for row in box.rows] == ["Blur", "blur(x)"]


def test_bodies_and_functions_open_in_place():
    _, scenes = scenes_of(with_bodies())
    assert titles(scenes[""], "group") == ["Wave", "If", "Wave"]
    inside = {key.rsplit("/", 1)[-1]: scene for key, scene in scenes.items()}
    assert titles(inside["then_branch"], "op") == ["Exp"]
    assert titles(inside["then_branch"], "in") == ["first_out"]
    assert sum(titles(scene, "op") == ["Sin", "Cos"] for scene in scenes.values()) == 2


def test_only_the_closing_edge_of_a_loop_is_a_stub(tmp_path):
    nodes = [
        ("Placeholder", ""),
        ("Enter", "Placeholder"),
        ("Merge", "Enter NextIteration"),
        ("Neg", "Merge"),
    ]
    nodes += [("NextIteration", "Neg"), ("Exit", "Merge")]
    text = "".join(
        f'node {{ name: "{op}" op: "{op}" ' + "".join(f'input: "{each}" ' for each in reads.split()) + "}"
        for op, reads in nodes
    )
    (tmp_path / "loop.pbtxt").write_text(text)
    scene = scenes_of(explorer.load(tmp_path / "loop.pbtxt"))[1][""]
    stubs = [(box.title, row.text) for box in scene.boxes for row in box.rows]
    assert stubs == [("Merge", "NextIteration")]


def test_a_node_named_after_an_output_does_not_split_its_layer():
    names = [f"/h.0/n{at}" for at in range(4)] + ["present.0.key"] + [f"/h.0/m{at}" for at in range(4)]
    names += ["/head/a", "/head/b"]
    chain = [("Relu", [f"{last}_out" if last else "x"], name) for last, name in pairwise([None, *names])]
    assert titles(scenes_of(drawing(chain))[1][""], "group") == ["h.0", "head"]


def test_a_nameless_node_joins_its_consumers():
    nodes = [("Relu", ["x"], "/a/r"), ("Relu", ["/a/r_out"], "/a/s"), ("Neg", ["/a/s_out"], "Neg_7")]
    nodes += [("Relu", ["Neg_7_out"], "/b/r"), ("Relu", ["/b/r_out"], "/b/s")]
    assert titles(scenes_of(drawing(nodes))[1]["/b"], "op") == ["Neg", "Relu", "Relu"]


@pytest.mark.parametrize("shape", ["chain", "fan", "loose"])
def test_large_nameless_graphs_stay_in_bounds(shape):
    size = 3000
    source = (lambda index: f"n{index - 1}_out") if shape == "chain" else (lambda index: "x")
    nodes = [("Relu", [source(index) if index else "x"], f"n{index}") for index in range(size)]
    if shape == "fan":
        nodes.append(("Sum", [f"n{index}_out" for index in range(size)], "sum"))
    frame, scenes = scenes_of(drawing(nodes))
    assert max(len(scene.boxes) for scene in scenes.values()) <= MOST_BOXES + 24
    first = [box for scene in first_scenes(frame).values() for box in scene.boxes]
    assert {"x", "Relu"} <= {box.title for box in first}


def test_the_first_picture_of_a_step_opens_the_groups_that_changed():
    session = explorer.explore(explorer.examples.conv_net())
    step = session.apply("fuse_conv_batch_norm")
    assert set(first_scenes(Frame(step.graph.ir, session.steps[0].graph.ir))) == {"", "/block1", "/block2"}


def test_the_first_picture_divides_only_what_it_shows():
    frame = Frame(layered(400).ir)
    opened = first_scenes(frame)
    shown = [child for key in opened for child in frame.root.find(key).children if isinstance(child, Group)]
    inner = [each for group in shown if "children" in vars(group) for each in group.subgroups.values()]
    assert not any("children" in vars(group) for group in inner if group.title.startswith("layers."))


@pytest.mark.parametrize("path", [file for pattern in PUBLIC for file in shared_files(pattern)])
def test_public_files_are_drawn_whole(path):
    try:
        graph = explorer.load(path)
    except explorer.ExplorerError as error:
        pytest.skip(str(error))
    _, scenes = scenes_of(graph)
    assert set(shown_nodes(scenes)) == {node.id for node in graph.ir.nodes}
    for scene in scenes.values():
        check_geometry(scene)
