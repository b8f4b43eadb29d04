"""The saved form: a versioned dict that holds none of this library's private classes.

Field names of the fitted dataclasses, and the names of the networks' parameters, are part of the
format. To change one, raise FORMAT_VERSION and convert older states in ``upgrade``.
"""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from sklearn_gsm.estimators._format_1 import upgrade_format_1

FORMAT_VERSION = 2


def upgrade(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes in a saved state, in today's format."""
    if state["format"] > FORMAT_VERSION:
        raise ValueError(
            f"This model was saved in format {state['format']}, but this version of sklearn-gsm "
            f"reads formats up to {FORMAT_VERSION}. Upgrade sklearn-gsm to load this newer model."
        )
    attributes = dict(state["attributes"])
    return upgrade_format_1(attributes) if state["format"] == 1 else attributes


def to_plain(value: Any) -> Any:
    """Replace this library's dataclasses by dicts, at any depth."""
    if is_dataclass(value) and type(value).__module__.startswith("sklearn_gsm."):
        return {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if type(value) is list:
        return [to_plain(item) for item in value]
    if type(value) is dict:
        return {key: to_plain(item) for key, item in value.items()}
    return value


def from_plain(kind: Any, value: Any) -> Any:
    """Undo ``to_plain`` for a value that is annotated as ``kind``."""
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return from_plain(get_args(kind)[0], value)
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: from_plain(hints[name], item) for name, item in value.items()})
    if get_origin(kind) is list:
        return [from_plain(get_args(kind)[0], item) for item in value]
    if get_origin(kind) is dict:
        return {key: from_plain(get_args(kind)[1], item) for key, item in value.items()}
    return value
