"""Ports of nested frames, the link of a variable, and a flow to the right, in still pictures."""

import re
from itertools import combinations, pairwise

import pytest
from lxml import etree

import explorer
from explorer.cli import main
from explorer.view.export.colours import HEAT, Palette
from explorer.view.export.picture import find_group, open_groups
from explorer.view.export.sheets import lay_out
from explorer.view.export.svg import draw_svg
from explorer.view.export.variable_links import link_route
from explorer.view.frame import Frame
from explorer.view.layout.boxes import title_width
from tests.helpers.drawings import tangle
from tests.helpers.nesting import crosses, nested

BOTH_WAYS = pytest.mark.parametrize("sideways", [False, True])


def sheets_of(frame, sideways, top=None):
    top = top or frame.root
    sheets = [lay_out(frame, top, open_groups(frame, top), sideways)]
    for sheet in sheets:
        sheets += [each.inside for each in sheet.boxes if each.inside]
    return sheets


def pills(sheets):
    return [box.title for sheet in sheets for box, *_ in sheet.boxes if box.values and not box.passing]


@BOTH_WAYS
def test_a_value_that_crosses_five_frames_has_one_port(sideways):
    sheets = sheets_of(Frame(nested(5).infer_shapes().ir), sideways)
    assert len(sheets) == 6
    assert pills(sheets).count("x") == pills(sheets).count("y") == 1
    for before, after in pairwise(sheets[1:]):
        (ports,) = [(x, y) for _, x, y, inside in before.boxes if inside]
        (entry,) = [each for each in after.boxes if each.box.kind == "in"]
        (wire,) = [
            each for each in before.wires if not each.has_tip and each.points[-1][1] == ports[1] + entry.y
        ]
        assert wire.points[-1][0] == pytest.approx(ports[0] - after.left + entry.x)


def test_frames_without_pills_are_close():
    shallow, deep = (sheets_of(Frame(nested(depth).ir), False)[0].height for depth in (2, 3))
    assert deep - shallow < 70  # Two rows of pills take 122.


def test_a_group_that_is_drawn_alone_names_its_ports():
    frame = Frame(nested(5).ir)
    assert {"x", "y"} <= set(pills(sheets_of(frame, False, find_group(frame, "c"))))


@pytest.mark.parametrize("seed", range(4))
def test_sideways_no_box_or_label_covers_another(seed):
    for sheet in sheets_of(Frame(tangle(seed, 120).infer_shapes().ir), sideways=True):
        areas = [(x, y, x + box.w, y + box.h) for box, x, y, _ in sheet.boxes if box.w]
        areas += [caption.area for caption in sheet.captions]
        assert not any(crosses(a[:2], a[2:], b) for a, b in combinations(areas, 2))
        assert all(
            sheet.left <= a[0] and a[2] <= sheet.left + sheet.width and a[3] <= sheet.height for a in areas
        )


@BOTH_WAYS
def test_the_link_of_a_variable_covers_no_box(sideways):
    frame = Frame(explorer.examples.tiny_decoder().ir)
    drawing = draw_svg(frame, frame.root, open_groups(frame, frame.root), {}, Palette(), sideways)
    svg = etree.fromstring(drawing.svg)
    cards = [each for each in svg.iterfind("{*}rect") if each.get("rx") == "5"]
    sizes = [[float(each.get(name)) for name in ("x", "y", "width", "height")] for each in cards]
    links = [each.get("d") for each in svg.iterfind("{*}path") if each.get("stroke-dasharray") == "5 4"]
    assert len(links) == len(frame.variables) // 2 > 0
    for link in links:
        numbers = list(map(float, re.findall(r"[\d.]+", link)))
        for start, stop in pairwise(zip(numbers[::2], numbers[1::2], strict=True)):
            assert not any(crosses(start, stop, (x + 1, y + 1, x + w - 1, y + h - 1)) for x, y, w, h in sizes)


def test_a_link_goes_past_the_neighbours_on_both_sides():
    boxes = [(left, top, left + 100, top + 40) for top in (0, 80, 160) for left in (0, 122, 244)]
    boxes[3:6] = [(0, 80, 344, 120)]
    points = link_route(boxes[-2], boxes[1], boxes)
    assert max(x for x, _ in points) > 344
    assert not any(crosses(start, stop, box) for start, stop in pairwise(points) for box in boxes)


def test_python_and_the_command_turn_a_picture(tmp_path):
    def place(path, text):
        found = next(each for each in etree.parse(path).iterfind("{*}text") if each.text == text)
        return float(found.get("x")), float(found.get("y"))

    session = explorer.explore(explorer.examples.conv_net())
    session.graph.save(tmp_path / "net.onnx")
    session.export(tmp_path / "api.svg", left_to_right=True)
    main(["export", str(tmp_path / "net.onnx"), "-o", str(tmp_path / "command.svg"), "--left-to-right"])
    for name in "api.svg", "command.svg":
        (x0, y0), (x1, y1) = place(tmp_path / name, "image"), place(tmp_path / name, "Softmax")
        assert x1 - x0 > 10 * abs(y1 - y0)
    session.export(tmp_path / "a.dot", left_to_right=True)
    assert "rankdir=LR" in (tmp_path / "a.dot").read_text()
    with pytest.raises(explorer.ExplorerError, match="True or False"):
        session.export(tmp_path / "a.html", left_to_right="no")


@pytest.mark.parametrize("suffix", [".svg", ".dot"])
def test_an_overlays_colours_span_the_closed_boxes(suffix, tmp_path):
    explorer.explore(explorer.examples.conv_net()).export(tmp_path / f"a{suffix}", overlay="flops", depth=0)
    boxes = re.findall(r'(?:rx="8" fill|fillcolor)="(#\w+)"', (tmp_path / f"a{suffix}").read_text())
    assert {HEAT[0], HEAT[-1]} <= set(boxes)


@pytest.mark.parametrize("graph", [lambda: nested(5), lambda: tangle(1), lambda: tangle(2)])
def test_no_wire_or_label_crosses_the_title_of_a_frame(graph):
    for sheet in sheets_of(Frame(graph().infer_shapes().ir), False):
        for box, _, _, inside in sheet.boxes:
            title = inside and (inside.left + 12, 7, inside.left + 12 + title_width(box), 21)
            lines = [line for wire in inside.wires for line in pairwise(wire.points)] if inside else []
            lines += [(each.area[:2], each.area[2:]) for each in inside.captions] if inside else []
            assert not any(crosses(*line, title) for line in lines)
