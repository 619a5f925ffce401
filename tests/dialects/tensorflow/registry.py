"""TensorFlow's own op registry, as the lines of signatures.tsv. Run it as a script to write that file."""

import json
import math
from pathlib import Path

TABLE = Path(__file__).parents[3] / "explorer" / "dialects" / "tensorflow" / "signatures.tsv"


def registry_lines():
    from tensorflow.core.framework.op_def_pb2 import OpList
    from tensorflow.python.client import pywrap_tf_session as native

    ops = OpList.FromString(native.TF_GetBuffer(native.TF_GetAllOpList())).op
    # The MKL ops exist only inside a running session.
    return sorted(line(op) for op in ops if "Mkl" not in op.name)


def line(op):
    defaults = {each.name: value for each in op.attr if (value := default(each.default_value)) is not None}
    ports = [" ".join(map(port, side)) for side in (op.input_arg, op.output_arg)]
    return "\t".join([op.name, *ports, json.dumps(defaults, separators=(",", ":")), str(int(op.is_stateful))])


def port(arg):
    type_ = f"[{arg.type_list_attr}]" if arg.type_list_attr else arg.type_attr or f"#{arg.type}"
    return f"{'&' * arg.is_ref}{arg.name}:{type_}" + (f"*{arg.number_attr}" if arg.number_attr else "")


def default(value):
    match value.WhichOneof("value"):
        case "i" | "b" as field:
            return getattr(value, field)
        case "f" if math.isfinite(value.f):
            return value.f
        case "s":
            return value.s.decode() or None
        case "type":
            return f"#{value.type}"
        case "list":
            return list(value.list.i) or None


if __name__ == "__main__":
    TABLE.write_text("\n".join(registry_lines()) + "\n", "utf-8", newline="\n")
