"""Node vectors that need no training: reduced features, diffused over the edges, and mixed."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph._blocks import Features
from sklearn_gsm.graph._cache import cached
from sklearn_gsm.graph._fields import Field, receptive_field
from sklearn_gsm.nn._diffusion import personalized_pagerank
from sklearn_gsm.nn._sparse import Operand, SparseOperator, to_tensor
from sklearn_gsm.preprocessing._projection import Projection
from sklearn_gsm.training._prepared import PreparedGraph

TELEPORT = 0.1


@dataclass
class Descriptor:
    """A ``projection`` of the blocks that ``Description.blocks`` gives for a ``direction``."""

    propagation: str
    direction: str | None
    projection: Projection


@dataclass
class Description:
    """The descriptors "own", "diffused" and perhaps "long", and what they share."""

    reduction: Projection
    n_steps: int
    descriptors: dict[str, Descriptor]

    def blocks(
        self, graph: PreparedGraph, direction: str | None, rows: np.ndarray
    ) -> list[np.ndarray]:
        """The reduced features and, given a direction, the same diffused a short and a long way."""
        step = None if direction is None else graph.step(direction)
        features = graph.inputs["features"]
        return diffuse(features, self.reduction, step, self.n_steps, rows, graph.like)

    def add_to(
        self, graph: PreparedGraph, rows: np.ndarray, blocks: list[np.ndarray] | None = None
    ) -> None:
        """Put the vectors of ``rows``, in rising order, into the graph's inputs."""
        blocks = blocks or self.blocks(graph, self.descriptors["diffused"].direction, rows)
        for key, descriptor in self.descriptors.items():
            vectors = descriptor.projection.transform(blocks, graph.like)
            if len(rows) < graph.n_nodes:
                # Untouched zeros take no memory.
                some, vectors = vectors, np.zeros((graph.n_nodes, vectors.shape[1]), vectors.dtype)
                vectors[rows] = some
            graph.inputs[key] = vectors

    def trace(
        self, graph: PreparedGraph, rows: np.ndarray, features: Callable[[np.ndarray], Operand]
    ) -> dict[str, Tensor]:
        """The vectors of ``rows``, differentiable in what ``features(nodes)`` gives."""
        direction = self.descriptors["diffused"].direction
        step = None if direction is None else graph.step(direction)
        field = receptive_field([step], rows, self.n_steps, graph.n_nodes)
        blocks = _spread(self.reduction.project([features(field.nodes)], graph.like), field)
        return {
            key: d.projection.project(blocks, graph.like) for key, d in self.descriptors.items()
        }


@cached
def diffuse(
    features: Features,
    reduction: Projection,
    step: sparse.csr_array | None,
    n_steps: int,
    rows: np.ndarray,
    like: Tensor,
) -> list[np.ndarray]:
    field = receptive_field([step], rows, n_steps, features.shape[0])
    own = to_tensor(reduction.transform([features], like, field.nodes), like)
    return [block.cpu().numpy() for block in _spread(own, field)]


def _spread(own: Tensor, field: Field) -> list[Tensor]:
    (edges,) = field.terms
    if edges is None:
        return [own]
    # Far hops soon span the same nodes, and then share one operator.
    spans = list(pairwise(field.sizes))
    hops = {span: hop for hop, span in enumerate(spans)}
    operators = {span: SparseOperator(field.block(edges, hop), own) for span, hop in hops.items()}
    far = personalized_pagerank([operators[span] for span in reversed(spans)], own, TELEPORT)
    return [own[: field.sizes[0]], operators[spans[0]] @ own[: field.sizes[1]], far]
