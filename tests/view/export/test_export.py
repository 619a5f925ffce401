import base64
import gzip
import re
import struct
from itertools import pairwise

import numpy as np
import pygraphviz
import pytest
from lxml import etree

import explorer
from explorer import examples
from explorer.view.export.captions import bend
from explorer.view.export.picture import open_groups
from explorer.view.export.sheets import lay_out
from explorer.view.frame import Frame
from tests.helpers.drawings import HOSTILE, drawing, hostile, layered, tangle, with_bodies

SVG = "{http://www.w3.org/2000/svg}"


def svg_texts(session, tmp_path, **options):
    session.export(tmp_path / "out.svg", **options)
    return [text.text for text in etree.parse(tmp_path / "out.svg").iter(f"{SVG}text")]


def relus(names):
    return drawing(
        [("Relu", [f"{last}_out" if last else "x"], name) for last, name in pairwise([None, *names])]
    )


def test_svg_of_the_graph_a_group_and_a_depth(tmp_path):
    session = explorer.explore(examples.conv_net())
    whole = svg_texts(session, tmp_path)
    assert whole.count("Conv") == 2 and {"image", "scores", "16×8×3×3"} <= set(whole)
    group = svg_texts(session, tmp_path, group="block2")
    assert group.count("Conv") == 1 and "Softmax" not in group
    closed = svg_texts(session, tmp_path, depth=0)
    assert "block1" in closed and "Conv" not in closed


def test_svg_of_a_diff_marks_what_went(tmp_path):
    session = explorer.explore(examples.conv_net()).run()
    assert "BatchNormalization" not in svg_texts(session, tmp_path)
    texts = svg_texts(session, tmp_path, diff=0)
    assert texts.count("BatchNormalization") == 2 and texts.count("−") == len(session.diff(0).removed)


def test_png_is_the_svg_at_twice_the_size(tmp_path):
    session = explorer.explore(examples.accumulator())
    session.export(tmp_path / "out.svg")
    session.export(tmp_path / "out.PNG", theme="dark")
    root = etree.parse(tmp_path / "out.svg").getroot()
    size = struct.unpack(">II", (tmp_path / "out.PNG").read_bytes()[16:24])
    assert size == (2 * int(root.get("width")), 2 * int(root.get("height")))


@pytest.mark.parametrize("graph", [examples.conv_net, with_bodies, lambda: layered(3)])
def test_graphviz_reads_the_dot(graph):
    graph = graph()
    parsed = pygraphviz.AGraph(string=graph.to_graphviz().source)
    ops = [node.attr["label"].split("\\n")[0] for node in parsed.nodes()]
    assert all(node.op in ops for node in graph.ir.nodes)
    assert all(parsed.degree(node) for node in parsed.nodes())
    assert parsed.subgraphs()


def test_names_stay_text(tmp_path):
    session = explorer.explore(hostile())
    assert "<b>Op" in svg_texts(session, tmp_path)
    session.export(tmp_path / "out.dot")
    drawn = etree.fromstring(pygraphviz.AGraph(tmp_path / "out.dot").draw(format="svg", prog="dot"))
    texts = [text.text for text in drawn.iter(f"{SVG}text")]
    assert {"<b>Op", "<y>"} <= set(texts) and any("\\N &amp;" in text for text in texts)
    session.export(tmp_path / "out.html")
    assert HOSTILE[:14] not in (tmp_path / "out.html").read_text(encoding="utf-8")


