"""Each step keeps its own measurements, and every way of showing them agrees."""

import base64

import numpy as np
import pytest

import explorer
from explorer.session.measurements import Overlay, TableRow
from explorer.session.verification.tolerance import same_form
from explorer.view.export.colours import HEAT
from tests.helpers.requests import Page

FEED = {"x": np.array([-1, -2], np.float32)}


@explorer.rewrite("Abs(x)")
def double(match, x):
    return match.op("Neg", match.op("Add", x, x))


@pytest.fixture
def session():
    """Step 1 makes `y` four times too large, in two rewrites. Step 2 changes nothing."""
    b = explorer.GraphBuilder("onnx", "two")
    b.output(b.op("Abs", b.op("Neg", b.op("Abs", b.input("x", "f32", [2])))), "y")
    return explorer.explore(b.build(), pipeline=[double, "eliminate_dead_code"])


def shown(page):
    """The largest error that the page gets for each step."""
    answers = (
        page.ask("measurement_overlay", step=index, kind="errors") if step.get("measurements") else None
        for index, step in enumerate(page.history["steps"])
    )
    return [answer and answer["total"] for answer in answers]


def test_steps_and_branches_keep_their_own(session):
    page = Page(session.run())
    session.errors(FEED, after=1)
    session.errors(FEED, before=1, after=2)
    assert shown(page) == [None, 3, 0]
    recorded = {step: answer["total"] for (_, step), answer in page.recorded("measurement_overlay")}
    assert recorded == {1: 3, 2: 0}
    session.goto(0)
    session.apply("infer_shapes")
    assert shown(page) == [None, None]
    session.switch(0)
    assert shown(page) == [None, 3, 0]


def test_a_step_that_grows_drops_what_was_measured(session):
    page = Page(session)
    session.step_rewrite()
    session.errors(FEED)
    assert shown(page) == [None, 1]
    session.step_rewrite()
    assert shown(page) == [None, None]
    assert page.ask("measurement_list", step=1, kind="errors")["rows"] == []


@pytest.mark.parametrize("suffix", ["svg", "dot"])
def test_pictures_show_a_steps_measurement(session, tmp_path, suffix):
    def picture(**options):
        session.export(tmp_path / f"a.{suffix}", **options)
        return (tmp_path / f"a.{suffix}").read_text()

    plain = (session.run(), picture(step=1))[1]
    session.errors(FEED, after=1)
    assert HEAT[-1] in picture() and HEAT[-1] not in plain + picture(step=0) + picture(step=2)
    assert picture(overlay="errors") == picture() and picture(overlay=False) == plain
    assert HEAT[-1] in picture(step=0, overlay="flops")  # Its dearest box is at the top of the scale.
    with pytest.raises(explorer.ExplorerError, match="no overlay 'errors' of this step"):
        picture(step=0, overlay="errors")


def test_a_new_kind_needs_no_plumbing(session, tmp_path):
    class Times:
        graph = session.graph.ir
        node = graph.order()[0]

        def overlay(self):
            return Overlay("Time", {self.node.id: 2500}, "s")

        def table(self):
            return "Slowest first", [TableRow("kernel", "", "2500 s", [self.node])]

    session.ir.current.keep("times", Times())
    ((_, table),) = Page(session).recorded("measurement_list")
    assert (table["summary"], table["rows"][0]["nodes"]) == ("Slowest first", [Times.node.id])
    session.export(tmp_path / "a.svg")
    assert ">2500 s<" in (tmp_path / "a.svg").read_text()


def test_what_counts_as_a_difference_in_elements_alone():
    one, two = np.ones(2), np.zeros(2)
    assert same_form(one, two) and same_form([one], [two]) and same_form({1: 0.5}, {1: 2.0})
    others = (one, one[:1]), (one, one.astype("f4")), ([one], [one, one]), ({1: 0.5}, {2: 0.5}), (one, None)
    assert not any(same_form(*pair) for pair in others)


def test_a_download_has_the_overlay_that_the_page_shows(session):
    page = Page(session.run())
    session.errors(FEED)
    overlay = page.ask("measurement_overlay", step=2, kind="errors")
    graphs = {"before": page.graph, "after": page.graph}
    file = page.ask("download", suffix=".svg", **graphs, opened=[], theme="light", overlay=overlay)
    assert b">Relative error<" in base64.b64decode(file)
