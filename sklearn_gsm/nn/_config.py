"""The settings of one network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sklearn_gsm.utils import saved

# The estimators' parameters that are settings of a network too.
TUNABLE = (
    "hidden_size",
    "n_layers",
    "dropout",
    "learning_rate",
    "weight_decay",
    "max_epochs",
    "patience",
)


@saved(
    "network config",
    "name backbone inputs direction paths n_neighbors hidden_size n_layers dropout "
    "learning_rate weight_decay max_epochs patience",
)
@dataclass(frozen=True)
class NetworkConfig:
    """Everything that defines a network and its training.

    Attributes
    ----------
    name : str
        Its name in ``candidates_`` and on the progress bar.
    backbone : str or callable
        The name of one of ``BACKBONES``, or a function ``(n_in, n_out) -> layer``.
    inputs : str
        What it reads of each node: "features", or the name of a descriptor.
    direction : {"out", "in", "both"}
        The edges along which a node gathers.
    paths : sequence of str
        The paper's memory paths that it has, which search ``n_neighbors`` similar nodes.
    """

    name: str
    backbone: Any = None
    inputs: str = "features"
    direction: str = "out"
    paths: Sequence[str] = ()
    n_neighbors: int = 0
    hidden_size: int = 64
    n_layers: int = 2
    dropout: float = 0.5
    learning_rate: float = 0.01
    weight_decay: float = 0.0
    max_epochs: int = 200
    patience: int | None = 40
