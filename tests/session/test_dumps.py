"""Steps that are parsed on demand, on logs of the toy plugin."""

import gc
import random
import tempfile

import pytest

import explorer
from explorer.cli import main
from explorer.ir.graph import Graph
from explorer.jupyter.server import model_suffixes
from explorer.session.excerpt import excerpt
from tests.helpers.requests import Page
from tests.helpers.toy_logs import TOY, parsed, random_steps, write_log  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.usefixtures("parsed")
STEPS = random_steps(60)


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path / "passes.log", STEPS)


def names(graph):
    return [node.name for node in graph.nodes][1:-1]


def test_listing_showing_copying_and_closing_parse_only_the_first_dump(log, parsed):
    session = explorer.explore(log)
    assert len(session.steps) == 60 and session.index == 0
    assert "✓ 59 pass59: not read yet" in repr(session)
    repr((session.steps, session.branches, session.passes, session.pipeline, session.to_python()))
    session._repr_mimebundle_()
    session.copy().close()
    session.close()
    assert len(parsed) == 1


def test_a_jump_parses_the_step_and_the_one_before_it(log, parsed):
    session = explorer.explore(log)
    page = Page(session)
    for index, most in (40, 2), (39, 1), (41, 1), (10, 2), (59, 2), (0, 0):
        parsed.clear()
        page.ask("goto", index=index)
        steps = page.history["steps"]
        pair = {"before": steps[max(index - 1, 0)]["graph"], "after": steps[index]["graph"]}
        for request in "opening", "pattern_cards", "first_change", "text_outline", "difference_list":
            page.ask(request, **pair)
        for request in "step_facts", "sizes_fixed", "next_matches", "trace_ending":
            page.ask(request, step=index)
        page.ask("node_events", node=session.graph.node("y").id)
        session._repr_mimebundle_()
        assert len(parsed) <= most + (index == 41)  # The dump before it may have been dropped by then.
        assert names(session.graph) == STEPS[index]
    page.close()


@pytest.mark.parametrize("seed", range(6))
def test_steps_are_the_same_in_whatever_order_they_are_visited(log, seed):
    in_order = explorer.explore(log)
    expected = [(str(step), names(step.graph)) for step in in_order.steps]
    session, choose = explorer.explore(log), random.Random(seed)
    for index in choose.sample(range(60), 60) + choose.sample(range(60), 20):
        step = session.goto(index) if choose.random() < 0.7 else session.steps[index]
        assert (str(step), names(step.graph)) == expected[index]
        assert names(session.graph) == STEPS[session.index]
        if index % 3 == 1:
            assert [node.name for node in step.diff.removed] == list({*STEPS[index - 1]} - {*STEPS[index]})
    assert len({step.graph.node("y").id for step in session.steps}) == 1


def test_memory_is_bounded(log):
    session = explorer.explore(log)
    lineage = session.graph.ir.lineage
    for index, step in enumerate(session.steps):
        assert session.goto(index).graph.nodes and str(step)
    gc.collect()
    assert sum(type(each) is Graph and each.lineage is lineage for each in gc.get_objects()) <= 12


def test_a_node_keeps_its_id_over_a_jump_and_where_two_runs_meet(log):
    session = explorer.explore(log)
    key = session.graph.node("first").id
    for index in 30, 5, *range(6, 33), 0:
        assert session.goto(index).graph.node("first").id == key


def test_a_nodes_history_reads_only_as_far_as_it_lives(log, parsed):
    name = next(each for each in STEPS[32] if each.startswith("made") and each not in STEPS[50])
    lives = [index for index, held in enumerate(STEPS) if name in held]
    session = explorer.explore(log)
    node, page = session.goto(32).graph.node(name), Page(session)
    assert page.history["followed"] == [31, 32]
    page.ask("follow_node", node=node.id)
    events = [(each["step"], each["verb"]) for each in page.ask("node_events", node=node.id)]
    assert events[0] == (lives[0], "added") and events[-1] == (lives[-1] + 1, "removed")
    assert len(set(parsed)) == len(lives) + 3
    assert session.origin(node).step is session.steps[lives[0]]
    page.close()


def test_a_node_taken_before_its_run_was_numbered_anew_is_still_known(log):
    session = explorer.explore(log)
    node = session.goto(5).graph.node("made5")
    for index in 40, *range(39, 4, -1):
        session.goto(index)
    assert session.origin(node).step.name == "pass5"
    assert session.origin("y").step is session.steps[0]


def test_far_steps_are_compared_without_those_between(log, parsed):
    session = explorer.explore(log)
    session.goto(50)
    assert len(session.diff(1, 50).added) - len(session.diff(1, 50).removed) == len(STEPS[50]) - len(STEPS[1])
    page = Page(session)
    other = page.ask("compared_step", index=20)
    assert other["label"] == "step 20: pass20"
    assert page.ask("difference_list", before=other["graph"], after=page.graph)["total"] > 0
    assert len(set(parsed)) <= 6
    page.close()


