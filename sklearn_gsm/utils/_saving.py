"""Fitted dataclasses as plain dicts, under names that do not follow the code's."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any

_KIND = "__kind__"
_classes: dict[str, type] = {}
_layouts: dict[type, tuple[str, dict[str, str]]] = {}


def saved[Class: type](
    kind: str, names: str = "", *, unsaved: str = "", **renamed: str
) -> Callable[[Class], Class]:
    """Declare how a dataclass is saved. Every field must be listed.

    Parameters
    ----------
    kind : str
        The class's name in a saved model.
    names : str
        The fields that are saved under their own names, with spaces between them.
    unsaved : str
        The fields that are left out, and get their defaults on loading.
    **renamed : str
        ``saved_name="field"``, for a field that is called otherwise in the code.
    """
    layout = {name: name for name in names.split()} | renamed

    def register(cls: Class) -> Class:
        declared = {each.name for each in fields(cls)}
        if differing := declared ^ {*layout.values(), *unsaved.split()}:
            raise TypeError(
                f"@saved and the fields of {cls.__name__} differ in {sorted(differing)}. To rename "
                "a field, keep its saved name: @saved(..., old_name='new_name')."
            )
        _classes[kind], _layouts[cls] = cls, (kind, layout)
        return cls

    return register


def tagged(kind: str, values: dict[str, Any] | None) -> dict[str, Any] | None:
    """The saved form of an object of this kind, given the values of its saved names."""
    return None if values is None else {_KIND: kind} | values


def kind_of(values: dict[str, Any]) -> str | None:
    """The kind that ``tagged`` has given, if any."""
    return values.get(_KIND)


def to_plain(value: Any) -> Any:
    """Replace the declared dataclasses by dicts, at any depth."""
    if type(value) in _layouts:
        kind, layout = _layouts[type(value)]
        return tagged(kind, {key: to_plain(getattr(value, name)) for key, name in layout.items()})
    return _map_items(to_plain, value)


def from_plain(value: Any) -> Any:
    """Undo ``to_plain``."""
    if type(value) is dict and _KIND in value:
        cls = _classes[value[_KIND]]
        return cls(**{name: from_plain(value[key]) for key, name in _layouts[cls][1].items()})
    return _map_items(from_plain, value)


def _map_items(function: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: function(item) for key, item in value.items()}
    return list(map(function, value)) if type(value) is list else value
