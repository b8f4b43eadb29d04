"""What the user asked for, and the networks worth training for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_gsm.nn._memory import PAPER_PATHS

_MANY_LABELS = 200
SHORT_WAY, LONG_WAY = 2, 16  # steps of personalised PageRank
N_GUESSED = 6000  # unlabelled nodes that a self-trained candidate learns from
MAX_HIDDEN_VALUES = 2**25  # in one training step; past it, neighbourhoods are sampled
BACKBONES = ("gcn", "sage", "gat", "ppr", "directed", "residual")
TUNABLE = (
    "hidden_size",
    "n_layers",
    "dropout",
    "learning_rate",
    "weight_decay",
    "max_epochs",
    "patience",
)


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters. ``given`` has those of ``TUNABLE`` that are not "auto"."""

    backbone: Any
    given: dict[str, Any]
    memory_paths: tuple[str, ...]  # empty if the memory is off
    n_memories: int | None
    n_neighbors: int
    n_hops: int
    clusterer: Any
    batch_size: int | None
    callbacks: list[Any]
    verbose: bool

    @property
    def plain(self) -> str:
        """What decides the steps of training, without the user's own objects."""
        backbone = "custom" if callable(self.backbone) else self.backbone
        return repr(replace(self, backbone=backbone, clusterer=None, callbacks=[], verbose=False))

    @property
    def votes(self) -> bool:
        return "votes" in self.memory_paths


@dataclass(frozen=True)
class Schedule:
    """How a network trains."""

    name: str
    learning_rate: float
    weight_decay: float
    max_epochs: int
    patience: int | None


@dataclass(frozen=True)
class Recipe(Schedule):
    """Everything that defines one network and its training."""

    backbone: Any
    inputs: str  # "features", or the key of a descriptor
    direction: str  # "out", "in" or "both"
    paths: list[str]
    n_neighbors: int
    self_training: str | None  # from the network's "guesses", or also from spread "labels"
    hidden_size: int
    n_layers: int
    dropout: float

    @property
    def uses_edges(self) -> bool:
        return self.backbone != "ppr" or self.inputs in ("diffused", "long")


@dataclass(frozen=True)
class Situation:
    """The facts about a task that the defaults depend on."""

    n_nodes: int
    n_edges: int
    n_labels: int  # their effective number, which unequal weights lower
    has_few_labels: bool
    has_long_way: bool  # a descriptor "long", beside the chosen one
    can_compare: bool
    is_directed: bool
    is_weighted: bool
    is_table: bool
    is_reduced: bool
    direction: str
    edges_help: bool


def plan(settings: Settings, situation: Situation) -> list[Recipe]:
    """The networks to try, cheapest first."""
    if settings.backbone != "auto":
        return [_recipe(settings.backbone, settings, situation)]
    ppr = _recipe("ppr", settings, situation)
    if not situation.can_compare:
        return [ppr]
    recipes = [replace(ppr, name="no edges", inputs="own")]
    if situation.is_reduced and situation.n_labels >= _MANY_LABELS:
        # Enough labels can find what the reduction lost, given a stronger prior.
        decay = min(3 / situation.n_labels, 5e-3)
        whole = replace(ppr, inputs="features", learning_rate=0.01, weight_decay=decay)
        recipes.append(replace(whole, name="no edges, all columns", **settings.given))
    if situation.edges_help:
        recipes.append(ppr)
    if situation.has_few_labels:
        recipes.append(replace(ppr, name="ppr, self-trained", self_training="guesses"))
        if situation.edges_help:
            recipes.append(replace(ppr, name="ppr, labels spread", self_training="labels"))
        if situation.has_long_way:
            recipes.append(
                replace(ppr, name="ppr, long, self-trained", inputs="long", self_training="guesses")
            )
    # A deep network reads the whole graph in every epoch, and needs many labels to repay that.
    deep = (
        situation.n_labels >= max(_MANY_LABELS, situation.n_nodes / 10) and not situation.is_table
    )
    if deep and situation.is_directed:
        recipes.append(directed := _recipe("directed", settings, situation))
        if "n_layers" not in settings.given and _affordable_depth(6, 64, situation) == 6:
            recipes.append(replace(directed, name="directed, deeper", n_layers=6))
    if deep:
        recipes.append(_recipe("residual", settings, situation))
    # GCN's self-loops weigh 1, which suits only the nodes whose edges weigh about the same.
    return [*recipes, _recipe("sage" if situation.is_weighted else "gcn", settings, situation)]


def _recipe(backbone: Any, settings: Settings, situation: Situation) -> Recipe:
    recipe = Recipe(
        name=backbone if isinstance(backbone, str) else getattr(backbone, "__name__", "custom"),
        backbone=backbone,
        inputs="features",
        direction="out",
        paths=[path for path in settings.memory_paths if path in PAPER_PATHS],
        n_neighbors=settings.n_neighbors,
        self_training=None,
        hidden_size=64,
        n_layers=2,
        dropout=0.5,
        learning_rate=0.01,
        # The same prior on the weights, however many labels stand against it.
        weight_decay=min(0.1 / situation.n_labels, 5e-3),
        max_epochs=200,
        patience=40,
    )
    return replace(recipe, **(_departures(backbone, situation) | settings.given))


def _affordable_depth(wanted: int, hidden_size: int, situation: Situation) -> int:
    """Sampled neighbourhoods thin out with depth, so a large graph gets fewer layers."""
    return min(wanted, max(MAX_HIDDEN_VALUES // (situation.n_nodes * hidden_size), 3))


def _departures(backbone: Any, situation: Situation) -> dict[str, Any]:
    match backbone:
        case "ppr":
            decay = min(0.3 / situation.n_labels, 5e-3)
            return {"inputs": "diffused", "learning_rate": 0.02, "weight_decay": decay}
        case "directed":
            return {
                "direction": situation.direction if situation.is_directed else "out",
                "n_layers": _affordable_depth(4, 64, situation),
                "dropout": 0.1,
                "weight_decay": 0.0,
                "max_epochs": 400,
                "patience": 60,
            }
        case "residual":
            # Twice the usual distance between two nodes of a random graph with these degrees.
            degree = max(situation.n_edges / situation.n_nodes, 2)
            depth = np.clip(round(2 * np.log(situation.n_nodes) / np.log(degree)), 3, 10)
            return {
                "direction": "both" if situation.is_directed else "out",
                "n_layers": _affordable_depth(int(depth), 32, situation),
                "hidden_size": 32,
                "dropout": 0.2,
                "weight_decay": 0.0,
                "max_epochs": 400,
                "patience": 120,
            }
        case _:
            return {}
