"""The fitted memory, in the user's terms."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.selection import Selection
from sklearn_gsm.utils import saved


@saved(
    "memory",
    "medoids labels members edges n_nodes classes votes vote_share gate views are_probabilities",
)
@dataclass(repr=False, eq=False)
class Memory:
    """The cells of a fitted classifier or regressor: its ``memory_``.

    Attributes
    ----------
    medoids : ndarray of shape (n_cells,)
        The id of the node at the centre of each cell.
    labels : ndarray or None
        The training label of each medoid, if the cells are those of the path "labels".
    members : list of ndarray
        The ids in each cell's ego-graph, the medoid first.
    edges : list of CSR array
        The adjacency of each ego-graph, in the order of its members.
    n_nodes : ndarray of shape (n_cells,)
        How many of the fitted nodes read this cell more than any other. On over 10,000
        nodes, it may be estimated from a sample. Equal rows of a table are one node.
    classes : ndarray
        The class, or the column of y, that each column of ``votes`` stands for.
    votes : ndarray of shape (n_cells, n_outputs) or None
        The mean prediction of the nodes that use each cell; None with the paper's paths, unless
        "votes" is among the ``memory_paths`` too.
    vote_share : float
        The weight of the path "votes" in every prediction.
    gate : dict or None
        The weight of the path "labels" and the mean weight of each of the paper's paths, beside
        the "local" rest. It is None for votes alone.
    views : dict or None
        For the path "labels", the share of each way in which it compares ego-graphs.
    are_probabilities : bool
        False for a regressor, whose votes are in the unit of y.
    """

    medoids: np.ndarray
    labels: np.ndarray | None
    members: list[np.ndarray]
    edges: list[sparse.csr_array]
    n_nodes: np.ndarray
    classes: np.ndarray
    votes: np.ndarray | None
    vote_share: float
    gate: dict[str, float] | None
    views: dict[str, float] | None
    are_probabilities: bool

    def to_frame(self) -> pd.DataFrame:
        """One row a cell: its medoid and label, its members, its users and their predictions."""
        columns = {
            "medoid": self.medoids,
            **({} if self.labels is None else {"label": self.labels.tolist()}),
            "n_members": list(map(len, self.members)),
            "n_nodes": self.n_nodes,
        }
        if self.votes is not None and self.are_probabilities:
            columns["top_class"] = self.classes[self.votes.argmax(axis=1)]
            columns["top_share"] = self.votes.max(axis=1)
        if self.votes is not None:
            columns |= {
                f"votes_{c}": votes for c, votes in zip(self.classes, self.votes.T, strict=True)
            }
        columns["members"] = [members.tolist() for members in self.members]
        return pd.DataFrame(columns).rename_axis("cell")

    def __repr__(self) -> str:
        def rounded(shares: dict[str, float] | None) -> dict[str, float] | None:
            return shares and {name: round(x, 2) for name, x in shares.items() if x >= 0.05}

        return (
            f"Memory({len(self.medoids)} cells, vote_share={self.vote_share:.2f}, "
            f"gate={rounded(self.gate)}, views={rounded(self.views)})"
        )


def describe_memory(selection: Selection, ids: np.ndarray, edge_unit: float) -> Memory | None:
    """The cells by the ``ids`` of the fitted nodes, and in the units of its edges and of y."""
    if (usage := selection.usage) is None:
        return None
    cells, model = usage.cells, selection.model
    spans = [slice(*ends) for ends in pairwise(cells.offsets)]
    return Memory(
        medoids=ids[cells.centers],
        labels=None if usage.codes is None else model.target.decode(usage.codes),
        members=[ids[cells.nodes[span]] for span in spans],
        edges=[cells.adjacency[span, span] * edge_unit for span in spans],
        n_nodes=usage.n_nodes,
        classes=model.target.names,
        votes=None if usage.means is None else model.target.in_units(usage.means),
        vote_share=model.vote_share,
        gate=usage.gate,
        views=usage.view_weights,
        are_probabilities=model.target.estimator_type == "classifier",
    )
