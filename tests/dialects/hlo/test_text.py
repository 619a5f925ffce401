"""HLO text, through XLA's own parser."""

import ml_dtypes
import numpy as np
import pytest

import explorer
from explorer import ExplorerError

pytestmark = pytest.mark.framework("mlir")

TEXT = """HloModule m, entry_computation_layout={(f32[2,3]{1,0})->(f32[2]{0}, f32[3,2]{0,1})}

sum {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT c = f32[] add(a, b)
}

ENTRY main {
  x = f32[2,3] parameter(0)
  zero = f32[] constant(0)
  rows = f32[2] reduce(x, zero), dimensions={1}, to_apply=sum, metadata={op_name="jit(f)/head/sum"}
  turned = f32[3,2]{0,1} transpose(x), dimensions={1,0}, metadata={source_file="a.py" source_line=7}
  ROOT both = (f32[2], f32[3,2]{0,1}) tuple(rows, turned)
}
"""


@pytest.fixture
def load(tmp_path):
    def read(text, name="m.hlo"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return explorer.load(tmp_path / name)

    return read


def entry(*lines):
    return "HloModule m\nENTRY main {\n" + "\n".join(lines) + "\n}\n"


def test_it_keeps_types_layouts_scopes_and_lines(load):
    graph = load(TEXT)
    nodes = {node.name: node for node in graph.nodes}
    assert [(each.name, each.shape) for each in graph.outputs] == [("both{0}", (2,)), ("both{1}", (3, 2))]
    assert dict(nodes["turned"].attrs) == {"dimensions": (1, 0), "layout": "{0,1}"}
    assert nodes["rows"].scope == ("head",) and nodes["turned"].source[-1][:2] == ("a.py", 7)
    assert [node.op for node in graph.ir.order(graph.ir.nodes[nodes["rows"].id].bodies["body"])] == ["add"]
    assert not graph.infer_shapes().problems


@pytest.mark.parametrize("name", ["m.hlo", "m.txt"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"// RUN: hlo-opt\n\n{text}".encode(),
        lambda text: f"\x1b[1m{text}\x1b[0m".encode(),
    ],
    ids=["bom", "powershell", "comment", "colours"],
)
def test_it_is_read_however_it_was_saved(load, saved, name):
    assert not explorer.compare(load(TEXT), load(saved(TEXT), name)).steps[1].diff


@pytest.mark.parametrize(
    ("literal", "expected"),
    [
        ("f32[2,3]{0,1} constant({{1,2,3},{4,5,6}})", np.float32([[1, 2, 3], [4, 5, 6]])),
        ("bf16[2] constant({1.5,-2})", np.array([1.5, -2], ml_dtypes.bfloat16)),
        ("f8e4m3fn[2] constant({1.5,-2})", np.array([1.5, -2], ml_dtypes.float8_e4m3fn)),
        ("s4[3] constant({-8,7,-1})", np.array([-8, 7, -1], ml_dtypes.int4)),
        ("s16[2] constant({-3,300})", np.int16([-3, 300])),
        ("u64[1] constant({18446744073709551615})", np.uint64([2**64 - 1])),
        ("pred[2] constant({true,false})", np.array([True, False])),
        ("c64[2] constant({(1,2),(3,-4)})", np.complex64([1 + 2j, 3 - 4j])),
        ("f64[] constant(-inf)", np.array(-np.inf)),
        ("f32[0] constant({})", np.float32([])),
    ],
    ids=lambda each: each.partition("[")[0] if isinstance(each, str) else "",
)
def test_a_constant_has_its_elements(load, literal, expected):
    found = load(entry(f"ROOT c = {literal}")).outputs[0].constant
    assert found.dtype == expected.dtype and found.shape == expected.shape and (found == expected).all()


@pytest.mark.parametrize(
    "text",
    [
        "replicated",
        "maximal device=1",
        "devices=[2,1]1,0",
        "devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate",
    ],
)
def test_a_sharding_reads_as_it_was_written(load, text):
    (node,) = load(entry(f"ROOT x = f32[4,4] parameter(0), sharding={{{text}}}")).nodes
    assert node.attrs["sharding"] == text


def test_a_constant_that_was_left_out_is_not_made_up(load):
    (node,) = load(entry("ROOT c = f32[100000,100000] constant({...})")).nodes
    assert (node.op, node.outputs[0].shape, node.outputs[0].constant) == ("constant", (100000, 100000), None)


def test_sizes_that_do_not_fit_are_a_problem(load):
    lines = "a = f32[2,3] parameter(0)", "b = f32[4,5] parameter(1)"
    dot = "ROOT d = f32[2,5] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    (problem,) = load(entry(*lines, dot)).infer_shapes().problems
    assert "dot 'd' needs the contracting sizes to match, but they are 3 and 4" in str(problem)


def test_a_bounded_size_keeps_its_bound(load):
    graph = load(entry("a = f32[<=8,2] parameter(0)", "ROOT b = f32[<=8,2] tanh(a)"))
    assert str(graph.outputs[0].shape[0]) == "..8" and not graph.infer_shapes().problems


def test_a_file_that_is_cut_off_anywhere_says_so(load):
    for end in range(len("HloModule m"), len(TEXT) - 1, 7):
        with pytest.raises(ExplorerError, match=r"m\.hlo: the file is cut off"):
            load(TEXT[:end])


def test_a_mistake_is_placed(load):
    with pytest.raises(ExplorerError, match=r"m\.hlo: not valid HLO text: line 6, .*does not exist: d"):
        load(TEXT.replace("add(a, b)", "add(a, d)"))


def test_a_crash_of_the_parser_is_an_error_and_the_next_file_opens(load):
    with pytest.raises(ExplorerError, match=r"m\.hlo: the parser crashed on it: .*invalid parameter number"):
        load(entry("ROOT x = f32[] parameter(1)"))
    assert len(load(TEXT).outputs) == 2
