"""The objects that the entry points name."""

from pathlib import Path

from explorer import sdk

OPS = {
    "plus": sdk.elementwise.ADD,
    "times": sdk.elementwise.MULTIPLY,
    "minus": sdk.elementwise.NEGATE,
    "ramp": sdk.elementwise.RELU,
    "copy": sdk.elementwise.IDENTITY,
    "dot": sdk.linear.MATMUL,
}


class Toy(sdk.Dialect):
    suffixes = (".toy",)
    dump_suffixes = (".log",)

    def read_file(self, path: Path) -> sdk.Graph:
        from explorer_toy.files import read

        return read(path)

    def dumps(self, path: Path) -> sdk.Dumps | None:
        from explorer_toy.logs import read_log

        return read_log(path)

    def write_file(self, graph: sdk.Graph, path: Path) -> None:
        from explorer_toy.files import write

        write(graph, path)

    def meaning(self, kind: sdk.OpKind) -> sdk.Meaning | None:
        return OPS.get(kind.name)

    def emitter(self) -> sdk.Emitter:
        return sdk.Emitter(self)

    def passes(self) -> sdk.DialectPasses:
        return sdk.DialectPasses(sdk.STANDARD)


def stage(graph: sdk.Graph, folder: Path) -> sdk.Staged:
    from explorer_toy.files import to_document

    return sdk.Staged(to_document(graph))


DIALECT = Toy("toy", "Toy")
BACKEND = sdk.Backend(
    name="toyrun",
    requirement="explorer-toy",
    dialects={"toy": "default"},
    stage=stage,
    script=Path(__file__).with_name("runtime.py"),
)
TRACER = sdk.Tracer(
    name="toyc",
    requirement="explorer-toy",
    dialects=("toy",),
    script=Path(__file__).with_name("compiler.py"),
    options={"careless": sdk.Option(False, "also drop each ramp, which is wrong")},
    offers_passes=True,
)
LOG_TRACER = sdk.Tracer(
    name="toylog",
    requirement="explorer-toy",
    dialects=("toy",),
    script=Path(__file__).with_name("logging_compiler.py"),
    options={"passes": sdk.Option(None, "the passes to run")},
    dumps="passes.log",
)
