"""Archives in the layout of `torch.export.save`, made without torch."""

import json
import zipfile

import numpy as np

from explorer.dialects.pytorch.records import DTYPE_NAMES

CODES = {name: code for code, name in DTYPE_NAMES.items()}


class Ref(str):
    """A tensor, by its name."""


def size(given):
    if isinstance(given, int):
        return {"as_int": given}
    text = f"Symbol('{given}', positive=True, integer=True)" if given.isidentifier() else given
    return {"as_expr": {"expr_str": text, "hint": {"as_int": 2}}}


def meta(shape, dtype="float32", strides=None, offset=0):
    example = [dim if isinstance(dim, int) else 2 for dim in shape]
    strides = strides or [int(np.prod(example[axis + 1 :])) for axis in range(len(shape))]
    return {
        "dtype": CODES[np.dtype(dtype).name],
        "sizes": list(map(size, shape)),
        "strides": list(map(size, strides)),
        "storage_offset": size(offset),
        "layout": 7,
    }


def argument(given):
    if isinstance(given, Ref):
        return {"as_tensor": {"name": given}}
    if isinstance(given, list):
        return {"as_ints": given}
    tags = {bool: "as_bool", int: "as_int", float: "as_float", str: "as_string"}
    return given if isinstance(given, dict) else {tags[type(given)]: given}


class Archive:
    def __init__(self):
        self.graph = {"inputs": [], "outputs": [], "nodes": [], "tensor_values": {}}
        self.signature = {"input_specs": [], "output_specs": []}
        self.program = {
            "graph_module": {"graph": self.graph, "signature": self.signature},
            "schema_version": {"major": 8, "minor": 20},
        }
        self.config, self.members = {}, {"archive_format": b"pt2", "data/sample_inputs/model.pt": b"\x80."}

    def input(self, name, *shape, dtype="float32", spec=None):
        self.graph["inputs"].append(argument(Ref(name)))
        self.graph["tensor_values"][name] = meta(shape, dtype)
        self.signature["input_specs"].append(spec or {"user_input": {"arg": argument(Ref(name))}})
        return Ref(name)

    def weight(self, path, array, kind="parameter"):
        name, member = f"p_{path.replace('.', '_')}", f"weight_{len(self.config)}"
        self.config[path] = {
            "path_name": member,
            "use_pickle": False,
            "tensor_meta": meta(array.shape, array.dtype),
        }
        self.members[f"data/weights/{member}"] = array.tobytes()
        spec = {kind: {"arg": {"name": name}, f"{kind}_name": path}}
        return self.input(name, *array.shape, dtype=array.dtype, spec=spec)

    def op(self, target, name, shape, /, metadata=None, **arguments):
        self.graph["tensor_values"][name] = meta(shape)
        self.graph["nodes"].append(
            {
                "target": target if target.count(".") != 1 else f"torch.ops.aten.{target}",
                "inputs": [
                    {"name": key, "arg": argument(each), "kind": 1} for key, each in arguments.items()
                ],
                "outputs": [argument(Ref(name))],
                "metadata": metadata or {},
            }
        )
        return Ref(name)

    def output(self, name):
        self.graph["outputs"].append(argument(name))
        self.signature["output_specs"].append({"user_output": {"arg": argument(name)}})
        return self

    def save(self, path, compression=zipfile.ZIP_STORED):
        members = {
            "models/model.json": json.dumps(self.program),
            "data/weights/model_weights_config.json": json.dumps({"config": self.config}),
        } | self.members
        with zipfile.ZipFile(path, "w", compression) as archive:
            for name, data in members.items():
                if data is not None:
                    archive.writestr(zipfile.ZipInfo(f"model/{name}"), data, compression)
        return path
