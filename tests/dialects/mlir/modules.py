"""Helpers for the tests of MLIR."""

import explorer
from explorer.ir.validate import validate
from explorer.view.queries.overlays import overlay


def opened(folder, text, name="model.mlir"):
    (path := folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    graph = explorer.load(path)
    validate(graph.ir)
    return graph


def printed(text, **options):
    from iree.compiler import ir

    with ir.Context():
        return ir.Module.parse(text).operation.get_asm(**options)


def bytecode(text):
    import io

    from iree.compiler import ir

    with ir.Context():
        ir.Module.parse(text).operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()


def ops(body):
    return [node.op for node in body.nodes]


def flops(graph, **sizes):
    found = overlay(graph.ir, "flops", sizes)
    assert not found.unknown
    return sum(found.amounts.values())
