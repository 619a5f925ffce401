"""Logs of IR dumps, as MLIR's own pass manager prints them."""

import re
import subprocess

import pytest

import explorer
from explorer.cli import main

pytestmark = pytest.mark.framework("mlir")

MODULE = """
#identity = affine_map<(d0) -> (d0)>
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = arith.addf %x, %x : tensor<4xf32>
  %b = arith.addf %x, %x : tensor<4xf32>
  %unused = arith.subf %x, %x : tensor<4xf32>
  %c = arith.mulf %a, %b : tensor<4xf32>
  %d = call @twice(%c) : (tensor<4xf32>) -> tensor<4xf32>
  %e = linalg.generic {indexing_maps = [#identity], iterator_types = ["parallel"]} outs(%d : tensor<4xf32>) {
  ^bb0(%in: f32):
    %root = math.sqrt %in : f32
    linalg.yield %root : f32
  } -> tensor<4xf32>
  return %e : tensor<4xf32>
}
func.func private @twice(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = arith.negf %x : tensor<4xf32>
  %b = arith.negf %a : tensor<4xf32>
  %c = math.exp %b : tensor<4xf32>
  return %c : tensor<4xf32>
}
"""
PIPELINE = "builtin.module(symbol-dce,func.func(cse,canonicalize,cse),symbol-dce,inline)"
AFTER = "--mlir-print-ir-after-all"
FAILING = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.add %x, %x : tensor<4xf32>
  %1 = stablehlo.add %x, %x : tensor<4xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<4xf32>
  %3 = stablehlo.custom_call @nowhere(%2) : (tensor<4xf32>) -> tensor<4xf32>
  return %3 : tensor<4xf32>
}
"""
DEVICE = "--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"


@pytest.fixture
def run(tmp_path):
    """Gives the path of all that a tool printed."""
    from iree.compiler.tools.binaries import find_tool

    def run_tool(*flags, tool="iree-opt", module=MODULE, pipeline=PIPELINE):
        (tmp_path / "model.mlir").write_text(module)
        flags += (f"--pass-pipeline={pipeline}",) if tool == "iree-opt" else (*DEVICE, "-o", "out.vmfb")
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.log"
        with path.open("wb") as log:
            command = [find_tool(tool), "model.mlir", "--mlir-disable-threading", *flags]
            subprocess.run(command, cwd=tmp_path, stdout=log, stderr=log)
        return path

    return run_tool


def ops(graph):
    return sorted(node.op for node in graph.ir.nodes)


def story(session):
    """For each step: its pass, its function, and the ops that it removed."""
    return [
        (re.sub("Pass$", "", step.name), step.ir.scope, sorted(node.op for node in step.diff.removed))
        for step in session.steps[1:]
    ]


STORY = [
    ("CSE", "@main", ["arith.addf", "arith.subf"]),
    ("Canonicalizer", "@twice", ["arith.negf", "arith.negf"]),
]


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--mlir-print-debuginfo",
        "--mlir-print-ir-module-scope",
        "--mlir-print-ir-module-scope --mlir-print-debuginfo",
        "--mlir-print-ir-before-all --mlir-print-debuginfo",
        "--mlir-print-op-generic",
        "--mlir-print-op-generic --mlir-print-debuginfo --mlir-timing",
        "--mlir-print-local-scope --mlir-print-debuginfo",
    ],
)
def test_each_pass_that_changed_something_is_a_step_however_it_is_printed(run, flags):
    session = explorer.explore(run(AFTER, *flags.split()))
    assert story(session)[:2] == STORY and len(session.steps) == 5
    assert [node.op for node in session.run().graph.nodes].count("math.exp") == 1
    assert "arith.negf" in ops(session.steps[1].graph) and "arith.mulf" in ops(session.steps[2].graph)
    assert len(session.idle) >= 5


def test_with_dumps_before_passes_a_change_is_that_of_the_pass_before(run):
    assert story(explorer.explore(run("--mlir-print-ir-before-all")))[:2] == STORY


def test_a_log_that_starts_with_a_function_has_what_that_calls(run):
    session = explorer.explore(run(AFTER, "--mlir-print-ir-after-change"))
    assert "starts inside the module" in repr(session.steps[0])
    assert {"arith.mulf", "math.exp"} <= {*ops(session.graph)}
    # The function is never printed, so it can only be declared.
    only_main = run(AFTER, "--mlir-print-ir-after-change", pipeline="builtin.module(func.func(cse))")
    assert "arith.mulf" in ops(explorer.explore(only_main).graph)


def test_dumps_of_executables_and_initializers_go_back_where_they_were(run):
    """The truth is the same compilation, with the whole module printed each time."""
    module = FAILING.replace("custom_call @nowhere(%2) :", "reverse %2, dims = [0] :")
    module += module.replace("@main", "@other").replace("multiply", "subtract")
    flags, options = (AFTER, "--mlir-print-ir-after-change"), {"tool": "iree-compile", "module": module}
    parts = explorer.explore(run(*flags, **options))
    whole = explorer.explore(run(*flags, "--mlir-print-ir-module-scope", **options))
    ours, theirs = (
        [step for step in each.steps[::-1] if "Adaptor" not in step.name] for each in (parts, whole)
    )
    assert len(ours) > 100
    for index in range(0, len(ours) - 12, 9):
        assert (ours[index].name, ops(ours[index].graph)) == (theirs[index].name, ops(theirs[index].graph))


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": lambda text: (
        f"iree-opt : {text}".replace(
            "\n", "\nAt line:1 char:1\n+ iree-opt a.mlir\n    + CategoryInfo : x\n", 1
        )
        .replace("\n", "\r\n")
        .encode("utf-16")
    ),
    "colours": lambda text: re.sub(r"(// --.*|arith\.\w+)", "\x1b[1;32m\\1\x1b[0m", text).encode(),
    "times": lambda text: "".join(
        f"2025-01-01T10:{n}Z {each}\n" for n, each in enumerate(text.split("\n"))
    ).encode(),
    "chatter": lambda text: (
        "a.c:1:2: error: of another tool\n"
        + text.replace("\n\n", "\nINFO: done {\n\n").replace("\n  return", "\n[50%] Building\n  return")
    ).encode(),
}


def test_a_log_as_users_save_it_gives_the_same_steps(run):
    path = run(AFTER, "--mlir-print-debuginfo")
    expected = story(explorer.explore(path))
    for name, save in SAVED.items():
        (saved := path.with_name(f"{name}.txt")).write_bytes(save(path.read_text()))
        session = explorer.explore(saved)
        assert story(session) == expected and session.ir.ending is None, name


def test_a_log_that_is_cut_off_anywhere_keeps_its_whole_dumps(run):
    path = run(AFTER, "--mlir-print-debuginfo", "-o", "out.mlir")
    text = path.read_text().rstrip()
    last = text.index("\n", text.rindex("IR Dump"))
    for end in [*range(last, len(text), 97), len(text) - 3]:
        path.write_text(text[:end])
        session = explorer.explore(path)
        assert "cut off" in repr(session.steps[0]) and "cut off in the dump at line" in repr(
            session.steps[-1]
        )
        assert session.steps[2].graph.nodes
        with pytest.raises(explorer.ExplorerError, match="cut off"):
            _ = session.run().graph


@pytest.mark.parametrize("spoilt", ["function", "module"])
def test_a_dump_that_cannot_be_parsed_spoils_no_later_one(run, spoilt):
    pipeline = "builtin.module(symbol-dce,cse,func.func(cse,canonicalize))"
    path = run(AFTER, pipeline=pipeline, module=MODULE.replace("private ", ""))
    dumps = path.read_text().split("// -----// IR")
    for at in (2,) if spoilt == "module" else (3, 4):  # Of both passes on @main.
        dumps[at] = dumps[at].replace("arith.mulf", "arith.nonsense")
    path.write_text("// -----// IR".join(dumps))
    session = explorer.explore(path)
    assert "arith.negf" not in ops(session.goto(-1).graph)
    with pytest.raises(explorer.ExplorerError, match=r"the dump at line \d+: at `.*arith.nonsense"):
        _ = session.steps[1 if spoilt == "module" else 2].graph


def test_a_pass_that_changes_no_op_shows_its_lines(run):
    path = run(AFTER, "-o", "out.mlir", pipeline="builtin.module(symbol-dce,symbol-dce)")
    first, _, last = path.read_text().rpartition("module {")
    path.write_text(f"{first}module attributes {{toy.seen}} {{{last}")
    step = explorer.explore(path).goto(1)
    assert "no op changed" in repr(step) and step.output == "-module {\n+module attributes {toy.seen} {\n"


def test_a_log_that_is_written_over_is_not_misread(run):
    path = run(
        AFTER, "--mlir-print-ir-module-scope", pipeline=PIPELINE.replace("inline", "inline" + ",cse" * 9)
    )
    session = explorer.explore(path)
    path.write_text(path.read_text().replace("math.exp", "math.log"))
    with pytest.raises(explorer.ExplorerError, match="has changed since it was opened"):
        _ = session.run().graph


@pytest.mark.parametrize(
    "flags",
    [AFTER, f"{AFTER} --mlir-print-debuginfo", "--mlir-print-ir-after-failure", "--mlir-print-ir-before-all"],
)
def test_a_diagnostic_marks_its_op(run, flags):
    module = FAILING + FAILING.replace("@main", "@other").replace("nowhere", "elsewhere")
    session = explorer.explore(run(*flags.split(), tool="iree-compile", module=module))
    (problem,) = session.graph.problems
    assert "failed to legalize" in problem.message
    assert session.graph.ir.nodes[problem.node].attrs["call_target_name"] == "nowhere"


def test_a_model_with_one_header_is_a_model_and_a_log_may_have_any_name(run, capsys):
    path = run(AFTER)
    (model := path.with_name("one.mlir")).write_text(f"// -----// IR Dump After CSE (cse) //----- //{MODULE}")
    assert explorer.explore(model).pipeline and explorer.load(model).nodes
    for name in "dumps.mlir", "stderr":
        path = path.rename(path.with_name(name))
        assert main(["info", str(path)]) == 0
        assert "on @twice" in capsys.readouterr().out


def test_a_modules_pass_that_is_seen_through_its_functions_keeps_its_name(run):
    pipeline = "builtin.module(cse,func.func(cse),cse)"
    module = MODULE.replace("math.exp %b", "math.exp %a")
    session = explorer.explore(run("--mlir-print-ir-before-all", pipeline=pipeline, module=module))
    assert story(session) == [STORY[0], ("CSE", "@twice", ["arith.negf"])]
    assert "only this part" in repr(session.steps[2])
