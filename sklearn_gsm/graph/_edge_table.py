"""Edges one by one, as they are listed, with their weights, kinds and columns."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.utils import n_bytes, saved, stack_rows, with_tuples


@saved("edge table", "sources targets directed weights kinds columns")
@dataclass
class EdgeTable:
    """One entry for each listed edge. ``sources`` and ``targets`` are row numbers of nodes."""

    sources: np.ndarray
    targets: np.ndarray
    directed: bool
    weights: np.ndarray | None = None
    kinds: pd.Series | None = None
    columns: pd.DataFrame | None = None

    @property
    def is_plain(self) -> bool:
        """Whether an adjacency says all that this table does."""
        return self.kinds is None and self.columns is None

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            sources=self.sources[rows],
            targets=self.targets[rows],
            weights=None if self.weights is None else self.weights[rows],
            kinds=None if self.kinds is None else self.kinds.iloc[rows],
            columns=None if self.columns is None else self.columns.iloc[rows],
        )

    def __sizeof__(self) -> int:
        return 4 * self.sources.nbytes + n_bytes(self.columns)

    def endpoint_counts(self, n_nodes: int) -> np.ndarray:
        """How often each node is a source, and how often a target."""
        return np.array([np.bincount(e, minlength=n_nodes) for e in (self.sources, self.targets)])

    def incidences(self, is_used: np.ndarray, n_nodes: int) -> list[sparse.csr_array]:
        """Nodes by edges: a 1 for each used edge that leaves a node, and for each that enters it.

        Undirected edges give one matrix for both.
        """
        used, shape = np.flatnonzero(is_used), (n_nodes, len(self))
        out, into = (
            sparse.csr_array((np.ones(len(used), np.float32), (ends[used], used)), shape=shape)
            for ends in (self.sources, self.targets)
        )
        return [out, into] if self.directed else [out.maximum(into)]

    def followed_by(self, new: EdgeTable) -> Self:
        """These edges and the new ones, which have the same columns."""
        kinds = columns = weights = None
        if self.weights is not None and new.weights is not None:
            weights = np.append(self.weights, new.weights)
        if self.kinds is not None and new.kinds is not None:
            kinds = pd.DataFrame(stack_rows(self.kinds.to_frame(), new.kinds.to_frame())).iloc[:, 0]
        if self.columns is not None and new.columns is not None:
            columns = pd.DataFrame(stack_rows(self.columns, new.columns))
        sources, targets = np.hstack([[self.sources, self.targets], [new.sources, new.targets]])
        joined = type(self)(sources, targets, self.directed, weights, kinds, columns)
        if len(new) >= len(self) >= 20:
            rows = pd.DataFrame({"source": sources, "target": targets} | joined._codes())
            if rows.duplicated(keep="last")[: len(self)].all():
                warnings.warn(
                    f"The new edges repeat all {len(self):,} present ones, which now count twice. "
                    "Give add_nodes only the new rows, or the whole table to Graph.from_tables.",
                    stacklevel=2,
                )
        return joined

    def without_mirrors(self) -> Self:
        """An undirected edge that is listed both ways, and is otherwise the same, counts once."""
        if self.directed or self.is_plain:
            return self
        ends = np.sort([self.sources, self.targets], axis=0)
        frame = pd.DataFrame({"low": ends[0], "high": ends[1], "is_up": ends[0] == self.sources})
        frame = frame[frame.groupby(["low", "high"]).is_up.transform("nunique") > 1]
        frame = frame.assign(**self[frame.index.to_numpy()]._codes())
        frame["repeat"] = frame.groupby(list(frame)).cumcount()
        mirrors = frame.index[frame.drop(columns="is_up").duplicated()]
        return self[np.delete(np.arange(len(self)), mirrors)] if len(mirrors) else self

    def _codes(self) -> dict[str, np.ndarray]:
        """The weights, the kinds and each column, as numbers that are equal where those are."""
        parts = (pd.DataFrame(p) for p in (self.weights, self.kinds, self.columns) if p is not None)
        columns = (column for part in parts for _, column in part.items())
        return {str(n): pd.factorize(with_tuples(column))[0] for n, column in enumerate(columns)}

    def adjacency(self, ids: pd.Index) -> sparse.csr_array:
        """Without weights, an edge counts once however often it is listed; weights add up."""
        values = np.ones(len(self), dtype=bool) if self.weights is None else self.weights
        listed = sparse.csr_array((values, (self.sources, self.targets)), shape=(len(ids),) * 2)
        if self.directed:
            return listed
        if self.weights is None:
            return listed + listed.T
        if not self.is_plain:  # Its rows are events, and their mirrors are gone.
            return listed + listed.T - sparse.diags_array(listed.diagonal())
        lower, upper = listed.minimum(listed.T), listed.maximum(listed.T)
        if lower.nnz:
            rows, columns = lower.nonzero()
            differs = ~np.isclose(lower[rows, columns], upper[rows, columns], atol=0)
            if differs.any():
                one, other = ids[[rows[differs][0], columns[differs][0]]].tolist()
                raise ValueError(
                    f"The edge between {one!r} and {other!r} is listed both ways with different "
                    "weights. Pass directed=True, or combine the two into one row."
                )
        return upper


def read_weights(column: pd.Series, source: str) -> np.ndarray:
    """``source`` names the column in errors."""
    weights = pd.to_numeric(column, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    bad = ~(np.isfinite(weights) & (weights >= 0))
    if bad.any():
        raise ValueError(
            f"{source} has the weight {column[bad].tolist()[0]!r} in row "
            f"{column.index[bad][0]}. Weights must be finite numbers and not negative. For "
            "numbers of any sign, or with gaps, use edge_features= in place of weight=."
        )
    return weights
