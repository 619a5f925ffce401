"""What the author of a dialect, backend or tracer imports. Graphs and nodes here are the IR's own records."""

from explorer.ir import dims
from explorer.ir.graph import Graph, GraphReader
from explorer.ir.presentation import Presentation
from explorer.ir.provenance import Module, Place, Provenance, SourceFrame
from explorer.ir.quantization import Quantization
from explorer.ir.records import MAIN, Block, Header, Node, OpKind, Value
from explorer.ir.tensor import Stored, Tensor
from explorer.ir.types import Shape, Type
from explorer.ir.weight_file import WeightFile
from explorer.ops import elementwise, indexing, linear, reduction, reshaping, windows
from explorer.ops.meaning import Attribute, Input, Meaning
from explorer.passes.emitter import Emitter, NodeTemplate
from explorer.passes.library.standard import STANDARD
from explorer.plugins.backend import Backend, Staged
from explorer.plugins.dialect import Dialect, DialectPasses
from explorer.plugins.dumps import Dump, Dumps, Failure
from explorer.plugins.tracer import Option, Recorder, Tracer
from explorer.support.errors import ModelError
from explorer.support.saving import replacing

__all__ = [
    "MAIN", "STANDARD", "Attribute", "Backend", "Block", "Dialect", "DialectPasses", "Dump", "Dumps",
    "Emitter", "Failure", "Graph", "GraphReader", "Header", "Input", "Meaning", "ModelError", "Module",
    "Node", "NodeTemplate", "OpKind", "Option", "Place", "Presentation", "Provenance", "Quantization",
    "Recorder", "Shape", "SourceFrame", "Staged", "Stored", "Tensor", "Tracer", "Type", "Value", "WeightFile",
    "dims", "elementwise", "indexing", "linear", "reduction", "replacing", "reshaping", "windows",
]  # fmt: skip
