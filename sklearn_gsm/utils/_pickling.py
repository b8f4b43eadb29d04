"""Pickle public classes by their public names, which outlive any move of the code."""

import sys
from typing import Any

_PACKAGE = "sklearn_gsm"


def new_instance(name: str) -> Any:
    """An empty object of a public class, for pickle to fill. Saved models call this function."""
    kind = getattr(sys.modules[_PACKAGE], name)
    return kind.__new__(kind)


# Unlike a class, a function keeps its source file when it is given another module.
new_instance.__module__ = _PACKAGE


class PickledByPublicName:
    """For classes that the package exports. A user's subclass is pickled under its own name."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        kind = type(self)
        if getattr(sys.modules[_PACKAGE], kind.__name__, None) is not kind:
            return super().__reduce_ex__(protocol)
        return new_instance, (kind.__name__,), self.__getstate__()
