"""A graph ready for networks, with the work that all of them share done once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph._adjacency import is_directed
from sklearn_gsm.graph._arrays import Matrix
from sklearn_gsm.graph._fields import Field, receptive_field
from sklearn_gsm.graph._normalize import diffusion_operator, mean_operator
from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.nn._backbones import backbone_terms
from sklearn_gsm.nn._diffusion import personalized_pagerank
from sklearn_gsm.nn._hops import Hop, InputHop, NetworkInput, Terms, whole_field
from sklearn_gsm.nn._sparse import SparseOperator, to_tensor
from sklearn_gsm.preprocessing._projection import Projection
from sklearn_gsm.training._recipes import Recipe


@dataclass
class Descriptor:
    """Node vectors: reduced features, diffused in a ``direction`` or not at all, and mixed."""

    propagation: str
    direction: str | None
    projection: Projection


class PreparedGraph:
    """Scaled features and edges, for computing with the type and on the device of ``like``.

    For a table, ``n_linked`` rows are joined by undirected edges, and any others only listen.
    """

    def __init__(
        self,
        features: Matrix,
        adjacency: sparse.csr_array,
        like: Tensor,
        n_linked: int | None = None,
    ) -> None:
        self.adjacency = adjacency
        self.like = like
        self.n_linked = n_linked
        self.n_nodes = adjacency.shape[0]
        self.inputs: dict[str, Matrix] = {"features": features}
        self._blocks: dict[str | None, list[Tensor]] = {}
        self._steps: dict[str, SparseOperator] = {}
        self._terms: dict[tuple[str, str], Terms] = {}
        self._neighbors: dict[str, np.ndarray] = {}

    @cached_property
    def is_directed(self) -> bool:
        return self.n_linked is None and is_directed(self.adjacency)

    @cached_property
    def reverse(self) -> sparse.csr_array:
        return self.adjacency.T.tocsr() if self.is_directed else self.adjacency

    def step(self, direction: str) -> SparseOperator:
        """One step of diffusion. Its kind depends on ``direction`` alone, not on this graph."""
        if direction not in self._steps:
            edges = self.reverse if direction == "in" else self.adjacency
            if direction == "both" and self.is_directed:
                edges = edges.maximum(self.reverse)
            operator = diffusion_operator(edges, one_way=direction != "both")
            self._steps[direction] = SparseOperator(operator, self.like)
        return self._steps[direction]

    def blocks(self, reduction: Projection, direction: str | None) -> list[Tensor]:
        """The reduced features and, given a direction, the same diffused a short and a long way."""
        if not self._blocks:
            self._blocks[None] = [reduction.transform([self.inputs["features"]], self.like)]
        if direction is not None and direction not in self._blocks:
            (own,) = self._blocks[None]
            step = self.step(direction)
            far = personalized_pagerank(step, own, teleport=0.1, n_steps=16)
            self._blocks[direction] = [own, step @ own, far]
        return self._blocks[direction]

    def describe(self, reduction: Projection, descriptors: dict[str, Descriptor]) -> None:
        """Add the descriptors' vectors to ``inputs``."""
        for key, descriptor in descriptors.items():
            blocks = self.blocks(reduction, descriptor.direction)
            self.inputs[key] = descriptor.projection.transform(blocks, self.like).cpu().numpy()
        self._blocks.clear()

    def terms(self, recipe: Recipe) -> Terms:
        key = (recipe.name, recipe.direction)
        if key not in self._terms:
            directions: list[Any] = []
            if recipe.direction != "in":
                needs_reverse = recipe.backbone == "directed"
                directions.append((self.adjacency, self.reverse if needs_reverse else None))
            if recipe.direction != "out":
                directions.append((self.reverse, self.adjacency))
            self._terms[key] = backbone_terms(recipe.backbone, directions)
        return self._terms[key]

    def network_input(
        self, recipe: Recipe, rows: np.ndarray, first_only: bool = False
    ) -> NetworkInput:
        """The receptive field of distinct ``rows``; with ``first_only``, as far as z needs it."""
        terms, depth = self.terms(recipe), 1 if first_only else recipe.n_layers
        field = self._field(recipe, terms, rows, depth)
        first = InputHop(terms, field, depth - 1, self.inputs[recipe.inputs], self.like)
        later = [Hop(terms, field, distance, self.like) for distance in reversed(range(depth - 1))]
        readers = field.nodes[: first.n_outputs]
        degrees = np.log1p(np.diff(self.adjacency.indptr)[readers, None])
        similar = self._similar(recipe, readers) if recipe.paths and not first_only else None
        return NetworkInput(len(rows), first, later, to_tensor(degrees, self.like), similar)

    def _field(self, recipe: Recipe, terms: Terms, rows: np.ndarray, depth: int) -> Field:
        if callable(recipe.backbone):
            return whole_field(rows, depth, self.n_nodes)
        matrices = [term for term in terms if term is not None]
        return receptive_field(matrices, rows, depth, self.n_nodes)

    def _similar(self, recipe: Recipe, rows: np.ndarray) -> InputHop:
        """The step of equation 2. Neighbours are searched only for the rows that need them."""
        features = self.inputs[recipe.inputs]
        k = min(recipe.n_neighbors, (self.n_linked or self.n_nodes) - 1)
        if recipe.inputs not in self._neighbors:
            self._neighbors[recipe.inputs] = np.full((self.n_nodes, k), -1, dtype=np.int32)
        neighbors = self._neighbors[recipe.inputs]
        unknown = rows[(neighbors[rows] < 0).any(axis=1)]
        if len(unknown):
            neighbors[unknown] = cosine_neighbors(
                features, k, unknown, n_searched=self.n_linked, like=self.like
            )
        offsets = np.arange(self.n_nodes + 1, dtype=np.int32) * k
        # A row that is not needed only has to have the right degree, so any other node will do.
        columns = np.where(neighbors < 0, np.arange(self.n_nodes)[:, None] == 0, neighbors)
        parts = (np.ones(columns.size, dtype=np.float32), columns.ravel(), offsets)
        graph = sparse.csr_array(parts, shape=self.adjacency.shape)
        n_directions = 2 if recipe.direction == "both" else 1
        terms = backbone_terms(recipe.backbone, [(graph, None)] * n_directions)
        if recipe.backbone == "ppr":
            terms = [mean_operator(graph)]
        return InputHop(terms, self._field(recipe, terms, rows, 1), 0, features, self.like)
