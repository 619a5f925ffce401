"""Whatever a caller would notice of a model's inputs and outputs is a change."""

import json

import numpy as np
import onnx
import openvino
import openvino.opset13 as ov
import pytest

import explorer
from explorer.cli import main
from tests.dialects.paddle import models as paddle
from tests.helpers.requests import Page

PORTS = "(float[4] a, float[4] b) => (float[4] y, float[4] z)"
BODY = "{ y = Relu(a) z = Neg(b) }"


def parsed(ports=PORTS, body=BODY, functions=""):
    header = '<ir_version: 8, opset_import: ["": 17, "own": 1]>'
    return onnx.parser.parse_model(f"{header} g {ports} {body} {functions}")


def told(before, after):
    return [repr(each) for each in explorer.compare(before, after).diff().changes]


ONNX_EDITS = {
    "output renamed": (
        parsed(PORTS.replace(" y", " logits"), BODY.replace("y", "logits")),
        ["interface output %y: renamed to %logits"],
    ),
    "input renamed": (
        parsed(PORTS.replace(" a", " image"), BODY.replace("(a)", "(image)")),
        ["interface input %a: renamed to %image"],
    ),
    "outputs swap names": (
        parsed(PORTS, "{ z = Relu(a) y = Neg(b) }"),
        ["interface output %y: renamed to %z", "interface output %z: renamed to %y"],
    ),
    "outputs swap names and places": (
        parsed("(float[4] a, float[4] b) => (float[4] z, float[4] y)", "{ z = Relu(a) y = Neg(b) }"),
        ["interface output %y: renamed to %z", "interface output %z: renamed to %y"],
    ),
    "inputs swap names and places": (
        parsed("(float[4] b, float[4] a) => (float[4] y, float[4] z)", "{ y = Relu(b) z = Neg(a) }"),
        ["interface input %a: renamed to %b", "interface input %b: renamed to %a"],
    ),
    "outputs reordered": (
        parsed("(float[4] a, float[4] b) => (float[4] z, float[4] y)"),
        ["interface outputs: reordered, %y, %z → %z, %y"],
    ),
    "inputs reordered": (
        parsed("(float[4] b, float[4] a) => (float[4] y, float[4] z)"),
        ["interface inputs: reordered, %a, %b → %b, %a"],
    ),
    "output removed": (parsed(PORTS.replace(", float[4] z", "")), "interface output %z: removed"),
    "output repeated": (parsed(PORTS.replace("z)", "z, float[4] y)")), ["interface output %y: added"]),
    "input added": (parsed(PORTS.replace("b)", "b, bool c)")), ["interface input %c: added"]),
    "input retyped": (parsed(PORTS.replace("[4] a", "[n] a")), ["type %a: f32[4] → f32[n]"]),
    "output retyped": (parsed(PORTS.replace("[4] z", "[?] z")), ["type %z: f32[4] → f32[?]"]),
    "default given": (
        parsed(PORTS.replace("b)", "b = {1, 2, 3, 4})")),
        ["interface input %b: now has a default"],
    ),
}


@pytest.mark.parametrize("edit", ONNX_EDITS)
def test_each_edit_of_an_onnx_interface_shows_everywhere(edit, tmp_path, capsys):
    after, expected = ONNX_EDITS[edit]
    paths = [str(tmp_path / name) for name in ("a.onnx", "b.onnx")]
    onnx.save(parsed(), paths[0])
    onnx.save(after, paths[1])
    found = told(*paths)
    assert found == expected if isinstance(expected, list) else expected in found
    assert main(["diff", *paths]) == main(["diff", *paths[::-1]]) == 1
    assert found[-1] in capsys.readouterr().out

    page = Page(explorer.compare(*paths))
    before, step = page.history["steps"]
    assert not step.get("idle") and step["summary"] != "no change"
    assert page.ask("difference_list", before=before["graph"], after=step["graph"])["total"] == len(found)


@pytest.mark.parametrize("inferred", [False, True])
@pytest.mark.parametrize("edit", [edit for edit in ONNX_EDITS if edit != "output retyped"])
def test_a_function_step_that_edits_the_interface_is_not_idle(edit, inferred):
    session = explorer.explore(explorer.load(parsed()).infer_shapes() if inferred else parsed())
    step = session.apply(lambda _: ONNX_EDITS[edit][0])
    assert step.diff and step.diff.changes and "no change" not in repr(step)


def test_a_renamed_output_is_marked_in_the_picture():
    page = Page(explorer.compare(parsed(), ONNX_EDITS["output renamed"][0]))
    before, after = (step["graph"] for step in page.history["steps"])
    scenes = page.ask("opening", before=before, after=after).values()
    marked = [box for scene in scenes for box in scene["boxes"] if "mark" in box]
    assert [(box["was"], box["title"], box["mark"]) for box in marked] == [("y", "logits", "changed")]
    assert page.history["steps"][1]["summary"] == "1 output renamed"


