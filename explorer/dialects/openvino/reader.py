"""Reads OpenVINO IR v10 and v11: an XML file, with its weights in a .bin file of the same name."""

import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import MappingProxyType

from lxml import etree

from explorer.dialects.neighbours import linked_names
from explorer.dialects.openvino.constants import ShortFileError
from explorer.dialects.openvino.layers import LayerReader
from explorer.dialects.openvino.records import DIALECT_NAME
from explorer.ir.graph import Graph
from explorer.ir.records import Header, Problem
from explorer.ir.validate import check_acyclic
from explorer.ir.weight_file import WeightFile
from explorer.support.errors import ModelError, model_errors
from explorer.support.wrong_files import read_head

_VERSIONS = ("10", "11")
_SNIFFED_BYTES = 1 << 16


def is_model(path: Path) -> bool:
    """A folder may hold other XML, such as a list of labels."""
    return b"<net" in read_head(path, _SNIFFED_BYTES) or weights_path(path).is_file()


def read_file(path: Path) -> Graph:
    root, weights = _parse(path), WeightFile(weights_path(path))
    try:
        return _read_net(root, weights, path)
    except ShortFileError:  # It may be another model's, so none of it is trusted.
        return _read_net(root, weights.too_short(), path)


def weights_extent(path: Path) -> int | None:
    """How many bytes of a .bin file the model reads. None if the file, of any name, is no model."""
    head = read_head(path, _SNIFFED_BYTES).replace(b"\0", b"")
    if b"<net" not in head or b"<layers" not in head:
        return None
    try:
        places = _parse(path).iterfind(".//layer[@type='Const']/data")
        return max((int(data.get("offset", 0)) + int(data.get("size", 0)) for data in places), default=0)
    except (ModelError, ValueError):
        return None


def read_object(model: object) -> Graph:
    """Read an `openvino.Model`, through the module that its owner has already imported."""
    openvino = sys.modules["openvino"]
    if not isinstance(model, openvino.Model):
        raise ModelError(f"cannot read an OpenVINO {type(model).__name__}: expected an openvino.Model")
    with tempfile.TemporaryDirectory(prefix="explorer-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, "model.xml")
        with model_errors(f"OpenVINO cannot serialise '{model.friendly_name}'", RuntimeError):
            openvino.serialize(model, path, path.with_suffix(".bin"))
        root, weights = _parse(path), WeightFile(path.with_suffix(".bin"))
    if weights.path.exists():  # Windows cannot remove a file that is open.
        weakref.finalize(weights, shutil.rmtree, folder, ignore_errors=True)
    return _read_net(root, weights, None)


def _parse(path: Path) -> etree._Element:
    parser = etree.XMLParser(
        resolve_entities=False,
        remove_blank_text=True,
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
    )
    try:
        root = etree.fromstring(path.read_bytes().lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise ModelError(f"{path}: not valid XML: {error.msg}") from error
    if root.tag != "net":
        raise ModelError(f"{path}: not an OpenVINO model: its root element is <{root.tag}>, not <net>")
    if root.getroottree().docinfo.internalDTD is not None:
        raise ModelError(f"{path}: it has a DOCTYPE, which OpenVINO IR never has; entities are not expanded")
    version = root.get("version", "").strip()
    if version not in _VERSIONS:
        found = f"this is OpenVINO IR v{version[:20]}" if version else "<net> states no IR version"
        raise ModelError(f"{path}: {found}; only v10 and v11 can be read. Convert the original model again")
    return root


def weights_path(path: Path) -> Path:
    """Beside the name given (a Hugging Face snapshot links to nameless blobs), else beside its target."""
    candidates = [model.with_suffix(suffix) for model in linked_names(path) for suffix in (".bin", ".BIN")]
    return next((candidate for candidate in candidates if candidate.is_file()), candidates[0])


def _read_net(root: etree._Element, weights: WeightFile, path: Path | None) -> Graph:
    name = root.get("name", "")
    reader = LayerReader(root, weights, str(path or name))
    reader.read_block(root, name, None)
    extras = [child for child in root if child.tag not in ("layers", "edges")]
    properties = {"IR version": root.get("version", ""), **dict(_properties(extras))}
    opset = max((node.kind.version for node in reader.nodes), default=0)
    header = Header(
        DIALECT_NAME, name, path, MappingProxyType({"": opset}), properties=MappingProxyType(properties)
    )
    problems = []
    if weights.missing and any(value.tensor for value in reader.values):
        message = f"{weights.path.name} {weights.fault}: the constants have types and shapes, but no values"
        problems.append(Problem("weights", message))
    graph = Graph.build(header, reader.nodes, reader.values, reader.blocks, problems)
    check_acyclic(graph)
    return graph


def _properties(sections: list[etree._Element]) -> Iterator[tuple[str, str]]:
    """The entries of `<rt_info>` and `<meta_data>`, named by their path."""
    for section in sections:
        for entry in section.iterfind(".//*[@value]"):
            path = [entry, *entry.iterancestors()][-3::-1]
            yield "/".join(part.get("name", str(part.tag)) for part in path), entry.get("value", "")
