"""No shared layer names a format or a runtime. Comments, docstrings and help texts may."""

import ast
import re
from pathlib import Path

import pytest

import explorer
from explorer.plugins.discovery import entries

ROOT = Path(explorer.__file__).parent
OWNERS = ("dialects", "backends", "tracers")
PLUGINS = {
    each.name for kind in OWNERS for each in entries(f"explorer.{kind}") if each.value.startswith("explorer.")
}
NAME = re.compile(
    "|".join(
        [*PLUGINS - {"canonical"}, "(?<![a-z])canonical(?![a-z])", r"com\.microsoft", r"\.(pb|xml|pdmodel)\b"]
    ),
    re.IGNORECASE,
)
# A public default, and three sentences for the user, in which the name is an example or a reason.
ALLOWED = {
    ("support/wrong_files.py", "a zip archive (a PyTorch checkpoint is one)"),
    ("api/builder.py", "onnx"),
    ("api/passes.py", "a dialect is a name such as 'onnx'"),
    ("passes/library/identities.py", "onnxruntime would then skip the cast before it"),
}


def names_in(source):
    tree = ast.parse(source if NAME.search(source) else "")
    prose = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            prose.add(node.value)
        elif isinstance(node, ast.keyword) and node.arg == "help":
            prose.update(ast.walk(node))
    for node in ast.walk(tree):
        for _, value in () if node in prose else ast.iter_fields(node):
            yield from (
                each for each in (value, *(value if isinstance(value, list) else ())) if is_name(each)
            )


def is_name(text):
    return isinstance(text, str) and NAME.search(text)


def test_shared_layers_name_no_format():
    paths = [path.relative_to(ROOT) for path in ROOT.rglob("*.py") if "node_modules" not in path.parts]
    shared = [
        path
        for path in paths
        if path.parts[0] not in (*OWNERS, "examples") or path.parent == Path("dialects")
    ]
    found = [
        (path.as_posix(), name) for path in shared for name in names_in((ROOT / path).read_text("utf-8"))
    ]
    assert sorted(found) == sorted(ALLOWED)


@pytest.mark.parametrize(
    "source",
    [
        "import onnx",
        "from explorer.dialects.paddle import records",
        "from explorer.dialects import openvino as other",
        "graph.dialect == 'tensorflow'",
        "f'{x} is no ONNX model'",
        "def is_canonical(): ...",
        "def f(to_onnx): ...",
        "x.OpenVinoPart",
        "path.suffix == '.pb'",
    ],
)
def test_each_way_to_name_one_is_seen(source):
    assert list(names_in(source))
