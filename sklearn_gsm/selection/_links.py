"""Find out which relations, directions and edge columns matter, and propagate along those."""

from functools import partial
from typing import Any

import numpy as np
from torch import Tensor

from sklearn_gsm.graph import Relation, merge_relations
from sklearn_gsm.preprocessing import (
    GraphPreprocessor,
    PreparedGraph,
    Preprocessor,
    label_means,
    label_table,
    label_walks,
    out_of_fold,
)
from sklearn_gsm.selection._probe import Probe, neighbor_means
from sklearn_gsm.targets import Labels


def rate_links(
    preprocessor: Preprocessor,
    graph: PreparedGraph,
    probe: Probe,
    labels: Labels,
    rng: np.random.Generator,
) -> dict[str, dict[Any, float]]:
    """The entries ``relations`` and ``edge_columns`` of ``choices_``, the largest gains first.

    A gain is the share of the probe's squared error that goes when one thing is added to the
    node's own columns. It also sets the relations that the preprocessor and the graph follow.
    """
    if not (isinstance(preprocessor, GraphPreprocessor) and preprocessor.link_columns):
        return {"relations": {}, "edge_columns": {}}
    rater = _Rater(graph, probe, labels, preprocessor.encoding.width, rng)
    direction = "both" if graph.edges.is_directed else "out"
    oriented = [relation.oriented(direction) for relation in graph.relations]
    gains = {each.name: rater.gain(*rater.kernels(each)) for pair in oriented for each in pair}
    by_relation = np.array([max(gains[each.name] for each in pair) for pair in oriented])
    preprocessor.followed = _choose_followed(rater, by_relation)
    graph.follow(preprocessor.followed)

    by_column, reader = {}, preprocessor.edge_reader
    for position, name in enumerate([] if reader is None else reader.columns):
        places = rater.width + np.flatnonzero(np.equal(preprocessor.edge_origins, position))
        by_column[name] = rater.gain(probe.kernel(graph.features[rater.rows][:, places]))
    if reader is not None and reader.split is not None:
        # The column that divides the edges also earns what its parts gain beyond their sum.
        n_parts = sum(not relation.is_key for relation in graph.relations)
        whole = rater.gain(*rater.kernels(merge_relations(graph.relations[:n_parts])))
        name = reader.columns[reader.split.position]
        by_column[name] = max(by_column[name], round(by_relation[:n_parts].max() - whole, 3))
    found: dict[str, dict[Any, float]] = {"relations": gains, "edge_columns": by_column}
    return {
        key: dict(sorted(each.items(), key=lambda pair: -pair[1])) for key, each in found.items()
    }


class _Rater:
    """Adds one kernel at a time to that of the first ``width`` columns, which are a node's own."""

    def __init__(
        self,
        graph: PreparedGraph,
        probe: Probe,
        labels: Labels,
        width: int,
        rng: np.random.Generator,
    ) -> None:
        self.graph, self.probe, self.width, self.rng = graph, probe, width, rng
        self.rows, self.table = probe.labels.rows, label_table(*labels.by_node(), graph.n_nodes)
        self.own = probe.kernel(graph.features[self.rows][:, :width])
        self.error = float(probe.errors(self.own) @ probe.labels.shares)

    def kernels(self, relation: Relation) -> list[Tensor]:
        """Those of the neighbours' mean columns, of the labels around, and of the degree."""
        graph, rows = self.graph, self.rows
        means, needed = neighbor_means(relation.adjacency, rows, graph.features)
        alone = PreparedGraph(graph.features, [relation], graph.device)
        (walks,) = label_walks(alone, "out").values()
        around = out_of_fold(partial(label_means, walks), self.table, rows, self.rng)
        degrees = np.log1p(np.diff(relation.adjacency.indptr))
        degrees = means @ degrees[needed] if relation.is_key else degrees[rows]
        parts = means @ graph.features[needed][:, : self.width], around, degrees[:, None]
        return list(map(self.probe.kernel, parts))

    def gain(self, *kernels: Tensor) -> float:
        """That of the best of the kernels, and at least zero."""
        errors = (self.probe.errors((self.own + each) / 2) for each in kernels)
        least = min(float(each @ self.probe.labels.shares) for each in errors)
        return round(max(self.error - least, 0) / max(self.error, 1e-3), 3)


def _choose_followed(rater: _Rater, gains: np.ndarray) -> list[int] | None:
    """All relations, unless the sum of the useful ones, or the best alone, does clearly better."""
    relations, useful = rater.graph.relations, np.flatnonzero(gains >= gains.max() / 4).tolist()
    subsets = dict.fromkeys(map(tuple, [range(len(gains)), useful, [int(gains.argmax())]]))
    if len(subsets) == 1 or not gains.any():
        return None

    def kernel(places: tuple[int, ...]) -> Tensor:
        merged = merge_relations([relations[place] for place in places])
        columns, labels, _ = rater.kernels(Relation(merged.both_ways, is_key=merged.is_key))
        return (rater.own + columns + labels) / 3

    chosen = rater.probe.choose((places, kernel(places)) for places in subsets)
    return None if len(chosen) == len(relations) else list(chosen)
