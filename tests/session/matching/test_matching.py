import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import explorer
from explorer.ir.validate import validate
from tests.helpers.random_graphs import random_graph
from tests.helpers.scrambling import scrambled
from tests.helpers.shared import shared_file, shared_files
from tests.helpers.truth import assert_same_outputs, run_saved
from tests.session.matching.edits import edited, found, tower


def parsed(body, signature="(float[4] x) => (float[4] y)"):
    return onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {signature} {body}')


def kinds(before, after):
    return sorted(change.kind for change in explorer.compare(before, after).diff().changes)


@pytest.mark.parametrize("reuse_names", [False, True])
@pytest.mark.parametrize("seed", range(25))
def test_renaming_and_reordering_are_no_change(seed, reuse_names):
    model = random_graph(seed).model
    session = explorer.compare(model, scrambled(model, seed, reuse_names))
    assert not session.diff()
    validate(session.graph.ir)
    changes = explorer.compare(model, scrambled(model, seed, reuse_names, ports=True)).diff().changes
    assert all(each.kind == "interface" and each.detail.startswith("renamed") for each in changes)
    assert changes or reuse_names


@pytest.mark.parametrize("path", shared_files("cases/*.onnx"))
def test_renaming_public_models_is_no_change(path):
    if explorer.load(path).problems:
        pytest.skip("its weights are missing")
    model = onnx.load(path)
    assert not explorer.compare(path, scrambled(model)).diff()


@pytest.mark.parametrize("weights", [None, 1], ids=["identical layers", "distinct weights"])
@pytest.mark.parametrize("seed", range(12))
def test_five_edits_show_as_those_five(seed, weights):
    model = tower(8, weights)
    other, expected = edited(model, seed)
    for after in other, scrambled(other, seed):
        assert found(explorer.compare(model, after).diff().changes) == expected
    changes = explorer.compare(model, scrambled(other, seed, ports=True)).diff().changes
    assert found(each for each in changes if each.kind != "interface") == expected


@pytest.mark.parametrize("seed", range(10))
def test_a_matched_graph_still_computes_what_its_file_does(seed):
    first, second = random_graph(seed), random_graph(seed + 100)
    matched = explorer.compare(first.model, second.model).graph
    validate(matched.ir)
    feeds = second.feeds[:1]
    assert_same_outputs(run_saved(matched, feeds), run_saved(explorer.load(second.model), feeds), 0)


def test_equal_records_and_weights_are_shared():
    model = tower(4, 1)
    before, after = (step.graph.ir for step in explorer.compare(model, edited(model, 0)[0]).steps)
    assert len(list(before.nodes.changed_keys(after.nodes))) == 6
    assert sum(after.values[v.id].tensor is not v.tensor for v in before.values if v.tensor) == 1


def test_the_readers_of_a_fused_result_are_unchanged():
    before = parsed("{ s = Sigmoid(x) m = Mul(x, s) y = Relu(m) }")
    for name in "m", "other":
        diff = explorer.compare(before, parsed(f"{{ {name} = HardSwish(x) y = Relu({name}) }}")).diff()
        assert ([n.op for n in diff.removed], [n.op for n in diff.added]) == (
            ["Sigmoid", "Mul"],
            ["HardSwish"],
        )
        assert not diff.changed


def test_names_that_passed_to_other_nodes_do_not_mislead():
    before, after = tower(6, 1), tower(6, 1)
    names = [node.name for node in after.graph.node]
    for node, name in zip(after.graph.node, names[15:] + names[:15], strict=True):
        node.name = name
    assert not explorer.compare(before, after).diff()


def test_swapped_operands_are_a_change():
    ports = "(float[4] a, float[4] b) => (float[4] y)"
    assert kinds(parsed("{ y = Sub(a, b) }", ports), parsed("{ y = Sub(b, a) }", ports)) == ["rewired"]


def test_one_element_of_a_large_weight_is_found(tmp_path):
    data = np.zeros(300_000, np.float32)
    for name in "ab":
        model = parsed("{ y = Gather(w, x) }", "(int64[4] x) => (float[4] y)")
        model.graph.initializer.append(numpy_helper.from_array(data, "w"))
        onnx.save(model, tmp_path / f"{name}.onnx")
        data[-1] = 0.5
    [change] = explorer.compare(tmp_path / "a.onnx", tmp_path / "b.onnx").diff().changes
    assert (change.kind, change.detail) == ("weight", "%w: 1 of 300,000 elements differ, by up to 0.5")


def test_types_and_opsets_are_reported():
    before, after = parsed("{ y = Relu(x) }"), parsed("{ y = Relu(x) }", "(double[4] x) => (double[4] y)")
    assert kinds(before, after) == ["type", "type"]
    after = parsed("{ y = Relu(x) }")
    after.opset_import[0].version = 18
    assert kinds(before, after) == ["version"]


def test_an_edit_inside_a_body_is_found_without_names():
    def branching(op):
        return parsed(
            f"""{{ n = Neg(x) m = Neg(x)
            y = If(c) <then_branch = t () => (float[4] a) {{ a = {op}(n) }},
                       else_branch = e () => (float[4] b) {{ b = Relu(m) }}> }}""",
            "(float[4] x, bool c) => (float[4] y)",
        )

    assert not explorer.compare(branching("Relu"), scrambled(branching("Relu"))).diff()
    assert kinds(branching("Relu"), scrambled(branching("Abs"))) == ["added", "removed"]


def test_a_deep_chain_and_a_wide_fan_without_names():
    chain = [helper.make_node("Relu", [f"c{n}"], [f"c{n + 1}"]) for n in range(3000)]
    fan = [helper.make_node("Neg", ["c3000"], [f"f{n}"]) for n in range(3000)]
    total = helper.make_node("Sum", [node.output[0] for node in fan], ["y"])
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in ("c0", "y"))
    model = helper.make_model(helper.make_graph([*chain, *fan, total], "g", [x], [y]))
    assert not explorer.compare(model, scrambled(model)).diff()


def test_openvino_files_match_without_names(tmp_path):
    from lxml import etree

    source = shared_file("corpus/openvino_ir/tiny_bert.xml")
    tree = etree.parse(source)
    layers = tree.find("layers")
    for number, layer in enumerate(layers):
        layer.set("name", f"n{number}")
        layer.attrib.pop("output_names", None)
        for port in layer.iterfind("output/port"):
            port.attrib.pop("names", None)
    layers[:] = layers[::-1]
    tree.write(tmp_path / "copy.xml")
    (tmp_path / "copy.bin").write_bytes(source.with_suffix(".bin").read_bytes())
    changes = explorer.compare(source, tmp_path / "copy.xml").diff().changes
    assert {each.kind for each in changes} == {"interface"}
    assert [each.detail.split()[0] for each in changes if each.subject == "inputs"] == ["reordered,"]


def test_missing_weights_are_said_not_to_be_compared(tmp_path):
    for name in "ab":
        explorer.examples.accumulator().save(tmp_path / f"{name}.xml")
        (tmp_path / f"{name}.bin").unlink()
    step = explorer.compare(tmp_path / "a.xml", tmp_path / "b.xml").steps[1]
    assert not step.diff
    assert "not compared" in repr(step)
