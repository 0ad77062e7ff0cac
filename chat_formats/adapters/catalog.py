"""Works out which tools the model is offered, and which of them a `tool_choice` means.

A request declares tools, and may defer some until a search finds them. Its history may then load, add and
remove tools. The reader of the history tells a `Catalog` of each such change, in order.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any

from chat_formats import RequestError
from chat_formats.adapters.protocol import listed
from chat_formats.tools import SEARCH, Json, Offered, chosen_name, is_hosted, named, offered, offered_by


class Catalog:
    """All the tools that a request knows of, by the names that the model sees.

    A hosted tool is an error, unless `skip_hosted` leaves it out.
    """

    def __init__(self, tools: object, skip_hosted: bool, place: str = "tools") -> None:
        self._skip_hosted = skip_hosted
        self._known: dict[str, Offered] = {}
        self._loaded: dict[str, None] = {}  # In the order of loading, so that a prompt keeps its prefix.
        self._removed: set[str] = set()
        self.define(listed(tools, place))
        self._declared = frozenset(self._known)

    def define(self, entries: Iterable[tuple[Any, str]]) -> None:
        """Adds tools, or gives them new definitions. Each entry comes with its place, for errors."""
        tools = self._read(entries)
        self._known |= tools
        self._removed -= tools.keys()
        self.load(name for name, tool in tools.items() if not is_deferred(tool))

    def load_found(self, entries: Iterable[tuple[Any, str]]) -> list[str]:
        """Loads the tools that a search has found, and returns their names.

        If the request declares a tool of the same name, its definition is kept.
        """
        tools = self._read(entries, may_repeat=True)
        self._known |= {name: tool for name, tool in tools.items() if name not in self._declared}
        self.restore(tools)
        return [*tools]

    def load(self, names: Iterable[str]) -> None:
        """Loads those of these tools that were deferred. A tool that was removed stays removed."""
        self._loaded |= {name: None for name in names if name in self._known}

    def restore(self, names: Iterable[str]) -> None:
        """Offers these tools, even if they were deferred or removed."""
        self.load(names := [*names])
        self._removed.difference_update(names)

    def remove(self, names: Iterable[str]) -> None:
        self._removed.update(names)

    def remove_all(self) -> None:
        self.remove(self._known)

    def referred_to(self, reference: Any, place: str) -> list[str]:
        """The names of the tools that a reference means. It has the shape of an entry of `allowed_tools`."""
        if _means_hosted(reference, self._known) and self._skip_hosted:
            return []
        return [chosen_name(each, place) for each in _meant(reference, self._known, place)]

    def choose(self, choice: Any) -> Any:
        """Resolves a `tool_choice` of OpenAI's by `own_choice`, and loads any deferred tool that it names."""
        match choice := own_choice(choice, self._known, self._skip_hosted):
            case {"type": "allowed_tools", "tools": list(entries)}:
                self.load(chosen_name(entry, "tool_choice") for entry in entries)
            case {"type": "function" | "custom"}:
                self.load([chosen_name(choice, "tool_choice")])
        return choice

    def loaded(self) -> list[Offered]:
        """The tools that are neither removed nor still deferred."""
        return [self._known[name] for name in self._loaded if name not in self._removed]

    def tools(self, *, can_search: bool) -> list[Json]:
        """The tools to offer, in the request's own shape.

        Unless the model can search, the deferred ones are among them, since nothing would ever load them.
        """
        names = self._loaded if can_search else self._known
        tools = (self._known[name] for name in names if name not in self._removed)
        entries: list[Json] = []
        for (namespace, _), run in groupby(tools, lambda tool: (tool.namespace, id(tool.parent))):
            members = [*run]
            own = [tool.entry for tool in members]
            parent = members[0].parent
            entries += [{**parent, "name": namespace, "tools": own}] if parent else own
        return entries

    def _read(self, entries: Iterable[tuple[Any, str]], may_repeat: bool = False) -> dict[str, Offered]:
        tools: dict[str, Offered] = {}
        for entry, place in entries:
            for tool in () if self._skip_hosted and is_hosted(entry) else offered_by(entry, place):
                if (name := tool.function["name"]) in tools and not may_repeat:
                    raise RequestError(f"two tools are named {name!r}; the second is in {place}")
                tools[name] = tool
        return tools


def is_deferred(tool: Offered) -> bool:
    return bool(tool.entry.get("defer_loading") or (tool.parent and tool.parent.get("defer_loading")))


def by_flat_name(tools: list[Json]) -> dict[str, Offered]:
    """Tools that are plain JSON, by the names that the model sees, such as `namespace__name`."""
    return {tool.function["name"]: tool for tool in offered(tools)}


def full_name(tool: Offered) -> Json:
    """The `name` and the `namespace`, if there is one, by which the client knows a tool."""
    return {"name": tool.name} | ({"namespace": tool.namespace} if tool.namespace else {})


def own_choice(choice: Any, known: Mapping[str, Offered], skip_hosted: bool) -> Any:
    """A `tool_choice` in which each tool has its full name, with its namespace.

    With `skip_hosted`, hosted tools are dropped from a list of allowed tools.
    """
    match choice:
        case {"type": "allowed_tools", "allowed_tools": dict(subset)}:
            return own_choice({**subset, "type": "allowed_tools"}, known, skip_hosted)
        case {"type": "allowed_tools", "tools": list(entries)}:
            kept = (entry for entry in entries if not (skip_hosted and _means_hosted(entry, known)))
            return {**choice, "tools": [each for it in kept for each in _meant(it, known, "tool_choice")]}
        case {"type": "function" | "custom" | "tool_search"}:
            return _meant(choice, known, "tool_choice")[0]
    return choice


def _means_hosted(reference: Any, known: Mapping[str, Offered]) -> bool:
    """Whether a reference means a hosted tool. `tool_search` means the client's search, if it has one."""
    return is_hosted(reference) and not (reference["type"] == SEARCH and SEARCH in known)


def _meant(reference: Any, known: Mapping[str, Offered], place: str) -> list[Any]:
    """The tools that a reference means, each as a reference with its full name.

    A namespace means all of its tools, and a name without a namespace means the only tool that has it. Any
    other reference is returned as it is.
    """
    if isinstance(reference, dict) and reference.get("type") == SEARCH and SEARCH in known:
        return [{"type": "function", "name": SEARCH}]
    name = (fields := named(reference, place))["name"]
    if reference.get("type") == "namespace":
        found = [tool for tool in known.values() if tool.namespace == name]
    elif name in known or fields.get("namespace"):
        found = []
    elif len(found := [tool for tool in known.values() if tool.name == name]) > 1:
        raise RequestError(f"{place} names {name!r}, which is in several namespaces")
    references = [{"type": "custom" if it.kind == "custom" else "function", **full_name(it)} for it in found]
    return references or [reference]