def test_a_constant_that_is_returned_as_it_is_counts():
    def direct(number):
        return parsed("(float[4] a) => (float[4] y, float k)", f"<float k = {{{number}}}> {{ y = Relu(a) }}")

    def in_a_branch(number):
        branch = f"() => (float k) <float k = {{{number}}}> {{}}"
        return parsed(
            "(bool c) => (float y)", f"{{ y = If(c) <then_branch = t {branch}, else_branch = e {branch}> }}"
        )

    assert told(direct(1), direct(2)) == ["interface output %k: holds other data"]
    assert [node.op for node, _ in explorer.compare(in_a_branch(1), in_a_branch(2)).diff().changed] == ["If"]
    assert not told(in_a_branch(1), in_a_branch(1))


def test_a_function_that_returns_its_results_in_another_order_changes_its_calls():
    def model(results):
        function = (
            f'<domain: "own", opset_import: ["": 17]> f (p) => ({results}) {{ r = Relu(p) n = Neg(p) }}'
        )
        return parsed(PORTS, "{ y, z = own.f(a) }", function)

    diff = explorer.compare(model("r, n"), model("n, r")).diff()
    assert [node.op for node, _ in diff.changed] == ["f"] and diff.changes


def openvino_file(path, inputs="ab", outputs="yz", names=({"y"}, {"z", "extra"}), layer="relu"):
    fed = {name: ov.parameter([4], np.float32, name=name) for name in "ab"}
    made = dict(zip("yz", (ov.relu(fed["a"], name=layer), ov.negative(fed["b"])), strict=True))
    for node, own in zip(made.values(), names, strict=True):
        node.output(0).set_names(set(own))
    openvino.save_model(openvino.Model([made[key] for key in outputs], [fed[key] for key in inputs]), path)
    return path


@pytest.mark.parametrize(
    "edit",
    [
        {"layer": "other"},
        {"inputs": "ba"},
        {"outputs": "zy"},
        {"names": (["logits"], ["z", "extra"])},
        {"names": (["y"], ["z"])},
        {"names": (["z", "extra"], ["y"])},
    ],
    ids=str,
)
def test_an_openvino_interface_differs_when_openvino_says_so(edit, tmp_path):
    paths = openvino_file(tmp_path / "a.xml"), openvino_file(tmp_path / "b.xml", **edit)
    old, new = (
        [port.get_names() for port in (*model.inputs, *model.outputs)]
        for model in map(openvino.Core().read_model, paths)
    )
    kinds = {each.kind for each in explorer.compare(*paths).diff().changes}
    assert kinds == (set() if old == new else {"interface"})
    assert (old == new) == ("layer" in edit)


def test_a_graphdef_goes_by_name_and_not_by_order(tmp_path):
    def saved(name, *nodes):
        typed = 'attr { key: "dtype" value { type: DT_FLOAT } }'
        texts = [
            f'node {{ name: "{own}" op: "{op}" {f"input: {source!r}" if source else typed} }}'
            for own, op, source in nodes
        ]
        (tmp_path / name).write_text("\n".join(texts))
        return tmp_path / name

    nodes = ("a", "Placeholder", ""), ("b", "Placeholder", ""), ("y", "Relu", "a"), ("z", "Neg", "b")
    first = saved("a.pbtxt", *nodes)
    assert not told(first, saved("b.pbtxt", *nodes[::-1]))
    assert told(first, saved("c.pbtxt", *nodes[:3], ("out", "Neg", "b"))) == [
        "interface output %z: renamed to %out"
    ]
    assert len(told(first, saved("d.pbtxt", *nodes[:2], ("z", "Relu", "a"), ("y", "Neg", "b")))) == 2


def test_a_paddle_fetch_goes_by_its_name_and_not_by_its_number(tmp_path):
    first, document = paddle.pir(tmp_path / "a.json"), paddle.pir_document()
    fetch = document["program"]["regions"][0]["blocks"][0]["ops"][-1]
    number = fetch["I"][0]["%"]
    renumbered = json.loads(
        json.dumps(document).replace(f'"%": {number},', '"%": 99,').replace(f'"%": {number}}}', '"%": 99}')
    )
    assert renumbered != document and not told(first, paddle.pir(tmp_path / "b.json", renumbered))
    next(each for each in fetch["A"] if each["N"] == "name")["AT"]["D"] = "logits"
    assert "interface output %y: renamed to %logits" in told(first, paddle.pir(tmp_path / "c.json", document))
