import io
import threading
import time

import numpy as np
import pytest

import explorer
from explorer import examples


@pytest.fixture
def session():
    return explorer.explore(examples.conv_net(), pipeline=["infer_shapes", "fold_constants", "fuse_pad_conv"])


def waiting(page):
    return [each["name"] for each in page.history["upcoming"]]


def test_edits_of_the_pipeline_end_up_in_the_script(session, page_of):
    page = page_of(session)
    page.ask("add_pass", name="fold_constants", options={"max_growth": "1e3"}, where="last")
    page.ask("move_pass", name="fuse_pad_conv", nth=0, by=-9)
    page.ask("switch_pass", name="fold_constants", nth=0)
    page.ask("set_options", name="infer_shapes", nth=0, options={"inputs": "{'image': [2, 3, 32, 32]}"})
    page.ask("run")
    assert session.steps[3].skipped == "it is switched off"
    scope = {"model": examples.conv_net()}
    exec(script := page.ask("python_source"), scope)
    assert "max_growth=1000.0" in script
    assert [repr(step) for step in scope["session"].steps] == [repr(step) for step in session.steps]
    assert tuple(scope["session"].graph.value("scores").shape) == (2, 10)


def test_a_click_that_comes_too_late_touches_no_other_pass(session, page_of):
    page = page_of(session)
    page.ask("add_pass", name="infer_shapes", options={}, where="last")
    page.ask("step")
    with pytest.raises(explorer.ExplorerError, match="no longer waiting"):
        page.ask("remove_pass", name="infer_shapes", nth=0)
    assert waiting(page) == ["fold_constants", "fuse_pad_conv", "infer_shapes"]


def test_a_half_done_pass_stays_first(session, page_of):
    page = page_of(session)
    page.ask("run_through", name="infer_shapes", nth=0)
    page.ask("step_rewrite")
    page.ask("move_pass", name="fuse_pad_conv", nth=0, by=-1)
    page.ask("add_pass", name="eliminate_dead_code", options={}, where="next")
    page.ask("run")
    names = [step.name for step in session.steps[2:]]
    assert names == ["fold_constants", "eliminate_dead_code", "fuse_pad_conv"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3", 3),
        (" [1, 'n'] ", [1, "n"]),
        (r"C:\new\a.json", r"C:\new\a.json"),
        ("exit()", "exit()"),
        ("", None),
    ],
)
def test_options_are_literals_or_words_and_never_code(session, page_of, text, expected):
    @explorer.rewrite("Relu(x)")
    def mine(match, x, *, anything=None):
        return None

    page_of(session).ask("add_pass", name="mine", options={"anything": text}, where="next")
    assert session.pipeline[0].options.get("anything") == expected


@pytest.mark.parametrize("text", ["many", "[1,", "[" * 500])
def test_a_bad_option_changes_nothing(session, page_of, text):
    page = page_of(session)
    before = page.history
    with pytest.raises(explorer.ExplorerError, match="max_growth"):
        page.ask("set_options", name="fold_constants", nth=0, options={"max_growth": text})
    assert page.history == before


def test_cancel_stops_the_job_and_drops_those_behind_it(session, page_of):
    started = threading.Event()

    @explorer.rewrite("Relu(x)")
    def slow(match, x):
        started.set()
        deadline = time.monotonic() + 20
        while not session.ir.cancelled.is_set() and time.monotonic() < deadline:
            time.sleep(0.001)
        return match.op("Tanh", x)

    page = page_of(session)
    session.pipeline = ["infer_shapes", slow, "fold_constants"]
    jobs = [page.send("run"), page.send("step")]
    assert started.wait(20)
    page.ask("cancel")
    assert [job.result(20) for job in jobs] == [None, None]
    assert [step.name for step in session.steps] == ["load", "infer_shapes"]
    assert ("progress", {"label": "slow", "done": 0, "total": None, "upcoming": 2}) in page.events
    assert page.events[-1] == ("progress", None)
    page.ask("apply_pass", name="fold_constants", nth=None, options={})
    assert session.steps[-1].name == "fold_constants"


