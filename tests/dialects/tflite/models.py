"""Writes small TFLite files with the format's own builder functions, apart from the code under test."""

import re

import flatbuffers
import numpy as np
import tflite

TYPES = {"object": "STRING", "resource": "RESOURCE", "int4": "INT4"}


def table(kind, **fields):
    return {"table": kind, **fields}


def pack(builder, value):
    """A dict is a table, a list a vector of tables, and an array a vector. `slots` are int32 by number."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, bytes):
        builder.Prep(16, len(value))
        return builder.CreateByteVector(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [pack(builder, each) for each in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    if not isinstance(value, dict):
        return value
    given = {
        name: each for name, each in value.items() if each is not None and name not in ("table", "slots")
    }
    packed = {name: pack(builder, each) for name, each in given.items()}
    builder.StartObject(32)
    for name, each in packed.items():
        field = re.sub("(?:^|_)(.)", lambda found: found[1].upper(), name)
        getattr(tflite, f"{value['table']}Add{field}")(builder, each)
    for slot, number in value.get("slots", {}).items():
        builder.PrependInt32Slot(slot, number, None)
    return builder.EndObject()


def type_code(dtype):
    name = dtype if dtype in ("resource", "int4") else np.dtype(dtype).name
    return getattr(tflite.TensorType, TYPES.get(name, name.upper()))


def grid(scale, zero_point=0, axis=0):
    scale = np.float32(scale).reshape(-1)
    zeros = np.zeros(len(scale), np.int64) + zero_point
    return table("QuantizationParameters", scale=scale, zero_point=zeros, quantized_dimension=axis)


def strings(texts):
    parts = [each.encode() for each in texts]
    ends = np.cumsum([4 * (len(parts) + 2), *map(len, parts)])
    return np.int32([len(parts), *ends]).tobytes() + b"".join(parts)


class Subgraph:
    """Tensors go by their indices."""

    def __init__(self, model, name):
        self.model, self.name, self.index = model, name, len(model.subgraphs)
        self.tensors, self.operators, self.inputs, self.outputs = [], [], [], []
        model.subgraphs.append(self)

    def tensor(self, name=None, shape=None, dtype="f4", data=None, **fields):
        """A size of -1 is dynamic, and without a shape the rank is left open."""
        if data is not None:
            self.model.buffers.append(table("Buffer", data=data))
            fields["buffer"] = len(self.model.buffers) - 1
        if shape is not None:
            signature = np.int32(shape) if -1 in shape else None
            fields = {"shape": abs(np.int32(shape)), "shape_signature": signature, "has_rank": True} | fields
        name = name or f"t{len(self.tensors)}"
        self.tensors.append(table("Tensor", name=name, **{"type": type_code(dtype)} | fields))
        return len(self.tensors) - 1

    def input(self, name, shape, dtype="f4", **fields):
        self.inputs.append(self.tensor(name, shape, dtype, **fields))
        return self.inputs[-1]

    def constant(self, array, name=None, **fields):
        data = strings(array.flat) if array.dtype.hasobject else array.tobytes()
        return self.tensor(name, array.shape, array.dtype, data or None, **fields)

    def op(self, op, *inputs, out=None, options=None, custom=None, version=1, fields=None, **values):
        """An array among the inputs becomes a constant. `out` is a tensor, or a list of them."""
        out = self.tensor() if out is None else out
        given = [
            self.constant(each) if isinstance(each, np.ndarray | np.generic) else each for each in inputs
        ]
        code = (
            op if isinstance(op, int) else getattr(tflite.BuiltinOperator, op, tflite.BuiltinOperator.CUSTOM)
        )
        name = op if code == tflite.BuiltinOperator.CUSTOM else None
        self.model.codes.append(
            table(
                "OperatorCode",
                builtin_code=code,
                deprecated_builtin_code=min(code, 127),
                custom_code=name,
                version=version,
            )
        )
        more = dict(fields or {})
        if options:
            union = "" if hasattr(tflite.BuiltinOptions, f"{options}Options") else "2"
            code = getattr(getattr(tflite, f"BuiltinOptions{union}"), f"{options}Options")
            more[f"builtin_options{union}"] = table(f"{options}Options", **values)
            more[f"builtin_options{union}_type"] = code
        self.operators.append(
            table(
                "Operator",
                opcode_index=len(self.model.codes) - 1,
                inputs=np.int32([-1 if each is None else each for each in given]),
                outputs=np.int32(out).reshape(-1),
                custom_options=custom,
                **more,
            )
        )
        return out

    def output(self, *tensors):
        self.outputs += tensors
        return self.model

    def table(self):
        ports = {"inputs": np.int32(self.inputs), "outputs": np.int32(self.outputs)}
        return table("SubGraph", name=self.name, tensors=self.tensors, operators=self.operators, **ports)


class Model:
    def __init__(self):
        self.subgraphs, self.codes, self.signatures, self.metadata = [], [], [], []
        self.buffers = [table("Buffer")]
        self.main = self.subgraph("main")

    def subgraph(self, name):
        return Subgraph(self, name)

    def sign(self, key, subgraph, inputs, outputs):
        inputs, outputs = (
            [table("TensorMap", name=name, tensor_index=at) for name, at in zip(*side, strict=True)]
            for side in ((inputs, subgraph.inputs), (outputs, subgraph.outputs))
        )
        self.signatures.append(
            table(
                "SignatureDef",
                signature_key=key,
                subgraph_index=subgraph.index,
                inputs=inputs,
                outputs=outputs,
            )
        )
        return self

    def describe(self, name, data):
        self.buffers.append(table("Buffer", data=data))
        self.metadata.append(table("Metadata", name=name, buffer=len(self.buffers) - 1))
        return self

    def bytes(self):
        builder = flatbuffers.Builder()
        root = table(
            "Model",
            version=3,
            buffers=self.buffers,
            operator_codes=self.codes,
            subgraphs=[each.table() for each in self.subgraphs],
            signature_defs=self.signatures,
            metadata=self.metadata,
        )
        builder.Finish(pack(builder, root), b"TFL3")
        return bytes(builder.Output())

    def save(self, folder, name="model.tflite"):
        (folder / name).write_bytes(self.bytes())
        return folder / name