def test_passes_branch_from_dumps_and_keep_their_diffs(log):
    session = explorer.explore(log)
    made = []
    for index in 10, 30:
        session.switch(0)
        session.goto(index)
        made.append(session.apply("remove_node", node=STEPS[index][3]))
    session.switch(0)
    for index in range(59, -1, -1):
        session.goto(index)
    assert [[node.name for node in step.diff.removed] for step in made] == [[STEPS[10][3]], [STEPS[30][3]]]
    session.switch(2)
    again = {}
    exec(session.to_python(), again)
    assert names(again["session"].graph) == names(session.graph)


def test_a_copy_moves_by_itself(log):
    session = explorer.explore(log)
    graph, twin = session.goto(20).graph, session.copy(30)
    for index in range(29, 15, -1):
        twin.goto(index)
    assert session.graph is graph and twin.index == 16


@pytest.mark.parametrize("spoilt", [0, 3, 5])
def test_a_dump_that_cannot_be_parsed_spoils_only_its_own_step(tmp_path, spoilt):
    steps = [*STEPS[:spoilt], '{"inputs": ', *STEPS[spoilt + 1 : 6]]
    session = explorer.explore(write_log(tmp_path / "passes.log", steps))
    for index in 5, 2, 4, 3, 1, 0:
        step = session.goto(index)
        if index == spoilt:
            with pytest.raises(explorer.ExplorerError, match=f"after pass{index} cannot be read.*not a toy"):
                _ = step.graph
            assert "cannot be read" in repr(step)
        else:
            assert names(step.graph) == STEPS[index]
    assert spoilt == 5 or "the dump before it cannot be read" in repr(session.steps[spoilt + 1])
    session.export(tmp_path / "page.html")


def test_a_log_with_no_readable_dump_is_refused(tmp_path):
    with pytest.raises(explorer.ExplorerError, match=r"passes\.log: not a toy model"):
        explorer.explore(write_log(tmp_path / "passes.log", ["{", "["]))


def test_a_failure_opens_at_its_op_and_idle_passes_are_no_steps(tmp_path):
    steps = [STEPS[0], STEPS[1], STEPS[1], STEPS[2]]
    session = explorer.explore(write_log(tmp_path / "passes.log", steps, "toy failed lower: y\n"))
    assert [each.name for each in session.idle] == ["pass2"] and session.index == 2
    (problem,) = session.graph.problems
    assert problem.node == session.graph.node("y").id
    assert problem.message == "the compiler failed in lower: cannot compile y"
    assert not session.steps[1].graph.problems


def test_it_is_verified_exported_and_opened_by_the_commands(tmp_path, capsys):
    log = write_log(tmp_path / "passes.log", STEPS[:14], op="copy")
    session = explorer.explore(log)
    session.goto(9)
    assert session.verify().verdict == "equal"
    page = Page(session)
    with session.ir.all_read():
        assert not page.history["on_demand"]
        events = [[each["verb"] for each in found] for _, found in page.recorded("node_events")]
        assert sum(each.count("removed") for each in events) >= 5
    page.close()
    assert main(["export", str(log), "-o", str(tmp_path / "page.html")]) == 0
    assert main(["export", str(log), "-o", str(tmp_path / "last.svg"), "--diff"]) == 0
    assert main(["diff", str(log), "--summary"]) == 1
    assert "pass12 → pass13: 1 removed" in capsys.readouterr().out
    assert main(["info", str(log)]) == 0
    assert "13 pass13" in capsys.readouterr().out
    assert ".log" in model_suffixes()["generic"]
    with pytest.raises(explorer.ExplorerError, match="not one model, but 14 steps"):
        explorer.load(log)


def test_a_tracers_log_is_read_on_demand_and_removed_on_closing(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    session = explorer.trace(TOY / "sample.toy", "toylog")
    assert [step.name for step in session.steps] == ["load", "drop_copies", "cancel_negations"]
    assert session.index == 2 and len(session.idle) == 1
    assert session.graph.ir.header.title == "sample.toy"
    assert list(tmp_path.glob("explorer-dumps-*/passes.log"))
    session.close()
    assert not list(tmp_path.glob("explorer-dumps-*"))


@pytest.mark.parametrize(
    ("last", "message"),
    [("lower", "toylog failed in lower, at ramp 'y'"), ("crash", "toylog failed")],
)
def test_a_tool_that_fails_keeps_its_steps(last, message):
    with pytest.raises(explorer.ExplorerError, match=message) as caught:
        explorer.trace(TOY / "sample.toy", "toylog", passes=["drop_copies", last])
    session = caught.value.session
    assert [node.op for node in session.steps[1].diff.removed] == ["copy"]
    assert "except explorer.ExplorerError" in session.to_python()


def test_a_page_of_some_steps_parses_only_those(log, parsed, tmp_path):
    session = explorer.explore(log)
    session.goto(33)
    session.export(tmp_path / "page.html", steps=range(28, 33))
    assert len(set(parsed)) == 8
    part = excerpt(session.ir, range(28, 33))
    assert [step.summary for step in part.steps[1:]] == [step.summary for step in session.ir.steps[28:33]]
    for steps in range(0), range(50, 70), range(1, 9, 2), [1, 2]:
        with pytest.raises(explorer.ExplorerError, match=r"steps is a range|no step 69"):
            session.export(tmp_path / "page.html", steps=steps)