def test_rewrites_near_misses_and_origins(session, page_of):
    @explorer.rewrite("Relu(x)")
    def to_tanh(match, x):
        """Tanh is smoother."""
        if "block1" in match.node.name:
            match.decline("not the first block")
        return match.op("Tanh", x)

    page = page_of(session)
    made = session.apply(to_tanh).diff.added[0]
    (row,) = page.ask("rewrite_list", step=1)["rows"]
    assert (row["title"], row["detail"]) == ("Tanh is smoother.", "− Relu  + Tanh")
    assert row["source"].startswith("test_passes.py:") and row["code"] == '@explorer.rewrite("Relu(x)")'
    assert made.id in row["nodes"]
    (miss,) = page.ask("declined_list", step=1)["rows"]
    assert (miss["title"], miss["name"]) == ("not the first block", "block1/Relu")
    (event,) = page.ask("node_events", node=made.id)
    assert (event["step"], event["verb"], event["row"]["title"]) == (1, "added", "Tanh is smoother.")


def test_the_rewrite_that_verification_blames_is_marked_and_first(session, page_of):
    @explorer.rewrite("Relu(x)")
    def spoil_the_second(match, x):
        return match.op("Tanh", x) if "block2" in match.node.name else match.op("LeakyRelu", x, alpha=0.0)

    page = page_of(session)
    session.apply(spoil_the_second)
    assert not any("mark" in row for row in page.ask("rewrite_list", step=1)["rows"])
    session.verify()
    rows = page.ask("rewrite_list", step=1)["rows"]
    assert [(row["name"], row["tag"], row.get("mark")) for row in rows] == [
        ("block2/Relu", "at fault · 2", "conflict"),
        ("block1/Relu", "1", None),
    ]


def test_steps_of_two_branches_are_compared(session, page_of):
    page = page_of(session)
    session.apply("fuse_pad_conv")
    session.undo()
    session.apply("eliminate_dead_code")
    (other,) = page.ask("branch_steps")
    rows = page.ask("difference_list", before=other["graph"], after=page.graph)["rows"]
    assert {(row["mark"], row["title"]) for row in rows} >= {("added", "Pad"), ("removed", "ReduceMean")}
    narrowed = page.ask(
        "difference_list", before=other["graph"], after=page.graph, text=" BLOCK2/pad", most=1
    )
    assert [row["name"] for row in narrowed["rows"]] == ["block2/Pad"]


def test_verify_takes_a_file_in_parts_and_names_a_bad_one(session, page_of):
    page, file = page_of(session.run()), io.BytesIO()
    np.savez(file, image=np.ones((1, 3, 32, 32), np.float32))
    page.ask("upload", offset=0, data=file.getvalue()[:100])
    with pytest.raises(explorer.ExplorerError, match=r"^my inputs\.npz: not an \.npz"):
        page.ask("verify", file="my inputs.npz")
    page.ask("upload", offset=100, data=file.getvalue()[100:])
    page.ask("verify", file="my inputs.npz")
    assert [step["verdict"] for step in page.history["steps"]] == ["baseline", "equal", "equal", "equal"]
    assert page.history["verified"].endswith("on the given inputs")


def test_a_trace_lists_every_idle_pass(page_of):
    session = explorer.trace(examples.tiny_decoder(layers=1), "openvino")
    page = page_of(session)
    listed = [run for step in page.history["idle"] for run in page.ask("idle_passes", step=int(step))]
    assert listed and listed == [[run.name, run.seconds] for run in session.ir.passes if run.step is None]


def test_an_exported_entry_matches_its_selection(session, page_of, tmp_path):
    page, path = page_of(session), tmp_path / "config.json"
    entry = page.ask("config_entry", graph=page.graph, nodes=[], scope="block1/", id="Block", op="Fused")
    path.write_text(entry["text"])
    page.ask("add_pass", name="transformations_config", options={"path": str(path)}, where="next")
    (match,) = page.ask("next_matches", step=0)
    assert set(match["nodes"]) == {node.id for node in session.graph.nodes if node.name.startswith("block1/")}
    assert [node.op for node in session.step().diff.added if node.op == "Fused"] == ["Fused"]
