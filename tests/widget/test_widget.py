import gc
import json
import weakref
from pathlib import Path

import ipywidgets
import pytest
import traitlets

import explorer
import explorer.widget
from explorer import examples
from explorer.widget.widget import ExplorerWidget


@pytest.fixture
def session():
    return explorer.explore(examples.conv_net())


def ask(widget, method, **params):
    """What the page would get."""
    replies = []
    widget.send = lambda content, buffers=None: replies.append((content, buffers))
    widget._handle_custom_msg({"type": "Asked", "id": "1", "method": method, "params": params}, [])
    ((content, buffers),) = replies
    return content.get("error") or json.loads(buffers[0])


def synced(widget, trait):
    return json.loads(widget.get_state(trait)[trait])


def test_step_follows_the_session_and_moves_it(session):
    first, second, slider = session.widget, session.new_widget(), ipywidgets.IntSlider()
    ipywidgets.link((first, "step"), (slider, "value"))
    ipywidgets.VBox([slider, first])
    session.run()
    assert first.step == second.step == slider.value == len(session.steps) - 1
    slider.value = 2
    assert session.index == second.step == 2
    with pytest.raises(traitlets.TraitError, match="no step 99"):
        first.step = 99


def test_selected_is_a_name_both_ways(session):
    widget, seen = session.widget, []
    widget.observe(lambda change: seen.append(change["new"]), "selected")
    conv, relu = session.graph.search("op:Conv")[0], session.graph.search("op:Relu")[0]
    widget.selected = conv.name
    assert synced(widget, "_target") == {"node": conv.id}
    widget.set_state({"_target": json.dumps({"node": relu.id})})
    widget.selected = "image"
    with pytest.raises(explorer.ExplorerError, match="no node or value named 'nothing'"):
        widget.selected = "nothing"
    widget.selected = None
    assert seen == [conv.name, relu.name, "image", None]


def test_an_overlay_takes_nodes_and_names(session):
    first, second = session.graph.search("op:Conv")
    session.widget.overlay({second: 2, first.name: 1.5, "scores": float("nan")}, "Time")
    shown = synced(session.widget, "_overlay")["given"]
    assert (shown["nodes"], shown["amounts"], shown["unknown"]) == ([first.id, second.id], [1.5, 2], 1)
    with pytest.raises(explorer.ExplorerError, match="no node 'nothing'"):
        session.widget.overlay({"nothing": 1})


def test_highlight_takes_one_node_or_several(session):
    convs = session.graph.search("op:Conv")
    for given, count in (convs, 2), (convs[0], 1), (convs[0].name, 1), (None, 0):
        session.widget.highlight(given)
        assert synced(session.widget, "_lit")["nodes"] == [node.id for node in convs[:count]]
    for slip in lambda: session.widget.highlight(3), lambda: session.widget.overlay(convs):
        with pytest.raises(explorer.ExplorerError):
            slip()


def test_a_failed_request_is_answered(session):
    assert "no longer in the history" in ask(session.widget, "search", graph=99, query="x")
    assert "captured_slice failed: " in ask(session.widget, "captured_slice", graph=0, value=10**6, view=None)


@pytest.mark.parametrize(
    ("method", "params", "told"),
    [
        ("serach", {}, "there is no request 'serach'"),
        ("search", {"graph": 0}, "request 'search' is malformed: Object missing required field `query`"),
        ("search", {"graph": 0, "query": "", "most": 1}, "unknown field `most`"),
        ("trace", {"graph": 0, "node": 0, "way": "up", "depth": 1}, "'up' - at `$.way`"),
        ("goto", {"index": "1"}, "Expected `int`, got `str` - at `$.index`"),
    ],
)
def test_a_malformed_request_is_refused_in_plain_words(session, method, params, told):
    assert told in ask(session.widget, method, **params)


def test_a_region_is_never_saved_over_a_file(session, tmp_path):
    request = {"graph": 0, "nodes": [session.graph.search("op:Conv")[0].id], "path": str(tmp_path / "a.onnx")}
    assert ask(session.widget, "save_region", **request) == request["path"]
    assert "exists already" in ask(session.widget, "save_region", **request)


def test_closing_frees_the_view(session):
    widget = session.widget
    viewer, frame = weakref.ref(widget.viewer), weakref.ref(widget.viewer.step_frame(0))
    widget.close()
    assert session.widget is not widget
    del widget
    gc.collect()
    assert viewer() is None and frame() is None


def test_the_mime_bundle_reads_without_a_kernel(session):
    session.run()
    data, _ = session._repr_mimebundle_()
    assert "input image: f32[batch, 3, 32, 32]" in data["text/plain"]
    assert ">image<" in data["image/svg+xml"] and "data:image/svg+xml" in data["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in data


def test_the_bundle_is_small_and_can_be_inlined():
    code = Path(explorer.widget.__file__).with_name("page.js").read_bytes()
    assert len(ExplorerWidget._esm) < 150_000  # Sent with each widget.
    assert b"</script" not in code.lower() and b"<!--" not in code
    assert b"This file includes Preact" in code and b"Permission is hereby granted" in code
