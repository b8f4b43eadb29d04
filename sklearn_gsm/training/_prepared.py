"""A graph ready for networks, with the work that all of them share done once."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph._adjacency import is_directed
from sklearn_gsm.graph._blocks import Features
from sklearn_gsm.graph._cache import cached
from sklearn_gsm.graph._fields import Field, Sampler, Terms, receptive_field, whole_field
from sklearn_gsm.graph._normalize import diffusion_operator, mean_operator
from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.nn._backbones import backbone_terms
from sklearn_gsm.nn._hops import MAX_GATHERED, Hop, InputHop, NetworkInput
from sklearn_gsm.nn._sparse import to_tensor
from sklearn_gsm.training._recipes import MAX_HIDDEN_VALUES, Recipe

_backbone_terms, _diffusion_operator = cached(backbone_terms), cached(diffusion_operator)


class PreparedGraph:
    """Scaled features and edges, for computing with the type and on the device of ``like``.

    For a table, ``n_linked`` rows are joined by undirected edges, and any others only listen.
    """

    def __init__(
        self,
        features: Features,
        adjacency: sparse.csr_array,
        like: Tensor,
        n_linked: int | None = None,
    ) -> None:
        self.adjacency = adjacency
        self.like = like
        self.n_linked = n_linked
        self.n_nodes = adjacency.shape[0]
        self.inputs: dict[str, Features] = {"features": features}
        self._steps: dict[str, sparse.csr_array] = {}
        self._terms: dict[tuple[Any, str], Terms] = {}
        self._neighbors: dict[str, np.ndarray] = {}

    @cached_property
    def is_directed(self) -> bool:
        return self.n_linked is None and is_directed(self.adjacency)

    @cached_property
    def reverse(self) -> sparse.csr_array:
        return self.adjacency.T.tocsr() if self.is_directed else self.adjacency

    @property
    def both_ways(self) -> sparse.csr_array:
        return self.adjacency.maximum(self.reverse) if self.is_directed else self.adjacency

    def step(self, direction: str) -> sparse.csr_array:
        """One step of diffusion. Its kind depends on ``direction`` alone, not on this graph."""
        if direction not in self._steps:
            edges = self.both_ways if direction == "both" else self.adjacency
            edges = self.reverse if direction == "in" else edges
            self._steps = {direction: _diffusion_operator(edges, one_way=direction != "both")}
        return self._steps[direction]

    def terms(self, recipe: Recipe) -> Terms:
        if callable(recipe.backbone):
            return [self.adjacency]
        if recipe.backbone == "ppr":
            return [None]  # Its input has been propagated already.
        key = (recipe.backbone, recipe.direction)
        if key not in self._terms:
            directions: list[Any] = []
            if recipe.direction != "in":
                needs_reverse = recipe.backbone == "directed"
                directions.append((self.adjacency, self.reverse if needs_reverse else None))
            if recipe.direction != "out":
                directions.append((self.reverse, self.adjacency))
            self._terms[key] = _backbone_terms(recipe.backbone, directions)
        return self._terms[key]

    def field(
        self, recipe: Recipe, rows: np.ndarray, depth: int, rng: np.random.Generator | None = None
    ) -> Field:
        """The receptive field of distinct ``rows``: exact or, given ``rng``, sampled."""
        terms, is_opaque = self.terms(recipe), callable(recipe.backbone)
        if rng is None:
            return (whole_field if is_opaque else receptive_field)(terms, rows, depth, self.n_nodes)
        field = receptive_field(terms, rows, depth, self.n_nodes, Sampler(rng, not is_opaque))
        return field.flattened() if is_opaque else field

    def is_heavy(self, recipe: Recipe, rows: np.ndarray) -> bool:
        """Whether the exact field of ``rows`` is too large to train on in every epoch."""
        features, terms = self.inputs[recipe.inputs], self.terms(recipe)
        is_opaque = callable(recipe.backbone)
        width = features.shape[1] * (is_opaque or not sparse.issparse(features))

        def exceeds(sizes: list[int]) -> bool:
            # Attention and a user's layer cannot propagate the features in advance.
            n_read = sizes[-1] if is_opaque or recipe.backbone == "gat" else sizes[-2]
            n_hidden = sum(sizes[:-1]) + is_opaque * self.adjacency.nnz // 4
            return (
                n_hidden * recipe.hidden_size > MAX_HIDDEN_VALUES
                or n_read * width * len(terms) > MAX_GATHERED
            )

        depth = recipe.n_layers
        return exceeds([self.n_nodes] * (depth + 1)) and exceeds(
            self.field(recipe, pd.unique(rows), depth).sizes
        )

    def network_input(
        self,
        recipe: Recipe,
        rows: np.ndarray,
        rng: np.random.Generator | None = None,
        first_only: bool = False,
    ) -> NetworkInput:
        """For the ``field`` of ``rows``; with ``first_only``, as far as z needs it."""
        repeats = None
        if self.n_linked is not None:  # Equal rows of a table are one node, with a label for each.
            places, rows = pd.factorize(rows)
            if len(rows) < len(places):
                repeats = torch.as_tensor(places, device=self.like.device)
        depth = 1 if first_only else recipe.n_layers
        field = self.field(recipe, rows, depth, rng)
        first = InputHop(field, depth - 1, self.inputs[recipe.inputs], self.like)
        later = [Hop(field, distance, self.like) for distance in reversed(range(depth - 1))]
        readers, offsets = field.nodes[: first.n_outputs], self.adjacency.indptr
        degrees = np.log1p(offsets[readers + 1] - offsets[readers])[:, None]
        similar = self._similar(recipe, readers) if recipe.paths and not first_only else None
        return NetworkInput(
            len(rows), first, later, to_tensor(degrees, self.like), similar, repeats
        )

    def search_neighbors(self, recipe: Recipe) -> None:
        """Search for all nodes in one go, as a fit will need them all."""
        if recipe.inputs not in self._neighbors:
            self._neighbors[recipe.inputs] = self._neighbors_of(recipe, None)

    def _neighbors_of(self, recipe: Recipe, rows: np.ndarray | None) -> np.ndarray:
        if recipe.inputs in self._neighbors:
            return self._neighbors[recipe.inputs][rows]
        features, k = self.inputs[recipe.inputs], recipe.n_neighbors
        return cosine_neighbors(features, k, rows, n_searched=self.n_linked, like=self.like)

    def _similar(self, recipe: Recipe, rows: np.ndarray) -> InputHop:
        """The step of equation 2, on a graph of just the rows and their neighbours."""
        neighbors = self._neighbors_of(recipe, rows)
        is_other = np.zeros(self.n_nodes, dtype=bool)
        is_other[neighbors] = True
        is_other[rows] = False
        nodes = np.concatenate([rows, np.flatnonzero(is_other)])
        size, k = len(nodes), neighbors.shape[1]
        places = np.empty(self.n_nodes, dtype=np.int32)
        places[nodes] = np.arange(size)
        # The other nodes only have to have the right degree, so they all point at the first row.
        columns = np.zeros(size * k, dtype=np.int32)
        columns[: neighbors.size] = places[neighbors.ravel()]
        parts = (np.ones(size * k, np.float32), columns, np.arange(size + 1, dtype=np.int32) * k)
        graph = sparse.csr_array(parts, shape=(size, size))
        terms: Terms = [graph]
        if recipe.backbone == "ppr":
            terms = [mean_operator(graph)]
        elif not callable(recipe.backbone):
            n_directions = 2 if recipe.direction == "both" else 1
            terms = backbone_terms(recipe.backbone, [(graph, None)] * n_directions)
        field = Field(nodes, [len(rows), size], terms)
        return InputHop(field, 0, self.inputs[recipe.inputs], self.like)
