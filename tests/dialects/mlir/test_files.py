"""Constants, files as people save them, and bad files."""

import ml_dtypes
import numpy as np
import pytest

import explorer
from explorer import ExplorerError
from explorer.dialects.mlir.reader import read_text
from tests.dialects.mlir.modules import bytecode, opened, ops, printed

parsed = pytest.mark.framework("mlir")

NEGATE = "func.func @main(%x: f32) -> f32 {\n  %y = arith.negf %x : f32\n  return %y : f32\n}\n"
TYPES = {
    "f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "i1": bool, "i4": ml_dtypes.int4, "ui8": np.uint8, "i64": np.int64, "complex<f32>": np.complex64,
}  # fmt: skip


def constant(value, type_, rest=""):
    body = f"%c = stablehlo.constant {value} : {type_}\n return %c : {type_}"
    return f"func.func @main() -> {type_} {{\n {body}\n}}\n{rest}"


def resource(data):
    rest = (
        f'{{-#\n dialect_resources: {{ builtin: {{ fc.weight: "0x04000000{data.tobytes().hex()}" }} }}\n#-}}'
    )
    return constant("dense_resource<fc.weight>", f"tensor<{data.size}xf32>", rest)


@parsed
@pytest.mark.parametrize("element", TYPES)
@pytest.mark.parametrize("size", [0, 1, 6, 200, 9000])
def test_a_constant_has_its_data_in_every_form(tmp_path, element, size):
    data = np.random.default_rng(size).integers(-7, 8, size).clip(0 if element in ("ui8", "i1") else -7)
    data = (data * (1 + 2j if "complex" in element else 1)).astype(TYPES[element])
    text = constant(f'dense<"0x{data.tobytes().hex()}">' if size else "dense<>", f"tensor<{size}x{element}>")
    for number, form in enumerate([text, printed(text), bytecode(text)]):
        found = opened(tmp_path, form, f"{number}.mlir").outputs[0].constant
        assert found.dtype == data.dtype and found.tolist() == data.tolist()


@parsed
def test_infinities_and_huge_splats_are_read(tmp_path):
    found = opened(tmp_path, constant("dense<[0xFF80, 1.5]>", "tensor<2xbf16>")).outputs[0].constant
    assert found.astype("f4").tolist() == [-np.inf, 1.5]
    found = opened(tmp_path, constant("dense<2.0>", "tensor<1000000x1000000xf32>")).outputs[0].constant
    assert found[5, -1] == 2


@parsed
@pytest.mark.parametrize("form", [str, bytecode])
@pytest.mark.parametrize("is_resource", [True, False])
def test_large_weights_stay_in_the_file(tmp_path, form, is_resource):
    data = np.arange(5000, dtype="f4")
    text = (
        resource(data) if is_resource else constant(f'dense<"0x{data.tobytes().hex()}">', "tensor<5000xf32>")
    )
    weight = opened(tmp_path, form(text)).outputs[0]
    np.testing.assert_array_equal(weight.constant, data)
    assert (weight.name == "fc.weight") == is_resource
    graph = read_text(form(text))
    np.testing.assert_array_equal(graph.constant(graph.main.outputs[0]).array(), data)
    (tmp_path / "model.mlir").write_text(NEGATE)
    with pytest.raises(ExplorerError, match="has changed"):
        _ = weight.constant


@parsed
def test_elided_weights_are_missing_and_alike(tmp_path):
    graph = opened(tmp_path, constant("dense_resource<__elided__>", "tensor<5000xf32>"))
    assert "leaves out the data of 1 of its constants" in str(graph.problems[0])
    assert not explorer.compare(*[tmp_path / "model.mlir"] * 2).steps[1].diff


@parsed
@pytest.mark.parametrize(
    "saved",
    [
        NEGATE.encode("utf-8-sig"),
        NEGATE.replace("\n", "\r\n").encode("utf-16"),
        NEGATE.replace("\n", "\r\n").encode(),
        NEGATE.replace("arith.negf", "\x1b[1;32marith.negf\x1b[0m").encode(),
        b"// caf\xe9\n" + NEGATE.encode(),
    ],
    ids=["mark", "powershell", "crlf", "colours", "latin"],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    graph = opened(tmp_path, saved)
    assert ops(graph) == ["arith.negf"] and graph.outputs[0].name == "y"


@parsed
def test_bytecode_is_known_under_any_name(tmp_path):
    assert ops(opened(tmp_path, bytecode(NEGATE), "model.bin")) == ["arith.negf"]


@parsed
def test_unknown_syntax_says_how_to_print_the_generic_form(tmp_path):
    with pytest.raises(ExplorerError, match=r"model.mlir: line 2: .*tt.negf.*--mlir-print-op-generic"):
        opened(tmp_path, NEGATE.replace("arith.", "tt."))


@parsed
def test_an_op_that_the_verifier_refuses_opens_and_is_marked(tmp_path):
    graph = opened(tmp_path, NEGATE.replace("arith.negf %x : f32", '"arith.addf"(%x) : (f32) -> f32'))
    (problem,) = graph.problems
    assert "'arith.addf' op expected 2 operands" in problem.message and problem.node == graph.nodes[0].id


@parsed
def test_the_generic_form_of_another_version_opens(tmp_path):
    old = '"tosa.negate"(%x) {info = #tosa.unary_quant<input_zp = 1>} : (f32) -> f32'
    (node,) = opened(tmp_path, NEGATE.replace("arith.negf %x : f32", old)).nodes
    assert (node.op, node.attrs["info"]) == ("tosa.negate", "#tosa.unary_quant<input_zp = 1>")


@parsed
def test_a_file_that_is_cut_off_says_so(tmp_path):
    data = np.arange(5000, dtype="f4")
    inline = constant(f'dense<"0x{data.tobytes().hex()}">', "tensor<5000xf32>")
    for text in NEGATE[:55], NEGATE[:-3], inline[:9000], resource(data)[:9000], bytecode(inline)[:9000]:
        with pytest.raises(ExplorerError, match=r"model.mlir: .*cut off"):
            opened(tmp_path, text)


@parsed
def test_a_crash_of_the_parser_is_an_error_and_the_next_file_opens(tmp_path):
    with pytest.raises(ExplorerError, match=r"model.mlir: the parser crashed"):
        opened(tmp_path, '"a.b"() {deep = ' + "[" * 500_000)
    assert ops(opened(tmp_path, NEGATE)) == ["arith.negf"]


@pytest.mark.without_framework("mlir")
def test_the_missing_extra_is_named(tmp_path):
    with pytest.raises(ExplorerError, match=r"model.mlir: .*pip install 'ir-explorer\[mlir\]'"):
        opened(tmp_path, NEGATE)
