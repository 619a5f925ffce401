"""Small scoped models, and configs for them."""

import json

import numpy as np

import explorer


def blocks(dialect="onnx", names=("b1", "b10", "b2")):
    """In each scope: scale = x * w, act = relu(scale), out = act + x."""
    multiply, relu = ("Mul", "Relu") if dialect == "onnx" else ("Multiply", "ReLU")
    b = explorer.GraphBuilder(dialect)
    x = b.input("x", "f32", ["n", 4])
    for index, name in enumerate(names):
        with b.scope(name):
            scaled = b.op(multiply, x, np.arange(4, dtype=np.float32) - index, name="scale")
            x = b.op("Add", b.op(relu, scaled, name="act"), x, name="out")
    b.output(x, "y")
    return b.build()


def scope(*instances, **fields):
    return {"id": "Block", "match_kind": "scope", "instances": list(instances), **fields}


def points(starts, ends, **fields):
    instances = {"start_points": starts, "end_points": ends}
    return {"id": "Span", "match_kind": "points", "instances": instances, **fields}


def config(folder, *entries):
    path = folder / "config.json"
    path.write_text(json.dumps(entries, indent=2), encoding="utf-8")
    return path


def applied(graph, folder, *entries):
    session = explorer.explore(graph, pipeline=[])
    session.apply("transformations_config", path=config(folder, *entries))
    return session


def working(nodes):
    return [node.name for node in nodes if node.op not in ("Const", "Parameter", "Result")]
