"""The files around a model: where its weights may lie, and who else may be using them."""

import filecmp
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from explorer.plugins.dialect import Dialect, dialects_where
from explorer.support.errors import ModelError

_MOST_LINKS = 40


def linked_names(model: Path) -> list[Path]:
    """The path, and each that it leads through. Its weights may lie beside any of them."""
    names = [model]
    while names[-1].is_symlink() and len(names) < _MOST_LINKS:
        names.append(_place(names[-1].parent / names[-1].readlink()))
    return names


def neighbours(model: Path) -> Iterator[Path]:
    """The other files of its folder, whatever they are called. A link to the model is the model."""
    with os.scandir(model.parent) as entries:
        names = sorted(entry.name for entry in entries if entry.name != model.name)
    for path in map(model.with_name, names):
        is_usable = os.path.isfile(path) and os.access(path, os.R_OK)
        if is_usable and not (path.is_symlink() and path.resolve() == _place(model)):
            yield path


def is_same_place(path: Path, weights: Path) -> bool:
    """Whether replacing the file or link at `weights` changes what `path` reads."""
    return _place(weights) in map(_place, linked_names(path))


def _place(path: Path) -> Path:
    """Where the file or link itself lies: only links among its folders are followed."""
    return path.parent.resolve() / path.name


def other_user(model: Path, weights: Path) -> Path | None:
    """A model beside this one, of any format, that names the file as its weights."""

    def uses(other: Path, dialect: Dialect) -> bool:
        return any(is_same_place(path, weights) for path in dialect.named_weights(other))

    return next((other for other in neighbours(model) if any(dialects_where(partial(uses, other)))), None)


def check_unshared(
    model: Path, weights: Path, is_own: bool, weights_of: Callable[[Path], Path | None]
) -> None:
    """For formats that find their weights by name: they are replaced only with the one model that uses them.

    `is_own` says whether the file now at `model` does. `weights_of` gives the name that a model's would have.
    """
    if not is_own:
        raise in_use(model, weights, None)
    for other in neighbours(model):
        theirs = weights_of(other)
        if theirs is not None and theirs.exists():
            if is_same_place(theirs, weights):
                raise in_use(model, weights, other)
        elif filecmp.cmp(other, model, shallow=False):  # A copy that has no weights of its own.
            raise in_use(model, weights, other)
    if user := other_user(model, weights):
        raise in_use(model, weights, user)


def in_use(model: Path, weights: Path, user: Path | None) -> ModelError:
    whose = f"which {user.name} may use" if user else f"which belongs to no model named {model.name}"
    return ModelError(
        f"{model}: cannot be saved: that would replace {weights.name}, {whose}; "
        "choose another name or folder, or move that file away"
    )
