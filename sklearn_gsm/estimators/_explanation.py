"""One node's prediction and its reasons, in the user's terms."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sklearn_gsm.estimators._memory import Memory
from sklearn_gsm.estimators._reader import Reader
from sklearn_gsm.graph import Graph
from sklearn_gsm.preprocessing._structure import ROLES
from sklearn_gsm.training._attribution import Attribution

_N_SHOWN = 5
_LEAST_CELL_WEIGHT = 0.01


@dataclass(repr=False, eq=False)
class Explanation:
    """What ``GSMGNNClassifier.explain`` returns.

    Contributions are in log-odds of the predicted class, against the same graph with average
    features at every node. Positive ones speak for the prediction.

    Attributes
    ----------
    id : object
        The node's id.
    prediction : object
        Its class.
    probabilities : Series
        By class.
    features : Series
        The contribution of each column, at the node and around it; the strongest first.
    neighbors : Series
        By id, the contribution of the features of each node that an edge joins to this one, in
        either direction; the strongest first.
    sources : Series
        The same total as ``features``, by whose features they are: the node "itself", its
        "neighbors", or "further" nodes.
    local_share, memory_share : float
        How much of the predicted class's probability came from the node's own neighbourhood,
        and how much from the memory. They sum to 1.
    cells : DataFrame
        The rows of ``memory_.to_frame()`` that the node read, with the ``weight`` of each: the
        heaviest, and all from 1% up. It is empty without a memory.
    """

    id: Any
    prediction: Any
    probabilities: pd.Series
    features: pd.Series
    neighbors: pd.Series
    sources: pd.Series
    memory_share: float
    cells: pd.DataFrame

    @property
    def local_share(self) -> float:
        return 1 - self.memory_share

    def _summary(self) -> tuple[str, dict[str, pd.DataFrame]]:
        headline = (
            f"Node {self.id} is {self.prediction}, with probability "
            f"{self.probabilities.max():.1%}: {self.local_share:.0%} from itself and its "
            f"neighbourhood, {self.memory_share:.0%} from the memory."
        )
        shown = ["weight", "medoid", "n_nodes", "top_class", "top_share"]
        tables = {
            "Classes": self.probabilities.nlargest(_N_SHOWN).to_frame(),
            "Columns": self.features.to_frame(),
            "Neighbours": self.neighbors.to_frame(),
            "Memory cells": self.cells.filter(shown),
        }
        return headline, {title: t.head(_N_SHOWN) for title, t in tables.items() if len(t)}

    def __repr__(self) -> str:
        headline, tables = self._summary()
        parts = [t.to_string(float_format="{:.3f}".format) for t in tables.values()]
        return "\n\n".join([headline, *parts])

    def _repr_html_(self) -> str:
        headline, tables = self._summary()
        parts = "".join(
            f"<div><b>{title}</b>{table.to_html(float_format='{:.3f}'.format, border=0)}</div>"
            for title, table in tables.items()
        )
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(headline)}</p>'
            f'<div style="display:flex;flex-wrap:wrap;gap:2em">{parts}</div></div>'
        )


def explain_node(
    found: Attribution, graph: Graph, reader: Reader, memory: Memory | None, classes: np.ndarray
) -> Explanation:
    ids = reader.node_ids(graph)
    own, around = found.nodes[found.node], found.nodes[found.neighbors]
    sources = {"itself": own, "neighbors": around.sum()}
    sources["further"] = found.nodes.sum() - own - around.sum()
    cells = pd.DataFrame({"weight": []})
    if memory is not None and found.cells is not None:
        cells = memory.to_frame()
        cells.insert(0, "weight", found.cells)
        cells = cells[cells["weight"] >= min(_LEAST_CELL_WEIGHT, found.cells.max())]
    return Explanation(
        id=graph.ids.tolist()[0],
        prediction=classes.tolist()[found.probabilities.argmax()],
        probabilities=_series(found.probabilities, classes, "class", "probability"),
        features=_strongest_first(_by_column(found.columns, graph, reader)),
        neighbors=_strongest_first(_series(around, ids[found.neighbors], "neighbor")),
        sources=pd.Series(sources, name="contribution"),
        memory_share=found.memory_share,
        cells=cells.sort_values("weight", ascending=False, kind="stable"),
    )


def _by_column(contributions: np.ndarray, graph: Graph, reader: Reader) -> pd.Series:
    totals = np.bincount(reader.encoding.origins(), contributions)
    if graph.features is None:
        totals = np.append(totals[: len(ROLES)], totals[len(ROLES) :].sum())
        return _series(totals, [*ROLES, "position"], "column")
    return _series(totals, column_names(graph), "column")


def column_names(graph: Graph) -> Any:
    """Names of any type, or else positions."""
    return graph.feature_names or getattr(graph.features, "columns", np.arange(graph.shape[1]))


def _series(values: np.ndarray, labels: Any, kind: str, name: str = "contribution") -> pd.Series:
    return pd.Series(values, pd.Index(list(labels), name=kind, tupleize_cols=False), name=name)


def _strongest_first(series: pd.Series) -> pd.Series:
    return series.sort_values(key=np.abs, ascending=False, kind="stable")
