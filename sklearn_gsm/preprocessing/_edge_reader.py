"""From an edge table with kinds or columns to relations, and to further columns for each node."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.graph import EdgeTable, Relation, check_adjacency, mean_operator
from sklearn_gsm.preprocessing._edge_kinds import EdgeKinds, EdgeSplit
from sklearn_gsm.preprocessing._edges import divided
from sklearn_gsm.preprocessing._encoding import Encoding, fit_encoding
from sklearn_gsm.preprocessing._profile import ColumnProfile
from sklearn_gsm.utils import Matrix, saved, thresholds

COUNTS = -1  # The origin of the columns that count edges.


class Summary(NamedTuple):
    """Columns with a row for each node, and the position of the edge column that they sum up."""

    values: Matrix
    origin: int
    has_items: bool = False


@saved("edge reader", "kinds columns encoding profile split directed")
@dataclass
class EdgeReader:
    """The fitted reading of an ``EdgeTable``. Without edge columns, it has only ``kinds``."""

    kinds: EdgeKinds | None
    columns: list[Hashable]
    encoding: Encoding | None
    profile: ColumnProfile | None
    split: EdgeSplit | None
    directed: bool

    @classmethod
    def fit(cls, edges: EdgeTable, automatic: bool, labels: np.ndarray | None) -> Self:
        """``labels`` are as ``EdgeSplit.find`` takes them."""
        if not len(edges):
            raise ValueError("The edge table is empty, so its columns and kinds tell nothing.")
        listed, edges = edges.columns, edges.without_mirrors()
        kinds = None if edges.kinds is None else EdgeKinds.fit(edges.kinds)
        reader = cls(kinds, [], None, None, None, edges.directed)
        if edges.columns is not None:
            reader.columns, reader.profile = list(edges.columns), ColumnProfile.fit(listed)
            reader.encoding = fit_encoding(edges.columns, automatic)[0]
            if labels is not None and 2 * len(reader._kind_names) <= thresholds.MAX_EDGE_KINDS:
                reader.split = EdgeSplit.find(edges, reader.encoding, reader._kinds(edges), labels)
        return reader

    def check(self, edges: EdgeTable | None) -> None:
        """Refuse edges that were built in another way."""
        given = [] if edges is None or edges.columns is None else list(edges.columns)
        if set(given) != set(self.columns):
            raise ValueError(
                f"The model was fitted with the edge columns {self.columns}, but this graph has "
                f"{given or 'none'}. Build it with the same edge_features=."
            )
        if (edges is None or edges.kinds is None) != (self.kinds is None):
            cause = (
                "without kinds of edges, but this graph has some"
                if self.kinds is None
                else f"with the relations {self.kinds.names}, but this graph's edges have no kinds"
            )
            raise ValueError(f"The model was fitted {cause}. Build it with the same edge_type=.")
        if edges is not None and edges.directed != self.directed:
            raise ValueError(
                f"The model was fitted with directed={self.directed}, but this graph was not "
                "built so. Build it as the fitted one was built."
            )
        if edges is not None and edges.columns is not None and self.profile is not None:
            columns, everyone = edges.columns[self.columns], np.arange(len(edges))
            self.profile.check(columns, everyone)
            self.profile.check(columns, everyone[self.profile.n_rows :])

    def transform(
        self, edges: EdgeTable, ids: pd.Index, unit: float
    ) -> tuple[list[Relation], list[Summary]]:
        """The relations, with their weights in ``unit``, and the summaries of each node's edges."""
        edges = edges.without_mirrors()
        kinds, names = self._kinds(edges), self._kind_names
        numbers, items = np.empty((len(edges), 0)), []
        if self.encoding is not None and edges.columns is not None:
            table = edges.columns[self.columns]
            numbers, items = np.asarray(self.encoding.numbers(table)), self.encoding.items(table)
        parts = {name: kinds == place for place, name in enumerate(names)}
        is_by_kind = len(names) * len(self.columns) <= thresholds.MAX_EDGE_SUMMARIES
        summed = list(parts.values()) if is_by_kind else [kinds >= 0]
        if self.split is not None and self.encoding is not None:
            is_first = self.split.is_first(self.encoding, numbers, items)
            parts = {
                side if self.kinds is None else f"{name}, {side}": part & is_in
                for name, part in parts.items()
                for side, is_in in zip(self.split.names, (is_first, ~is_first), strict=True)
            }
        summaries = [
            Summary(np.log1p(np.diff(incidence.indptr))[:, None], COUNTS)
            for part in parts.values()
            for incidence in edges.incidences(part, len(ids))
        ]
        for part in summed:
            for incidence in edges.incidences(part, len(ids)):
                summaries += self._summarize(incidence, numbers, items)
        adjacencies = (check_adjacency(edges[part].adjacency(ids)) for part in parts.values())
        pairs = zip(adjacencies, parts, strict=True)
        return [Relation(divided(each, unit), name) for each, name in pairs], summaries

    def _summarize(
        self, incidence: sparse.csr_array, numbers: np.ndarray, items: list[sparse.csr_array]
    ) -> Iterator[Summary]:
        """A node without any value gets the fitted mean; its count of edges tells it apart."""
        if (encoding := self.encoding) is None:
            return
        n_nodes, mean = incidence.shape[0], mean_operator(incidence)
        owners = np.arange(n_nodes).repeat(np.diff(incidence.indptr))
        by_node = pd.DataFrame(numbers[incidence.indices]).groupby(owners)
        is_detailed = len(self.columns) <= thresholds.MAX_EDGE_SUMMARIES
        for place, position in enumerate(encoding.numeric.tolist()):
            fill = 0.0 if encoding.fill is None else encoding.fill[place]
            fills = {"mean": fill} | ({"min": fill, "max": fill, "std": 0.0} if is_detailed else {})
            if is_detailed and position not in encoding.date_formats:
                fills["sum"] = 0.0
            statistics = by_node[place].agg(list(fills)).reindex(range(n_nodes)).fillna(fills)
            yield Summary(statistics.to_numpy(np.float64), position)
            if place in encoding.flagged:
                yield Summary(mean @ np.isnan(numbers[:, [place]]), position)
        for position, matrix in zip(encoding.vocabularies, items, strict=True):
            yield Summary(mean @ matrix, position, has_items=True)

    @property
    def _kind_names(self) -> list[str]:
        return ["edges"] if self.kinds is None else self.kinds.names

    def _kinds(self, edges: EdgeTable) -> np.ndarray:
        if self.kinds is None or edges.kinds is None:
            return np.zeros(len(edges), dtype=int)
        return self.kinds.transform(edges.kinds)
