"""The fitted memory, in the user's terms."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from sklearn_gsm.estimators._reader import Reader
from sklearn_gsm.graph import Graph
from sklearn_gsm.training._outcome import Outcome
from sklearn_gsm.training._votes import VIEWS, by_cell


@dataclass(repr=False, eq=False)
class Memory:
    """The cells of a fitted classifier: its ``memory_``.

    Attributes
    ----------
    medoids : ndarray of shape (n_cells,)
        The id of the node at the centre of each cell.
    members : list of ndarray
        The ids in each cell's ego-graph, the medoid first.
    edges : list of CSR array
        The adjacency of each ego-graph, in the order of its members.
    n_nodes : ndarray of shape (n_cells,)
        How many of the fitted nodes read this cell more than any other. With votes on over
        50,000 nodes, it is estimated from a sample. Equal rows of a table are one node.
    classes : ndarray
        The classes of the columns of ``votes``.
    votes : ndarray of shape (n_cells, n_classes) or None
        The mean class probabilities of the nodes that write to each cell; None without "votes"
        among the ``memory_paths``.
    vote_share : float
        The weight of the votes in every prediction.
    gate : dict or None
        For the paper's paths, the mean weight of each and of the "local" one.
    """

    medoids: np.ndarray
    members: list[np.ndarray]
    edges: list[sparse.csr_array]
    n_nodes: np.ndarray
    classes: np.ndarray
    votes: np.ndarray | None
    vote_share: float
    gate: dict[str, float] | None

    def to_frame(self) -> pd.DataFrame:
        """One row a cell: its medoid, members and users and, with votes, those for each class."""
        columns = {
            "medoid": self.medoids,
            "n_members": list(map(len, self.members)),
            "n_nodes": self.n_nodes,
        }
        if self.votes is not None:
            columns["top_class"] = self.classes[self.votes.argmax(axis=1)]
            columns["top_share"] = self.votes.max(axis=1)
            columns |= {
                f"votes_{c}": votes for c, votes in zip(self.classes, self.votes.T, strict=True)
            }
        columns["members"] = [members.tolist() for members in self.members]
        return pd.DataFrame(columns).rename_axis("cell")

    def __repr__(self) -> str:
        return (
            f"Memory({len(self.medoids)} cells, vote_share={self.vote_share:.2f}, gate={self.gate})"
        )


def describe_memory(
    outcome: Outcome, graph: Graph, reader: Reader, classes: np.ndarray
) -> Memory | None:
    if outcome.usage is None:
        return None
    cells, votes = outcome.usage.cells, outcome.model.votes
    ids, unit = (
        reader.node_ids(graph),
        1.0 if reader.edge_scaling is None else reader.edge_scaling.divisor,
    )
    spans = [slice(*ends) for ends in pairwise(cells.offsets)]
    return Memory(
        medoids=ids[cells.centers],
        members=[ids[cells.nodes[span]] for span in spans],
        edges=[cells.adjacency[span, span] * unit for span in spans],
        n_nodes=outcome.usage.n_nodes,
        classes=classes,
        votes=None if votes is None else by_cell(votes.tallies.T).T / len(VIEWS),
        vote_share=0.0 if votes is None else votes.share,
        gate=outcome.usage.gate,
    )
