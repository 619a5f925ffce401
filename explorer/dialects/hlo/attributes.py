"""An instruction's fields as attributes, under the names that they have in XLA's schema."""

from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf import text_format

from explorer.dialects.hlo.schema import Message, messages
from explorer.dialects.hlo.tensors import leaves
from explorer.dialects.raw import text_or_bytes

# What the node's other parts say, or only a message's own numbering.
_NO_ATTRIBUTES = frozenset(
    {
        "name", "opcode", "shape", "metadata", "literal", "id", "operand_ids", "control_predecessor_ids",
        "called_computation_ids", "parameter_number", "original_value", "statistics_viz",
    }
)  # fmt: skip
_WINDOW = {
    "size": ("window_dimensions", None),
    "stride": ("window_strides", 1),
    "base_dilation": ("base_dilations", 1),
    "window_dilation": ("window_dilations", 1),
    "window_reversal": ("window_reversal", False),
}
# A message leaves out a number that is 0, though these ops mean something by it.
_ZEROS = {"get-tuple-element": "tuple_index", "parameter": "parameter_number"}


def attributes(instruction: Message, payloads: Sequence[bytes]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if zero := _ZEROS.get(instruction.opcode):
        found[zero] = getattr(instruction, zero)
    for field, value in instruction.ListFields():
        name = field.name
        if name in _NO_ATTRIBUTES or (value == 1 and name.endswith("_group_count")):
            continue
        if field.message_type is None:
            found[name] = _plain(field, value)
        elif name == "backend_config_payload":
            data = payloads[value.id] if value.HasField("id") else value.value
            found["backend_config"] = text_or_bytes(data)
        else:
            found.update(_spread(field, value))
    return found


def _plain(field: Any, value: Any) -> Any:
    if isinstance(value, bytes):
        return text_or_bytes(value)
    if not isinstance(value, int | float | str) and not hasattr(value, "ListFields"):
        return tuple(_plain(field, each) for each in value)
    if isinstance(value, messages.ShapeProto):
        return ", ".join(f"{each.type}{each.layout}" for each in leaves(value))
    if field.message_type is not None:
        return text_format.MessageToString(value, as_one_line=True, use_short_repeated_primitives=True)
    named = field.enum_type and field.enum_type.values_by_number.get(value)
    return named.name if named else value


def _spread(field: Any, value: Message) -> Iterator[tuple[str, Any]]:
    """The parts of a message that people read one by one, or else its text."""
    name = field.name
    if name == "window":
        yield from _window(value.dimensions)
    elif name in ("slice_dimensions", "padding_config"):
        axes = value if name == "slice_dimensions" else value.dimensions
        for part in axes[0].DESCRIPTOR.fields if axes else ():
            yield part.name, tuple(getattr(axis, part.name) for axis in axes)
    elif name.endswith("_dimension_numbers"):
        for part in field.message_type.fields:
            if (each := _plain(part, getattr(value, part.name))) != ():
                yield part.name, each
    elif name == "frontend_attributes":
        yield from ((f"frontend.{key}", text) for key, text in sorted(value.map.items()))
    elif name == "sharding":
        yield name, _sharding_text(value) or _plain(field, value)
    elif name == "precision_config" and not (value.algorithm or any(value.operand_precision)):
        return
    elif text := _plain(field, value):
        yield name, text


def _sharding_text(sharding: Message) -> str:
    """As HLO text spells the usual ones. Empty for any other."""
    told = {field.name: _plain(field, value) for field, value in sharding.ListFields()}
    told.pop("metadata", None)
    kind, devices = told.pop("type", "REPLICATED"), told.pop("tile_assignment_devices", ())
    tiles, order = told.pop("tile_assignment_dimensions", ()), told.pop("iota_transpose_perm", ())
    mesh = told.pop("iota_reshape_dims", ())
    last = " last_tile_dim_replicate" * told.pop("replicate_on_last_tile_dim", False)
    if told or kind != "OTHER":
        return "" if told else " device=".join([kind.lower(), *map(str, devices)])
    turned = f"T({_joined(order)})" * (list(order) != sorted(order))
    return f"devices=[{_joined(tiles)}]{f'<=[{_joined(mesh)}]{turned}' if mesh else _joined(devices)}{last}"


def _joined(numbers: Sequence[int]) -> str:
    return ",".join(map(str, numbers))


def _window(axes: Sequence[Message]) -> Iterator[tuple[str, Any]]:
    for part, (name, usual) in _WINDOW.items():
        numbers = tuple(getattr(axis, part) for axis in axes)
        if any(each != usual for each in numbers):
            yield name, numbers
    if any(padding := tuple(end for axis in axes for end in (axis.padding_low, axis.padding_high))):
        yield "padding", padding
