"""Writing a Paddle program in the form that it was read in, with its parameters."""

from pathlib import Path

from explorer.dialects.neighbours import check_unshared
from explorer.dialects.paddle import DIALECT
from explorer.dialects.paddle.legacy.writing import write_program
from explorer.dialects.paddle.parameters import BARE_NAME, parameter_chunks, parameter_path
from explorer.dialects.paddle.pir.writing import write_document
from explorer.dialects.paddle.records import PIR, form_of
from explorer.dialects.paddle.updates import without_variables
from explorer.ir.graph import Graph
from explorer.ir.tensor import Tensor
from explorer.shapes.infer import infer
from explorer.support.errors import ModelError, WeightsError
from explorer.support.saving import check_replaceable, holds, replacing


def encode(graph: Graph) -> tuple[bytes, dict[str, Tensor]]:
    """The program, and its parameters by name."""
    if any(value.meta is None and value.tensor is None for value in graph.values):
        graph = infer(graph)  # Both forms declare the type of every value.
    write = write_document if form_of(graph) == PIR else write_program
    return write(*without_variables(graph))


def write_file(graph: Graph, path: Path) -> None:
    endings = (".json",) if form_of(graph) == PIR else (".pdmodel", BARE_NAME)
    if not path.name.lower().endswith(endings):
        raise ModelError(f"{path}: this Paddle program is saved as {' or '.join(endings)}")
    check_replaceable(path)
    for value in (graph.values[key] for key in graph.main.inputs):
        if value.tensor is None and value.producer is None and getattr(value.meta, "persistable", False):
            raise WeightsError(f"{path}: cannot be saved: the data of '{value.name}' is missing")
    program, tensors = encode(graph)
    target = parameter_path(path)
    missing = [name for name, tensor in tensors.items() if tensor.missing]
    is_foreign = target.exists() and any(
        each.stored and each.stored.file.path != target for each in tensors.values()
    )
    if missing and (len(missing) < len(tensors) or is_foreign):
        # One file holds them all, so none can be left out; and another model's must not pass for these.
        raise WeightsError(
            f"{path}: cannot be saved: the data of '{missing[0]}' is missing, and {target.name} needs it"
        )
    if not tensors or missing or holds(target, parameter_chunks(tensors)):
        with replacing(path) as (file,):
            file.write(program)
        return
    if target.is_file():
        check_unshared(path, target, _reads_parameters(path), _parameters_of)
    with replacing(target, path) as (parameters, file):
        parameters.writelines(parameter_chunks(tensors))
        file.write(program)


def _reads_parameters(path: Path) -> bool:
    try:
        values = DIALECT.read_file(path).values if path.is_file() else ()
    except ModelError:
        return False
    tensors = (value.tensor for value in values if value.tensor)
    return any(each.stored and not each.missing for each in tensors)


def _parameters_of(path: Path) -> Path | None:
    """Both forms of a program may lie in one folder, and share their parameters."""
    is_program = path.name.lower().endswith(DIALECT.suffixes) and DIALECT.recognises(path)
    return parameter_path(path) if is_program else None