def test_weights_are_left_out_of_a_page_unless_asked_for(tmp_path):
    session = explorer.explore(examples.conv_net())
    session.export(tmp_path / "light.html")
    session.export(tmp_path / "heavy.html", weights=True)
    extra = (tmp_path / "heavy.html").stat().st_size - (tmp_path / "light.html").stat().st_size
    assert extra > 0.8 * session.graph.summary().constant_bytes


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.pdf", {}, "use .html, .svg, .png, .dot"),
        ("out.html", {"depth": 1}, "'depth' is no option"),
        ("out.svg", {"group": "nowhere"}, "no group 'nowhere'; it has normalize, block"),
        ("out.svg", {"depth": -1}, "depth is a whole number"),
        ("out.svg", {"step": 9}, "no step 9"),
        ("out.svg", {"theme": "blue"}, "no theme"),
        ("absent/out.svg", {}, "cannot be written"),
    ],
)
def test_bad_requests_are_named_and_write_nothing(tmp_path, name, options, message):
    with pytest.raises(explorer.ExplorerError, match=message):
        explorer.explore(examples.conv_net()).export(tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_png_too_large_to_read_is_refused(tmp_path):
    chain = relus([f"n{at}" for at in range(1500)])
    with pytest.raises(explorer.ExplorerError, match="too large for a PNG"):
        explorer.explore(chain).export(tmp_path / "out.png", depth=9)


def test_shapes_are_in_short_names_with_a_legend_and_stay_inside_the_picture(tmp_path):
    texts = svg_texts(explorer.explore(examples.keypoint_detector(), ["infer_shapes"]).run(), tmp_path)
    assert {"1×4×H×W", "1×8×(H//2)×(W//2)", "H", "height", "W", "width"} <= set(texts)
    assert ' x="-' not in (tmp_path / "out.svg").read_text(encoding="utf-8")


def test_an_overlay_says_its_sizes_and_spans_the_boxes_of_the_picture(tmp_path):
    session = explorer.explore(examples.keypoint_detector(), [])
    notes = [text for text in svg_texts(session, tmp_path, overlay="activations") if text.startswith("at ")]
    assert re.fullmatch(r"at height = 224, width = 224; \d+ not measured", *notes)
    chain = explorer.explore(relus([f"/b.{at // 3}/n{at}" for at in range(6)] + ["/last"]), [])
    for depth, ends in (9, ["0", "8"]), (0, ["8", "24"]):
        assert svg_texts(chain, tmp_path, overlay="flops", depth=depth)[1:3] == ends


def test_a_png_too_tall_to_read_opens_fewer_groups_unless_told_a_depth(tmp_path):
    explorer.explore(relus([f"/b.{at // 30}/n{at}" for at in range(900)])).export(tmp_path / "out.png")
    assert struct.unpack(">II", (tmp_path / "out.png").read_bytes()[16:24])[1] < 10_000


def test_a_group_is_not_mistaken_for_one_that_shares_its_last_name(tmp_path):
    scopes = {"layers.0/norm": 2, "layers.0/mlp": 4, "layers.1/mlp": 5, "norm": 3}
    names = [f"/model/{scope}/n{at}" for scope, count in scopes.items() for at in range(count)]
    session = explorer.explore(relus(names))
    for group, count in {"layers.0/norm": 2, "model/layers.0/norm": 2, "norm": 3, "model/norm": 3}.items():
        assert svg_texts(session, tmp_path, group=group).count("Relu") == count
    with pytest.raises(explorer.ExplorerError, match="no group"):
        session.export(tmp_path / "out.svg", group="layers.1/norm")


@pytest.mark.parametrize("seed", range(4))
def test_labels_cover_no_box_wire_or_other_label(seed):
    session = explorer.explore(tangle(seed), ["infer_shapes"]).run()
    frame = Frame(session.graph.ir, session.steps[0].graph.ir)
    sheets, labelled = [lay_out(frame, frame.root, open_groups(frame, frame.root))], 0
    t = np.linspace(0, 1, 60)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    for sheet in sheets:
        sheets += [placed.inside for placed in sheet.boxes if placed.inside]
        areas = [(x, y, x + box.w, y + box.h) for box, x, y, _ in sheet.boxes]
        for start, stop in (step for wire in sheet.wires for step in pairwise(wire.points)):
            curve = [] if start[0] == stop[0] else weights @ [start, *bend(start, stop)]
            areas += [(*point, *point) for point in curve] or [(*start, *stop)]
        for caption in sheet.captions:
            left, top, right, bottom = caption.area
            assert sheet.left <= left and right <= sheet.left + sheet.width
            assert not any(a < right and left < c and b < bottom and top < d for a, b, c, d in areas)
            areas.append(caption.area)
        labelled += len(sheet.captions)
    assert labelled > len(session.graph.nodes) / 2


def test_a_page_takes_a_name_that_is_not_valid_unicode(tmp_path):
    b = explorer.GraphBuilder("onnx", "odd")
    b.output(b.op("Relu", b.input("x\udc80", "f32", [2])), "y")
    explorer.explore(b.build()).export(tmp_path / "out.html")
    packed = re.search('recording">(.*?)<', (tmp_path / "out.html").read_text(encoding="utf-8"))[1]
    assert rb"x\udc80" in gzip.decompress(base64.b64decode(packed))
