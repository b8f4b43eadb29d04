"""A graph ready for candidates, with the work that all of them share done once."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph import Relation, Terms, diffusion_operator, merge_relations
from sklearn_gsm.ops import Operand, cosine_neighbors, rows_operand, to_tensor
from sklearn_gsm.utils import Features, cached

MakeTerms = Callable[[Sequence[Relation]], Terms]
_diffusion_operator = cached(diffusion_operator)


class PreparedGraph:
    """Scaled features and relations, and the device and type to compute with.

    Attributes
    ----------
    features : array, CSR array or LazyRows of shape (n_nodes, n_features)
    relations : list of Relation
        The kinds of edges. ``edges`` is their sum.
    followed : Relation
        The sum of those along which features are propagated and the memory walks.
    n_rows : int
        The nodes that stand for the user's rows, which come first. Keys add others.
    added_ids : callable
        It returns names for those others.
    item_columns : dict of ndarray
        In a fit on sparse features, the positions of each column of categories, lists or text.
    descriptors : dict of ndarray
        The output of ``FeaturePropagation``, by name.
    n_linked : int or None
        For a table without edges of its own, the number of rows that were linked in the fit.
        Later rows gather from those, and nothing gathers from them.
    has_structure_features : bool
        In a fit, whether the features were made from the edges.
    """

    def __init__(
        self,
        features: Features,
        relations: Sequence[Relation],
        device: torch.device,
        dtype: torch.dtype = torch.float32,
        n_linked: int | None = None,
        find_fitted: Callable[[], np.ndarray] | None = None,
    ) -> None:
        self.features, self.relations, self.edges = features, relations, merge_relations(relations)
        self.device, self.dtype, self.n_linked = device, dtype, n_linked
        self.n_nodes = self.n_rows = features.shape[0]
        self.followed, self.added_ids = self.edges, lambda: np.empty(0, dtype=object)
        self.item_columns: dict[str, np.ndarray] = {}
        self.descriptors: Mapping[str, np.ndarray] = {}
        self._find_fitted, self.has_structure_features = find_fitted, False
        self._steps: dict[str, sparse.csr_array] = {}
        self._terms: dict[tuple[MakeTerms, str], Terms] = {}
        self._neighbors: dict[tuple[str, int], np.ndarray] = {}

    @property
    def is_table(self) -> bool:
        """Whether the edges were made from the features."""
        return self.n_linked is not None

    @property
    def is_fitted_graph(self) -> bool:
        """Whether its nodes are known to be the fitted ones, in their order."""
        return self._find_fitted is None

    @cached_property
    def fitted_nodes(self) -> np.ndarray:
        """For each node, its number in the fitted graph, or -1 if it is not recognised."""
        return np.arange(self.n_nodes) if self._find_fitted is None else self._find_fitted()

    def from_fitted(self, values: np.ndarray) -> np.ndarray:
        """A copy of values for the fitted nodes, in this graph's order and zero for other nodes."""
        found = values[self.fitted_nodes]
        found[self.fitted_nodes < 0] = 0
        return found

    def follow(self, places: Sequence[int] | None) -> None:
        """Set ``followed`` to the relations at these places, or to all of them."""
        chosen = [self.relations[place] for place in places or ()]
        self.followed = merge_relations(chosen) if chosen else self.edges

    def node_ids(self, ids: np.ndarray) -> np.ndarray:
        """The ``ids`` of the rows, followed by names for the other nodes."""
        added = self.added_ids()
        return np.concatenate([ids.astype(object), added]) if len(added) else ids

    def feature_rows(self, nodes: np.ndarray) -> Operand:
        """The features of the nodes, in a form that multiplies tensors."""
        return rows_operand(self.features, nodes, self.device, self.dtype)

    def with_descriptors(self, descriptors: Mapping[str, np.ndarray]) -> Self:
        """The same graph with these descriptors."""
        graph = copy.copy(self)
        graph.descriptors = descriptors
        return graph

    def vectors(self, name: str) -> Features:
        """The "features", or the descriptor of this name, with a row for each node."""
        return self.features if name == "features" else self.descriptors[name]

    def to_tensor(self, array: np.ndarray) -> Tensor:
        """The array on this graph's device, and in its type."""
        return to_tensor(array, self.device, self.dtype)

    def diffusion_step(self, direction: str) -> sparse.csr_array:
        """The operator of one step of propagation. Only the last one asked for is kept.

        Its formula depends on ``direction`` alone, so a later graph gets the one that fit used.
        """
        if direction not in self._steps:
            is_one_way = direction != "both"
            edges = self.followed
            matrix = edges.oriented(direction)[0].adjacency if is_one_way else edges.both_ways
            self._steps = {direction: _diffusion_operator(matrix, is_one_way)}
        return self._steps[direction]

    def terms(self, make: MakeTerms, direction: str) -> Terms:
        """What ``make`` returns for the relations in this direction. It is computed once."""
        if (make, direction) not in self._terms:
            oriented = [
                each for relation in self.relations for each in relation.oriented(direction)
            ]
            self._terms[make, direction] = backbone_terms(make, oriented)
        return self._terms[make, direction]

    def nearest_neighbors(self, name: str, k: int, rows: np.ndarray | None = None) -> np.ndarray:
        """The k nodes whose ``vectors(name)`` are most similar to those of each row.

        A search for all rows is kept, and answers later calls.
        """
        if (name, k) in self._neighbors:
            return self._neighbors[name, k][slice(None) if rows is None else rows]
        options: Any = {"n_searched": self.n_linked, "device": self.device, "dtype": self.dtype}
        found = cosine_neighbors(self.vectors(name), k, rows, **options)
        if rows is None:
            self._neighbors[name, k] = found
        return found


@cached
def backbone_terms(make: MakeTerms, relations: Sequence[Relation]) -> Terms:
    """``make(relations)``, shared with the other fits of this process."""
    return make(relations)


class PreparedRows(NamedTuple):
    """The node of each row asked for, and a function that prepares their graph if it is needed.

    The nodes below ``n_fitted`` are fitted ones in unchanged surroundings.
    """

    prepare: Callable[[], PreparedGraph]
    nodes: np.ndarray
    n_fitted: int
