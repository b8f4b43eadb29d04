"""Which encoded columns together stand for one column of categories, lists or text."""

import numpy as np

from sklearn_gsm.graph import Graph
from sklearn_gsm.preprocessing._edge_reader import Summary
from sklearn_gsm.preprocessing._encoding import Encoding
from sklearn_gsm.preprocessing._scaling import Scaling
from sklearn_gsm.utils import (
    thresholds,
)


def item_groups(
    graph: Graph, encoding: Encoding, summaries: list[Summary]
) -> tuple[np.ndarray, dict[int, str]]:
    """As ``Encoding.groups``, followed by the groups of the summaries; and each group's name."""
    columns = getattr(graph.features, "columns", range(graph.shape[1]))
    groups, names = [encoding.groups()], {p + 1: str(columns[p]) for p in encoding.vocabularies}
    for number, summary in enumerate(summaries, len(encoding.flaws) + 1):
        groups.append(np.full(summary.values.shape[1], number * summary.has_items))
        if summary.has_items and graph.edge_features is not None:
            names[number] = f"{graph.edge_features.columns[summary.origin]} (edges)"
    return np.concatenate(groups), names


def name_item_columns(scaling: Scaling, names: dict[int, str]) -> dict[str, np.ndarray]:
    """The widest columns by their names, and the rest pooled."""
    widest = sorted(scaling.item_columns().items(), key=lambda pair: -len(pair[1]))
    named: dict[str, list[np.ndarray]] = {}
    for rank, (group, columns) in enumerate(widest):
        is_named = rank < thresholds.MAX_ITEM_COLUMNS and group in names
        named.setdefault(names[group] if is_named else "all others", []).append(columns)
    return {name: np.concatenate(parts) for name, parts in named.items()}
