"""Writing a Paddle program in the form that it was read in, with its parameters."""

from pathlib import Path

from explorer.dialects.paddle.legacy.writing import write_program
from explorer.dialects.paddle.parameters import BARE_NAME, parameter_chunks, parameter_path
from explorer.dialects.paddle.pir.writing import write_document
from explorer.dialects.paddle.records import PIR, form_of
from explorer.dialects.paddle.updates import without_variables
from explorer.ir.errors import ModelError, WeightsError
from explorer.ir.graph import Graph
from explorer.ir.saving import replacing
from explorer.ir.tensor import Tensor
from explorer.shapes.infer import infer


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
    program, tensors = encode(graph)
    target = parameter_path(path)
    missing = [name for name, tensor in tensors.items() if tensor.missing]
    if missing and (len(missing) < len(tensors) or target.exists()):
        # One file holds them all, so none can be left out; and another model's must not pass for these.
        raise WeightsError(
            f"{path}: cannot be saved: the data of '{missing[0]}' is missing, and {target.name} needs it"
        )
    with replacing(path, *([target] if tensors and not missing else [])) as files:
        files[0].write(program)
        for file in files[1:]:
            file.writelines(parameter_chunks(tensors))
