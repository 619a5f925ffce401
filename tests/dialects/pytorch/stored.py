"""Archives that torch itself wrote, kept since exporting is slow and the reader must do without torch.

With torch, `python -m tests.dialects.pytorch.stored` writes them again. With torch 2.5, it writes `old.pt2`.
"""

import io
import re
import zipfile
from pathlib import Path

from explorer.ir.draft import Draft
from explorer.ir.types import UNKNOWN_TYPE

FOLDER = Path(__file__).with_name("files")
PROGRAMS = "arithmetic movement images sequences recurrent aliases state flow rarer data_dependent".split()  # noqa: SIM905
NAMES = [name + suffix for name in PROGRAMS for suffix in ("", "_core")]


def without_stored_types(graph):
    """So that inference has only its rules to go by."""
    draft = Draft(graph)
    for value in graph.values:
        if value.tensor is None and value.id not in graph.main.inputs:
            draft.put_value(value.id, value._replace(declared=UNKNOWN_TYPE))
    return draft.freeze()


def store(program, name):
    """Compressed, and with no folders in its stack traces."""
    import torch

    torch.export.save(program, whole := io.BytesIO())
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(FOLDER / f"{name}.pt2", "w") as target:
        for member in source.namelist():
            data = b"" if "_inputs" in member else source.read(member)
            if member.endswith(".json"):
                data = re.sub(rb'(File \\+")[^"]*/', rb"\1", data)
            target.writestr(zipfile.ZipInfo(member), data, zipfile.ZIP_DEFLATED, 9)


if __name__ == "__main__":
    import torch

    FOLDER.mkdir(exist_ok=True)
    if torch.__version__ < "2.8":
        layers = torch.nn.Sequential(torch.nn.Conv1d(2, 3, 3, 2), torch.nn.BatchNorm1d(3), torch.nn.Flatten())
        length = torch.export.Dim("length", min=4, max=99)
        store(
            torch.export.export(layers, (torch.ones(2, 2, 21),), dynamic_shapes=[{2: 2 * length + 1}]), "old"
        )
    else:
        from tests.dialects.pytorch.programs import exported

        for name in NAMES:
            store(exported(name.removesuffix("_core"), name.endswith("_core")), name)
