import pytest

import explorer
from explorer import ExplorerError
from explorer.cli import main

pytestmark = pytest.mark.framework("mlir")

HLO = """HloModule m
ENTRY main {
  x = f32[4] parameter(0)
  a = f32[4] sine(x)
  ROOT b = f32[4] tanh(a)
}
"""


@pytest.fixture(scope="module")
def programs():
    from tests.dialects.hlo import programs

    return programs


@pytest.fixture
def hlo(tmp_path):
    (path := tmp_path / "m.hlo").write_text(HLO)
    return path


def failure(model, **options):
    with pytest.raises(ExplorerError) as caught:
        explorer.trace(model, "xla", **options)
    graph = caught.value.session.graph.ir
    marked = [graph.nodes[each.node] for each in graph.problems if each.node is not None]
    return str(caught.value), caught.value.session, marked


def test_a_jitted_function_ends_as_jax_compiles_it(programs):
    function, inputs = programs.PROGRAMS["transformer"]
    jitted = programs.jax.jit(function)
    trace = explorer.trace(jitted, "xla", args=inputs)
    assert [step.graph.dialect for step in trace.steps[:2]] == ["mlir", "hlo"]
    assert "fusion" in [step.name for step in trace.steps]
    assert not explorer.compare(trace.graph, jitted.lower(*inputs).compile()).steps[1].diff


def test_the_command_traces_a_stablehlo_file(programs, tmp_path, capsys):
    function, inputs = programs.PROGRAMS["recurrence"]
    (path := tmp_path / "m.mlir").write_text(programs.jax.jit(function).lower(*inputs).as_text())
    assert not main(["trace", str(path), "xla"])
    assert "fusion" in capsys.readouterr().out


def test_hlo_text_is_compiled_with_the_flags_given(hlo):
    plain = explorer.trace(hlo, "xla", flags=["--xla_disable_hlo_passes=fusion"])
    assert "fusion" not in [step.name for step in plain.steps]
    assert len(plain.graph.nodes) == 3  # The input, and the two ops apart.


def test_a_failure_keeps_the_steps_and_marks_the_op(programs):
    jax = programs.jax
    jitted = jax.jit(lambda x: jax.ffi.ffi_call("nowhere", x)(jax.numpy.tanh(x * 2)))
    message, session, marked = failure(jitted.lower(programs.spec(4)))
    assert "No FFI handler registered for nowhere" in message and "test_xla.py:" in message
    assert [node.op for node in marked] == ["custom-call"]
    assert "fusion" in [step.name for step in session.steps]


def test_a_failure_before_the_first_pass_marks_the_op_too(hlo):
    hlo.write_text(HLO.replace("f32[4] tanh", "f32[5] tanh"))
    message, session, marked = failure(hlo)
    assert [node.name for node in marked] == ["b"] and len(session.steps) == 1
    assert "forward incompatibility" not in message


def test_constants_that_were_left_out_are_not_compiled(hlo):
    hlo.write_text(HLO.replace("sine(x)", "constant({...})"))
    assert "--xla_dump_large_constants" in failure(hlo)[0]
