"""What needs no jaxlib: protobuf files, and choosing among the files of a dump folder."""

import pytest

import explorer
from explorer import ExplorerError
from explorer.dialects.hlo.schema import messages
from explorer.dialects.name_stacks import jax_scope
from tests.dialects.hlo.modules import Module


def chain(*ops):
    m = Module()
    m.begin("main")
    value = m.parameter("x", [4])
    for op in ops:
        value = m.op(op, op, [4], value)
    return m


def fill(folder, module, **dumps):
    for at, (name, ops) in enumerate(dumps.items()):
        chain(*ops).save(folder / f"{module}.{at:04}.pipe.after_{name.replace('_', '-')}.before_x.hlo.pb")


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("jit(f)/layer0/attention/jit(softmax)/exp", ("layer0", "attention", "softmax")),
        ("jit(f)/transpose(jvp(layer0))/mlp/dot_general", ("transpose(jvp)", "layer0", "mlp")),
        ("jit(f)/jvp(a/b)/add;jit(f)/c/mul", ("jvp", "a", "b")),
        ("jit(<lambda>)/vmap()/add", ("vmap",)),
        ("jit(f)/rnn/while/body/closed_call/cell/tanh", ("rnn", "cell")),
        ("add", ()),
    ],
)
def test_a_name_gives_its_scope(name, scope):
    assert jax_scope(name) == scope


def test_a_dump_wraps_its_module(tmp_path):
    wrapped = messages.HloProto(hlo_module=chain("tanh").proto)
    (path := tmp_path / "a.hlo.pb").write_bytes(wrapped.SerializeToString())
    assert [node.op for node in explorer.load(path).nodes] == ["parameter", "tanh"]


def test_an_operand_that_is_absent_is_named(tmp_path):
    m = chain()
    m.op("tanh", "y", [4], 99)
    with pytest.raises(ExplorerError, match=r"a\.hlo\.pb: tanh 'y': it refers to 99"):
        explorer.load(m.save(tmp_path / "a.hlo.pb"))


def test_a_body_that_holds_itself_is_refused(tmp_path):
    m = Module()
    own = m.begin("main")
    m.op("fusion", "y", [4], called_computation_ids=[own])
    with pytest.raises(ExplorerError, match="nest over 100 deep"):
        explorer.load(m.save(tmp_path / "a.hlo.pb"))


def test_a_folder_has_a_step_for_each_pass_that_changed_something(tmp_path):
    same = ["tanh", "abs"]
    fill(tmp_path, "module_0001.f", pipeline_start=same, idle=same, dce=["tanh"])
    (tmp_path / "module_0001.f.cpu_after_optimizations-buffer-assignment.txt").write_text("other")
    (tmp_path / "module_0001.f.ir-no-opt.ll").write_text("other")
    chain("sine").save(tmp_path / "module_0001.f.sm_8.0_gpu_after_optimizations.hlo.pb")
    session = explorer.explore(tmp_path)
    assert [step.name for step in session.steps] == ["start of pipe", "dce", "after optimizations"]
    assert [each.name for each in session.idle] == ["idle"]
    assert repr(session.steps[1].ir.patterns[0]).startswith("abs → nothing")


def test_the_largest_module_opens_unless_another_is_named(tmp_path):
    fill(tmp_path, "module_0001.small", a=["abs"], b=["sine"])
    fill(tmp_path, "module_0002.large.17", a=["tanh", "abs"], b=["tanh"])
    fill(tmp_path, "module_0000.jit__normal", a=["tanh", "abs", "sine"])
    session = explorer.explore(tmp_path)
    assert "this is module_0002.large.17, one of 3 modules" in session.steps[0].ir.note
    assert "module_0001.small" in session.steps[0].ir.note and len(session.graph.nodes) == 3
    for start in "module_0001", "module_0001.small":
        assert [node.op for node in explorer.explore(tmp_path / start).graph.nodes] == ["parameter", "abs"]
    with pytest.raises(ExplorerError, match="module_0003: no such file"):
        explorer.explore(tmp_path / "module_0003")


def test_two_runs_in_one_folder_are_not_mixed(tmp_path):
    fill(tmp_path, "module_0001.f", a=["abs"], b=["sine"])
    fill(tmp_path, "module_0001.f", a=["abs"], c=["tanh"])
    with pytest.raises(ExplorerError, match="more than one run"):
        explorer.explore(tmp_path)


@pytest.mark.without_framework("mlir")
def test_text_names_the_extra_that_it_needs(tmp_path):
    (path := tmp_path / "a.txt").write_text("HloModule m\nENTRY e { ROOT x = f32[] parameter(0) }")
    with pytest.raises(ExplorerError, match=r"a\.txt: .*ir-explorer\[mlir\]"):
        explorer.load(path)
