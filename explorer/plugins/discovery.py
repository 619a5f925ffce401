"""Finding what installed packages offer through entry points, this one included."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Generic, TypeVar

from explorer.support.errors import PluginError, UnknownNameError

Plugin = TypeVar("Plugin")


@cache
def _selector() -> Callable[..., EntryPoints]:
    # Each call reads every installed package's metadata, so the groups share one.
    return entry_points().select


def entries(group: str) -> EntryPoints:
    return _selector()(group=group)


def _is_built_in(entry: EntryPoint) -> bool:
    return entry.value.startswith("explorer.")


class Installed(Mapping[str, Plugin], Generic[Plugin]):
    """The plugins of one entry point group, by name. Each is imported when it is first asked for."""

    def __init__(self, group: str, kind: type[Plugin]) -> None:
        self._group, self._kind = group, kind
        self._loaded: dict[str, Plugin] = {}
        self.failures: dict[str, PluginError] = {}  # Of those that `working` has left out.

    @cached_property
    def _entries(self) -> dict[str, EntryPoint]:
        """The built-in ones come first, and no other package takes one of their names."""
        found: dict[str, EntryPoint] = {}
        for entry in sorted(entries(self._group), key=lambda entry: not _is_built_in(entry)):
            found.setdefault(entry.name, entry)
        return found

    def is_built_in(self, name: str) -> bool:
        return _is_built_in(self._entries[name])

    def __getitem__(self, name: str) -> Plugin:
        if name not in self._loaded:
            self._loaded[name] = self._load(self._entries[name])
        return self._loaded[name]

    def named(self, given: object) -> Plugin:
        """By a name that a user has typed."""
        for name in self:
            if name.lower() == str(given).strip().lower():
                return self[name]
        kind = self._kind.__name__.lower()
        raise UnknownNameError(f"there is no {kind} named {given!r}: choose from {', '.join(self)}")

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def working(self) -> list[Plugin]:
        """Those that load. A broken one stops only the user who asks for it by name."""
        for name in self:
            if name not in self._loaded and name not in self.failures:
                try:
                    self[name]
                except PluginError as error:
                    self.failures[name] = error
        return [self._loaded[name] for name in self if name in self._loaded]

    def _load(self, entry: EntryPoint) -> Plugin:
        kind = self._kind.__name__
        what = f"the installed {kind.lower()} '{entry.name}' ({entry.value})"
        try:
            plugin = entry.load()
        except Exception as error:
            raise PluginError(f"{what} failed to load: {error}") from error
        if not isinstance(plugin, self._kind):
            raise PluginError(f"{what} is a {type(plugin).__name__}, not a {kind}")
        return plugin
