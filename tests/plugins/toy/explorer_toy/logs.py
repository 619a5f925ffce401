"""A toy compiler's log has a line for each pass: `toy after NAME: MODEL`, or `toy failed NAME: RESULT`."""

import json
from functools import partial
from pathlib import Path

from explorer import sdk
from explorer_toy.files import from_document


def read_log(path: Path) -> sdk.Dumps | None:
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if file.read(10) != b"toy after ":
            return None
    passes, last = list[sdk.Dump](), None
    for line in path.read_text().splitlines():
        head, _, text = line.partition(": ")
        name = head.split()[-1]
        if head.startswith("toy failed"):
            find = partial(maker_of, text)
            return sdk.Dumps(passes, sdk.Failure(name, f"cannot compile {text}", find))
        passes.append(sdk.Dump(name, None if text == last else partial(read_dump, text, path)))
        last = text
    return sdk.Dumps(passes)


def read_dump(text: str, path: Path) -> sdk.Graph:
    try:
        return from_document(json.loads(text), path)
    except (ValueError, LookupError, TypeError) as error:
        raise sdk.ModelError(f"{path.name}: not a toy model: {error!r}") from error


def maker_of(result: str, graph: sdk.Graph) -> int | None:
    return graph.find_value(result).producer
