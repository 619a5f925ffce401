"""An exported page works some answers out in TypeScript. They must be those that Python gives."""

import base64
import json
import math
import random
import re
from contextlib import closing
from itertools import product

import numpy as np
import pytest
from onnx import helper

import explorer
from explorer import examples
from explorer.ir.text import graph_lines
from tests.helpers.browser import new_page
from tests.helpers.drawings import QUERIES, drawing, hostile, with_bodies
from tests.helpers.requests import Page

pytestmark = pytest.mark.browser

# It returns JSON, which is far quicker to hand over than objects are.
ASK_ALL = """async ([code, recording, requests]) => {
  const { RecordedSource } = await import(URL.createObjectURL(new Blob([code], { type: "text/javascript" })));
  const source = await RecordedSource.unpack(recording);
  const answers = await Promise.all(JSON.parse(requests).map((request) => source.ask(...request)));
  const spelt = (_, each) => (typeof each === "number" && !isFinite(each) ? String(each) : each);
  return JSON.stringify(answers, spelt);
}"""


@pytest.fixture
def both(browser, tmp_path):
    """`both(session, requests)` yields each request with the kernel's answer and the exported page's."""

    def ask(session, requests):
        session.export(tmp_path / "page.html", weights=True)
        html = (tmp_path / "page.html").read_text(encoding="utf-8")
        recording, code = re.findall(r"<script[^>]*>(.*?)</script>", html, re.DOTALL)
        with closing(Page(session)) as kernel, closing(new_page(browser)) as page:
            asked = list(requests(kernel))
            assert asked
            offline = json.loads(page.evaluate(ASK_ALL, [code, recording, json.dumps(asked)]))
            for (method, params), answer in zip(asked, offline, strict=True):
                yield (method, params), kernel.ask(method, **params), answer

    return ask


def graphs(kernel):
    steps = zip(kernel.history["steps"], kernel.viewer.session.steps, strict=True)
    return {info["graph"]: step.graph for info, step in steps}.items()


def captured_copy():
    """Without the Identity, the If depends on another node, though its own record stays as it was."""
    output = helper.make_empty_tensor_value_info("inner")
    body = helper.make_graph([helper.make_node("Exp", ["copy_out"], ["inner"])], "body", [], [output])
    nodes = [("Neg", ["x"], "neg"), ("Identity", ["neg_out"], "copy"), ("IsNaN", ["x"], "flag")]
    return drawing([*nodes, helper.make_node("If", ["flag_out"], ["y"], then_branch=body, else_branch=body)])


@pytest.mark.parametrize(
    ("model", "pipeline"),
    [
        (examples.conv_net, None),
        (examples.tiny_decoder, None),
        (with_bodies, None),
        (captured_copy, ["infer_shapes", "eliminate_identities"]),
        (hostile, None),
    ],
)
def test_search_tracing_and_why_at_every_step(both, model, pipeline):
    def requests(kernel):
        for number, graph in graphs(kernel):
            for query in *QUERIES, "a", "constant", "-dynamic", "name:*_out", "note=*", '"<b>', "shape:1x*":
                yield "search", {"graph": number, "query": query}
            for node, way, depth in product(graph.nodes, ("producers", "consumers"), (2, None)):
                yield "trace", {"graph": number, "node": node.id, "way": way, "depth": depth}
            for value in graph.values if graph.inference else ():
                shape = graph.type(value.id).shape
                for axis in [None] if shape is None else range(len(shape)):
                    yield "why_shape", {"graph": number, "value": value.id, "axis": axis}

    for request, live, offline in both(explorer.explore(model(), pipeline).run(), requests):
        if request[0] == "trace":
            live, offline = sorted(live), sorted(offline)
        assert offline == live, request


def test_lists_are_filtered_alike(both):
    session = explorer.explore(examples.conv_net()).run()

    def requests(kernel):
        first, *_, last = (number for number, _ in graphs(kernel))
        for text, most in product(("", " BLOCK2/ ", "conv", "nothing"), (2, 100)):
            narrowing = {"text": text, "most": most}
            yield "difference_list", {"before": first, "after": last, **narrowing}
            yield "origin_list", {"graph": last, **narrowing}
            yield from (("type_list", {"graph": last, "tag": tag, **narrowing}) for tag in ("", "new"))
            yield from (("rewrite_list", {"step": at, **narrowing}) for at in range(len(session.steps)))

    for request, live, offline in both(session, requests):
        assert offline == live, request


def test_the_text_reads_alike(both):
    session = explorer.explore(examples.tiny_decoder()).run()

    def requests(kernel):
        for number, graph in graphs(kernel):
            yield "text_lines", {"graph": number, "lines": [line[:2] for line in graph_lines(graph)]}

    for request, live, offline in both(session, requests):
        assert offline == live, request


def views(shape, rng):
    yield None
    for _ in range(6):
        rows, columns = [None, None, *rng.sample(range(len(shape)), min(len(shape), 2))][-2:]
        at = [rng.choice([0, rng.randrange(size + 2)]) for size in shape]
        yield {"rows": rows, "columns": columns, "at": at, "span": rng.choice([None, None, 3, 150])}


def cells(found):
    """A slice as the heatmap reads it."""
    data = found["data"]
    if isinstance(data, str):
        data = np.frombuffer(base64.b64decode(data), "<f8" if found["wide"] else "<f4").tolist()
    if found["dtype"] != "string":
        data = [repr(float(each) + 0.0) for each in data]  # JSON has no -0, and NaN differs from itself.
    return {**found, "data": data, "wide": None}


def test_constants_and_captures_are_sliced_alike(both):
    rng = np.random.default_rng(0)
    spiky = rng.normal(size=(300, 2, 140)).astype(np.float32)
    spiky.flat[rng.choice(spiky.size, 60)] = [math.nan, math.inf, -math.inf] * 20
    signs = rng.choice([-1, 1], (260, 130)).astype(np.int8)
    words = np.array([f"word {at}" for at in range(90)], object).reshape(3, 30)
    b = explorer.GraphBuilder()
    for at, array in enumerate([spiky, signs, words, np.arange(500) << 30]):
        b.output(b.op("Identity", array), f"y{at}")
    b.output(b.op("Neg", b.input("x", "f32", [2, 3, 4])), "negated")
    b.output(b.op("ReduceSum", np.ones(3, np.float32), keepdims=0), "scalar")
    session = explorer.explore(b.build())
    outputs = session.runner.infer()

    def requests(kernel):
        chance, graph = random.Random(0), session.ir.graph
        for value in graph.values:
            if value.tensor is not None and value.tensor.size > 64:
                for view in views(value.tensor.shape, chance):
                    yield (
                        "constant_slice",
                        {"graph": kernel.graph, "value": value.id, "stored": False, "view": view},
                    )
            elif value.name in outputs:
                for view in views(outputs[value.name].shape, chance):
                    yield (
                        "captured_slice",
                        {"graph": kernel.graph, "value": value.id, "view": view},
                    )

    for request, live, offline in both(session, requests):
        assert cells(offline) == cells(live), request


def test_a_growing_cache_is_sliced_alike(both):
    session = explorer.explore(examples.tiny_decoder(layers=1))
    for token in range(4):
        session.runner.infer({"token": [[token]]})

    def requests(kernel):
        chance = random.Random(0)
        for inference, side in (None, "now"), *product(range(4), ("read", "written", "difference")):
            for view in views(session.runner.state["0.key"].shape, chance):
                yield "state_slice", {"name": "0.key", "inference": inference, "side": side, "view": view}

    for request, live, offline in both(session, requests):
        assert cells(offline) == cells(live), request
