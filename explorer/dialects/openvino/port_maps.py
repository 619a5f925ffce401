"""The port maps and back edges of If, Loop and TensorIterator, between XML ids and indexes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from lxml.etree import _Element

from explorer.dialects.openvino.markup import attributes_text, integer
from explorer.dialects.openvino.records import PORT_MAPS, BackEdge, PortLink, PortMap, Slicing


class Interface(NamedTuple):
    """The layer ids of a body's Parameters and Results, in order."""

    parameters: Sequence[int]
    results: Sequence[int]


def read_port_maps(
    layer: _Element, bodies: Mapping[str, Interface], inputs: int, outputs: int
) -> dict[str, Any]:
    """Attributes for a layer with these bodies and port counts. Raises ValueError."""
    attrs: dict[str, Any] = {}
    for body, interface in bodies.items():
        name = PORT_MAPS[body]
        parameters, results = ({key: index for index, key in enumerate(ids)} for ids in interface)
        entering, leaving = layer.findall(f"{name}/input"), layer.findall(f"{name}/output")
        # As OpenVINO reads them: an input's id is its index, and outputs count in the order of their ids.
        output_ids = sorted({integer(entry, "external_port_id") for entry in leaving} - {-1})
        input_at = {index: index for index in range(inputs)}
        output_at = dict(zip(output_ids, range(outputs), strict=False))
        attrs[name] = PortMap(
            tuple(_read_link(entry, input_at, parameters, "Parameter") for entry in entering),
            tuple(_read_link(entry, output_at, results, "Result") for entry in leaving),
        )
        if body == "body":
            attrs["back_edges"] = tuple(
                BackEdge(
                    _inner(edge, "from-layer", results, "Result"),
                    _inner(edge, "to-layer", parameters, "Parameter"),
                )
                for edge in layer.iterfind("back_edges/edge")
            )
    return attrs


def port_map_lines(attrs: Mapping[str, Any], bodies: Mapping[str, Interface], inputs: int) -> Iterator[str]:
    """For a layer whose ports are numbered from 0, inputs first."""
    for body, (parameters, results) in bodies.items():
        name = PORT_MAPS[body]
        links = attrs.get(name) or PortMap(_in_order(len(parameters)), _in_order(len(results)))
        yield f"<{name}>"
        yield from (_link_line("input", link, 0, parameters) for link in links.inputs)
        yield from (_link_line("output", link, inputs, results) for link in links.outputs)
        yield f"</{name}>"
        if body == "body":
            yield "<back_edges>"
            for result, parameter in attrs.get("back_edges", ()):
                yield f'\t<edge from-layer="{results[result]}" to-layer="{parameters[parameter]}" />'
            yield "</back_edges>"


def _in_order(count: int) -> tuple[PortLink, ...]:
    """The links of a body that has no map: the sub-graph that a config replaced."""
    return tuple(PortLink(index, index) for index in range(count))


def _read_link(entry: _Element, outer: Mapping[int, int], inner: Mapping[int, int], op: str) -> PortLink:
    port = integer(entry, "external_port_id")
    if port != -1 and port not in outer:
        raise ValueError(f"its port map names {entry.tag} port {port}, which it does not have")
    stated = {name: integer(entry, name) for name in Slicing._fields if name in entry.attrib}
    slicing = Slicing(**stated) if "axis" in stated else None
    return PortLink(
        outer.get(port), _inner(entry, "internal_layer_id", inner, op), slicing, entry.get("purpose", "")
    )


def _inner(entry: _Element, attribute: str, indexes: Mapping[int, int], op: str) -> int:
    key = integer(entry, attribute)
    if key not in indexes:
        raise ValueError(f"{attribute} {key} on line {entry.sourceline} is no {op} of its body")
    return indexes[key]


def _link_line(side: str, link: PortLink, first_port: int, layers: Sequence[int]) -> str:
    fields: dict[str, object] = {
        "external_port_id": -1 if link.outer is None else first_port + link.outer,
        "internal_layer_id": layers[link.inner],
    }
    if link.slicing is not None:
        fields |= link.slicing._asdict()
    if link.purpose:
        fields["purpose"] = link.purpose
    return f"\t<{side}{attributes_text(fields)} />"
