"""The memory's ego-graphs side by side."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, reverse_cuthill_mckee

from sklearn_gsm.estimators import Memory
from sklearn_gsm.inspection._plotting import FOR, NEUTRAL, as_text, make_axes, unwrap

_STEP = (3.0, 3.3)  # between the centres of two cells of radius 1


class MemoryDisplay:
    """The most used cells: each medoid, coloured by its class, amid its ego-graph.

    Parameters
    ----------
    memory : Memory
        An estimator's ``memory_``.

    Attributes
    ----------
    ax_ : Axes
    figure_ : Figure
    """

    def __init__(self, memory: Memory) -> None:
        self.memory = memory

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None, max_cells: int = 12) -> Self:
        """Plot the memory of a fitted estimator, pipeline or search."""
        memory = unwrap(estimator)[0].memory_
        if memory is None:
            raise ValueError("This estimator has no memory. Fit it with n_memories above 0.")
        return cls(memory).plot(ax, max_cells=max_cells)

    def plot(self, ax: Any = None, *, max_cells: int = 12) -> Self:
        """Draw the ``max_cells`` cells that most nodes use."""
        shown = self.memory.to_frame().nlargest(max_cells, "n_nodes")
        n_rows = max(1, round(np.sqrt(len(shown) / 3)))
        n_columns = -(-len(shown) // n_rows)
        (self.ax_,) = make_axes(ax, 1, (1.8 * n_columns, 2 * n_rows))
        self.figure_ = self.ax_.figure
        # A labelled cell goes by its medoid's class, and any other by its users' likeliest one.
        has_classes = self.memory.are_probabilities and _has_single_labels(self.memory)
        classes = shown.get("label" if has_classes else "top_class")
        tops = [] if classes is None else classes.unique().tolist()
        for place, (cell, row) in enumerate(shown.to_dict("index").items()):
            lines = [f"around {as_text(row['medoid'], 15)}", f"used by {row['n_nodes']:,} nodes"]
            lines.append(self._caption(cell, row))
            rank = tops.index(classes[cell]) if tops else None
            color = FOR if rank is None else f"C{rank}" if rank < 10 else NEUTRAL
            center = np.array([place % n_columns, -(place // n_columns)]) * _STEP
            self._draw(self.memory.edges[cell], center, color, "\n".join(lines))
        self.ax_.set_xlim(-1.5, n_columns * _STEP[0] - 1.5)
        self.ax_.set_ylim(1.15 - n_rows * _STEP[1], 1.15)
        self.ax_.set_aspect("equal")
        self.ax_.set_axis_off()
        return self

    def _caption(self, cell: int, row: dict[str, Any]) -> str:
        """The medoid's label if it is one value, and otherwise what the cell's users predict."""
        memory = self.memory
        if _has_single_labels(memory):
            label = row["label"] if memory.are_probabilities else f"{row['label']:.4g}"
            return f"labelled {as_text(label, 15)}"
        if memory.votes is None:
            return ""
        if memory.are_probabilities:
            return f"{row['top_share']:.0%} {as_text(row['top_class'], 17)}"
        return f"mean {memory.votes[cell, 0]:.4g}"

    def _draw(self, edges: sparse.csr_array, center: np.ndarray, color: str, text: str) -> None:
        edges = sparse.csr_array(edges + edges.T)
        points = center + _rings(edges)
        ends = np.column_stack(sparse.triu(edges, 1).nonzero())
        # One line with gaps draws far faster than a line for each edge.
        path = np.pad(points[ends], [(0, 0), (0, 1), (0, 0)], constant_values=np.nan)
        width = np.clip(30 / max(len(ends), 1), 0.1, 0.8)
        self.ax_.plot(*path.reshape(-1, 2).T, color=NEUTRAL, linewidth=width, zorder=1)
        self.ax_.scatter(*points[1:].T, s=np.clip(500 / len(points), 4, 22), color="#555555")
        self.ax_.scatter(*points[0], s=80, color=color, edgecolor="black")
        self.ax_.text(center[0], center[1] - 1.15, text, ha="center", va="top", fontsize=8)


def _rings(edges: sparse.csr_array) -> np.ndarray:
    """The medoid in the middle and a ring for each hop, with linked nodes near each other."""
    ranks = np.argsort(reverse_cuthill_mckee(edges, symmetric_mode=True))
    parents = breadth_first_order(edges, 0)[1]
    inner, outer = np.flatnonzero(parents == 0), np.flatnonzero(parents > 0)
    points = np.zeros((edges.shape[0], 2))
    for ring, keys, radius in [
        (inner, ranks[inner], 0.5 if len(outer) else 1),
        (outer, ranks[parents[outer]], 1),
    ]:
        angles = np.linspace(0, 2 * np.pi, len(ring), endpoint=False)
        points[ring[np.argsort(keys)]] = radius * np.column_stack([np.sin(angles), np.cos(angles)])
    return points


def _has_single_labels(memory: Memory) -> bool:
    return memory.labels is not None and memory.labels.ndim == 1
