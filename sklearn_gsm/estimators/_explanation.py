"""One node's prediction and its reasons, in the user's terms."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from sklearn_gsm.estimators._attribution import Attribution
from sklearn_gsm.estimators._memory import Memory
from sklearn_gsm.graph import Graph
from sklearn_gsm.preprocessing import ROLES, Preprocessor
from sklearn_gsm.targets import Target

_N_SHOWN = 5
_LEAST_CELL_WEIGHT = 0.01


@dataclass(repr=False, eq=False)
class Explanation:
    """What ``explain`` returns.

    Contributions are measured against the same graph with average features at every node. They are
    in log-odds of the ``output`` or, for a regressor, in the unit of y. Positive ones raise it.

    Attributes
    ----------
    id : object
        The node's id.
    prediction : object
        What ``predict`` gives for it.
    output : object
        The class, or the column of y, that is explained.
    value : float
        The probability of that class or label, or the predicted number.
    probabilities : Series or None
        The probability of each class or label; None for a regressor.
    features : Series
        The contribution of each column, at the node and around it; the strongest first.
    neighbors : Series
        By id, the contribution of the features of each node that an edge joins to this one, in
        either direction; the strongest first.
    sources : Series
        The same total as ``features``, by whose features they are: the node "itself", its
        "neighbors", or "further" nodes.
    local_share, memory_share : float
        How much of ``value`` came from the node's own neighbourhood, and how much from the
        memory. They sum to 1.
    nearby_share : float
        The part of the memory's kernel that compares who the neighbours are. It reads the labels
        around the node, which neither the contributions nor the ``cells`` show.
    cells : DataFrame
        The rows of ``memory_.to_frame()`` that the node read, with the ``weight`` of each: the
        heaviest, and all from 1% up. It is empty without a memory.
    """

    id: Any
    prediction: Any
    output: Any
    value: float
    probabilities: pd.Series | None
    features: pd.Series
    neighbors: pd.Series
    sources: pd.Series
    memory_share: float
    nearby_share: float
    cells: pd.DataFrame

    @property
    def local_share(self) -> float:
        return 1 - self.memory_share

    def _summary(self) -> tuple[str, dict[str, pd.DataFrame]]:
        claim, likeliest = f"is {self.output}, with probability {self.value:.1%}", pd.DataFrame()
        if self.probabilities is None:
            claim = f"has {self.value:,.6g} as its predicted {self.output or 'value'}"
        else:
            likeliest = self.probabilities.nlargest(_N_SHOWN).to_frame()
            if isinstance(self.prediction, list) or self.prediction != self.output:
                claim = f"has a probability of {self.value:.1%} for {self.output}"
        headline = (
            f"Node {self.id} {claim}: {self.local_share:.0%} from itself and its neighbourhood, "
            f"{self.memory_share:.0%} from the memory."
        )
        if self.memory_share * self.nearby_share >= 0.25:
            headline += " The memory largely reads the labels around it, which are not listed here."
        votes = ["top_class", "top_share"] if len(likeliest) else [f"votes_{self.output}"]
        shown = ["weight", "medoid", "label", "n_nodes", *votes]
        tables = {
            "Classes": likeliest,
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
    found: Attribution,
    graph: Graph,
    ids: np.ndarray,
    preprocessor: Preprocessor,
    memory: Memory | None,
    target: Target,
) -> Explanation:
    """The attribution by the ``ids`` of all nodes, and for the only row of ``graph``."""
    values = target.in_units(found.prediction[None])[0]
    is_classifier = target.estimator_type == "classifier"
    own, around = found.nodes[found.node], found.nodes[found.neighbors]
    sources = {"itself": own, "neighbors": around.sum()}
    sources["further"] = found.nodes.sum() - own - around.sum()
    cells, views = pd.DataFrame({"weight": []}), (memory and memory.views) or {}
    if memory is not None and found.cell_weights is not None:
        cells = memory.to_frame()
        cells.insert(0, "weight", found.cell_weights)
        cells = cells[cells["weight"] >= min(_LEAST_CELL_WEIGHT, found.cell_weights.max())]
    return Explanation(
        id=graph.ids.tolist()[0],
        prediction=target.decode(target.decide(found.prediction[None])).tolist()[0],
        output=target.names.tolist()[found.output],
        value=float(values[found.output]),
        probabilities=_series(values, target.names, "class", "probability")
        if is_classifier
        else None,
        features=_strongest_first(_by_column(found.columns, graph, preprocessor)),
        neighbors=_strongest_first(_series(around, ids[found.neighbors], "neighbor")),
        sources=pd.Series(sources, name="contribution"),
        memory_share=found.memory_share,
        nearby_share=sum(w for name, w in views.items() if name.startswith(("members", "walks"))),
        cells=cells.sort_values("weight", ascending=False, kind="stable"),
    )


def _by_column(contributions: np.ndarray, graph: Graph, preprocessor: Preprocessor) -> pd.Series:
    """The sums over the encoded columns that come from each of the user's."""
    own, links = np.split(contributions, [preprocessor.encoding.width])
    names = column_names(graph)
    totals = np.bincount(preprocessor.encoding.origins(), own, len(names))
    if graph.features is None and graph.adjacency is not None:
        names = [*ROLES, "position"]
        totals = np.append(totals[: len(ROLES)], totals[len(ROLES) :].sum())
    by_link = pd.Series(links).groupby(np.array(preprocessor.link_columns), sort=False).sum()
    values = np.append(totals[: len(names)], by_link)
    return _series(values, [*names, *by_link.index], "column")


def column_names(graph: Graph) -> Any:
    """Names of any type, or else positions."""
    return graph.feature_names or getattr(graph.features, "columns", np.arange(graph.shape[1]))


def _series(values: np.ndarray, labels: Any, kind: str, name: str = "contribution") -> pd.Series:
    return pd.Series(values, pd.Index(list(labels), name=kind, tupleize_cols=False), name=name)


def _strongest_first(series: pd.Series) -> pd.Series:
    return series.sort_values(key=np.abs, ascending=False, kind="stable")
