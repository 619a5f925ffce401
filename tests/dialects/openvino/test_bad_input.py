import copy
import random
import re

import pytest
from lxml import etree

from explorer.dialects.files import read_model, write_model
from explorer.ir.text import graph_text
from explorer.shapes.infer import infer
from explorer.support.errors import ExplorerError, ModelError
from tests.dialects.openvino.models import CORE, everything, saved

ODD_TEXTS = [
    "",
    "-1",
    "0",
    "1",
    "2",
    "7",
    "-7",
    "x",
    "1.5",
    "9" * 30,
    "2147483648,2147483648",
    "5..2",
    "...",
    "?",
]


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    path = saved(everything(), tmp_path_factory.mktemp("sample"))
    return path.read_text(encoding="utf-8"), path.with_suffix(".bin").read_bytes()


def load(folder, text, weights):
    (folder / "bad.xml").write_text(text, encoding="utf-8")
    (folder / "bad.bin").write_bytes(weights)
    return read_model(folder / "bad.xml")


def last_edge(replacement):
    return lambda text: re.sub(r"(?s)(.*)(<edge .*?/>)", rf"\1{replacement}", text)


def make_cycle(text):
    root = etree.fromstring(text)
    layer = root.find("layers/layer[@type='Multiply']").get("id")
    root.find(f"edges/edge[@to-layer='{layer}']").attrib.update({"from-layer": layer, "from-port": "2"})
    return etree.tostring(root, encoding="unicode")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "", "empty"),
        (lambda text: text[:900], "not valid XML.*line"),
        (lambda text: "<!DOCTYPE html><html><body>404<br></body></html>", "HTML|web page"),
        (lambda text: "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "LFS"),
        (lambda text: "<annotation/>", "<annotation>"),
        (lambda text: text.replace('version="11"', 'version="7"'), "IR v7"),
        (lambda text: '<net version="11"/>', "no <layers>"),
        (lambda text: '<!DOCTYPE net [<!ENTITY e "x">]><net name="&e;" version="11"/>', "entities"),
        (lambda text: '<net version="11">' + "<layers><layer><body>" * 500, "not valid XML|nested"),
        (lambda text: text.replace('<layer id="1"', '<layer id="0"', 1), "id 0 is also"),
        (lambda text: text.replace("<dim>3", "<dim>three", 1), "Parameter 'x'.*'three' is not a dimension"),
        (lambda text: text.replace('shape="4"', 'shape="4000000,4000000"'), "Const .* needs .* bytes"),
        (last_edge(""), "no edge leads to its input port"),
        (
            last_edge(r'\2<edge from-layer="99" from-port="0" to-layer="0" to-port="0"/>'),
            "no layer with id 99",
        ),
        (lambda text: text.replace('internal_layer_id="0"', 'internal_layer_id="55"'), "55 .* no Parameter"),
        (make_cycle, "cycle"),
    ],
)
def test_the_message_names_the_file_and_the_cause(spoil, cause, sample, tmp_path):
    with pytest.raises(ModelError, match=rf"bad\.xml.*({cause})"):
        load(tmp_path, spoil(sample[0]), sample[1])


def test_weights_that_are_cut_short(sample, tmp_path):
    graph = load(tmp_path, sample[0], sample[1][:20])
    assert "bad.bin is too short (20 bytes)" in str(*graph.problems)
    assert all(value.tensor.missing for value in graph.values if value.tensor)


def test_other_objects_and_targets(sample, tmp_path):
    with pytest.raises(ModelError, match=r"expected an openvino\.Model"):
        read_model(CORE)
    with pytest.raises(ModelError, match=r"must end in \.xml"):
        write_model(load(tmp_path, *sample), tmp_path / "model.onnx")


def mutate(root, rng):
    element = rng.choice([each for each in root.iter() if each.tag != "dim" or rng.random() < 0.2][1:])
    names = element.keys()
    match rng.randrange(7):
        case 0:
            element.getparent().remove(element)
        case 1:
            rng.choice([element.getparent(), rng.choice(list(root.iter()))]).append(copy.deepcopy(element))
        case 2 if names:
            del element.attrib[rng.choice(names)]
        case 3 if element.tag == "layer":
            element.set("type", rng.choice([layer.get("type", "") for layer in root.iter("layer")]))
        case _ if names:
            element.set(rng.choice(names), rng.choice(ODD_TEXTS))
        case _:
            element.text = rng.choice(ODD_TEXTS)


@pytest.mark.parametrize("seed", range(4))
def test_a_mutated_file_is_refused_or_works(seed, sample, tmp_path):
    rng, opened = random.Random(seed), 0
    for _ in range(100):
        root = etree.fromstring(sample[0])
        for _ in range(rng.randint(1, 3)):
            mutate(root, rng)
        try:
            graph = load(tmp_path, etree.tostring(root, encoding="unicode"), sample[1])
        except ExplorerError as error:
            assert "bad." in str(error)
            continue
        opened += 1
        assert graph_text(infer(graph))
        write_model(graph, tmp_path / "saved.xml")
        assert [node.op for node in read_model(tmp_path / "saved.xml").nodes] == [
            node.op for node in graph.nodes
        ]
    assert 10 < opened < 90
