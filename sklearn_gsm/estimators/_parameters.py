"""Check the estimator's parameters."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import torch
from sklearn.utils import Bunch

from sklearn_gsm.nn import BACKBONES, PAPER_PATHS, TUNABLE

DEFAULT_N_NEIGHBORS = 20
MEMORY_PATHS = ("labels", *PAPER_PATHS, "votes")


def _integer(lowest: int, highest: float) -> tuple[Callable[[Any], bool], str]:
    def accepts(value: Any) -> bool:
        return isinstance(value, Integral) and lowest <= int(value) <= highest

    return accepts, f"an integer from {lowest}" + (f" to {highest}" if highest < 1e9 else " up")


def _real(accepts: Callable[[float], bool], text: str) -> tuple[Callable[[Any], bool], str]:
    return lambda value: isinstance(value, Real) and accepts(float(value)), text


def _are_paths(value: Any) -> bool:
    paths = [value] if isinstance(value, str) else value
    return isinstance(paths, list | tuple | set) and all(path in MEMORY_PATHS for path in paths)


def _is_factory(value: Any) -> bool:
    return callable(value) and not isinstance(value, torch.nn.Module)


# For each parameter: a test, its description, and the special values that are also allowed.
_RULES: dict[str, tuple[Any, ...]] = {
    "backbone": (_is_factory, "a layer class or a function (in, out) -> layer", "auto"),
    "n_memories": (*_integer(0, 2000), "auto"),
    "n_neighbors": _integer(1, 1000),
    "n_hops": _integer(1, 2),
    "memory_paths": (_are_paths, f"a collection of {MEMORY_PATHS}", "auto"),
    "clusterer": (lambda value: hasattr(value, "fit"), "an estimator", None),
    "hidden_size": (*_integer(1, 8192), "auto"),
    "n_layers": (*_integer(1, 100), "auto"),
    "dropout": (*_real(lambda value: 0 <= value < 1, "a number from 0 to below 1"), "auto"),
    "learning_rate": (*_real(lambda value: 0 < value < 1e38, "a number above 0"), "auto"),
    "weight_decay": (*_real(lambda value: 0 <= value < 1e38, "a number from 0 up"), "auto"),
    "max_epochs": (*_integer(1, 1e9), "auto"),
    "patience": (*_integer(1, 1e9), "auto", None),
    "max_time": (*_real(lambda value: value > 0, "a number of seconds above 0"), None),
    "preprocessing": (lambda value: value is None, "None", "auto"),
    "class_weight": (lambda value: isinstance(value, dict), "a dict", "balanced", None),
    "batch_size": (*_integer(1, 1e9), None),
    "distributed": (lambda value: value in (True, False), "True or False"),
    "callbacks": (lambda value: isinstance(value, list | tuple), "a list", None),
    "verbose": _integer(0, 1e9),
    "n_components": _integer(1, 8192),
    "n_lags": (*_integer(1, 2000), "auto"),
    "horizon": _integer(1, 2000),
}


def check_parameters(parameters: dict[str, Any], can_tune: bool = False) -> None:
    """Only an estimator that ``can_tune`` takes "auto" for a network's settings."""
    for name in sorted(_RULES.keys() & parameters.keys()):
        (accepts, description, *special), value = _RULES[name], parameters[name]
        special += [each.name for each in BACKBONES if name == "backbone"]
        special = [each for each in special if can_tune or each != "auto" or name not in TUNABLE]
        if not (isinstance(value, str | None) and value in special) and not accepts(value):
            allowed = ", ".join(
                [*map(repr, special), f"or {description}" if special else description]
            )
            raise ValueError(f"The {name!r} parameter must be {allowed}. Got {value!r} instead.")
    if parameters.get("max_time") is not None and parameters["distributed"]:
        raise ValueError(
            "max_time cannot be combined with distributed=True, since the ranks' clocks would "
            "stop them at different steps. Lower max_epochs, or name a backbone."
        )


def read_parameters(parameters: dict[str, Any]) -> Bunch:
    """A node estimator's parameters, in the form that a fit reads.

    ``memory_paths`` is a list, which is empty if the memory is off. ``n_memories`` is None where
    it is left open. ``given`` has the networks' settings that are not "auto".
    """
    n_memories, paths = parameters["n_memories"], parameters["memory_paths"]
    if n_memories == "auto":
        n_memories = getattr(parameters["clusterer"], "n_clusters", None)
    if isinstance(paths, str):
        paths = ["labels", "votes"] if paths == "auto" else [paths]
    paths = [path for path in MEMORY_PATHS if path in paths and n_memories != 0]
    given = {name: parameters[name] for name in TUNABLE if parameters[name] != "auto"}
    read = {"n_memories": n_memories, "memory_paths": paths, "given": given}
    return Bunch(**parameters | read, has_automatic_paths=parameters["memory_paths"] == "auto")


def comparable(parameters: Bunch) -> str:
    """The parameters that decide the steps of a fit, without the user's own objects."""
    backbone = "custom" if callable(parameters.backbone) else parameters.backbone
    local = dict.fromkeys(
        ["clusterer", "callbacks", "verbose", "device", "random_state", "class_weight"]
    )
    return repr({**parameters, **local, "backbone": backbone})
