"""Descriptors: node vectors that need no training, made by propagating reduced features."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from sklearn_gsm.graph import Field, receptive_field
from sklearn_gsm.ops import Operand, SparseOperator, propagate, to_tensor
from sklearn_gsm.preprocessing._prepared import PreparedGraph
from sklearn_gsm.preprocessing._projection import Projection, sample_rows
from sklearn_gsm.utils import Features, cached, saved

# A descriptor weighs three blocks: a node's own vector, one step over the edges, and personalised
# PageRank. These are the weights to choose from, the likeliest first.
PROPAGATIONS = {
    "medium": (0.4, 0.6, 0.7),
    "long": (0.0, 0.0, 1.0),
    "short": (0.7, 0.2, 0.7),
    "neighbors": (0.2, 1.0, 0.2),
    "none": (1.0, 0.0, 0.0),
}
FEW_STEPS, MANY_STEPS = 2, 16
_TELEPORT = 0.1


@saved("descriptor", "propagation direction projection")
@dataclass
class Descriptor:
    """The principal components of the three blocks, weighted as in ``PROPAGATIONS``."""

    propagation: str
    direction: str | None
    projection: Projection

    @classmethod
    def fit(
        cls, propagation: str, direction: str, blocks: list[np.ndarray], n_trusted: int
    ) -> Self:
        """Fit to the blocks of all nodes. Components past ``n_trusted`` fade out."""
        uses_edges, sample = propagation != "none", sample_rows(len(blocks[0]))
        used = [block[sample] for block in (blocks if uses_edges else blocks[:1])]
        projection = Projection.mixing(used, PROPAGATIONS[propagation][: len(used)], n_trusted)
        return cls(propagation, direction if uses_edges else None, projection)


@saved("feature propagation", "reduction n_steps descriptors")
@dataclass
class FeaturePropagation:
    """The fitted step from a prepared graph to its descriptors.

    With Z the reduced features and S the diffusion operator, the blocks are Z, S Z, and
    ``n_steps`` of personalised PageRank from Z. The descriptor "own" reads the first block alone,
    "diffused" the mix that suited the labels best, and "long", if there is one, the last block.
    """

    reduction: Projection
    n_steps: int
    descriptors: dict[str, Descriptor]

    @property
    def direction(self) -> str | None:
        """The direction in which edges are followed, or None if they are not."""
        return self.descriptors["diffused"].direction

    def blocks(
        self, graph: PreparedGraph, direction: str | None, rows: np.ndarray
    ) -> list[np.ndarray]:
        """The three blocks of ``rows`` or, without a direction, the first."""
        step = None if direction is None else graph.diffusion_step(direction)
        placement = graph.device, graph.dtype
        return diffuse(graph.features, self.reduction, step, self.n_steps, rows, *placement)

    def transform(
        self, graph: PreparedGraph, rows: np.ndarray, blocks: list[np.ndarray] | None = None
    ) -> dict[str, np.ndarray]:
        """Each descriptor, with a row for every node. Only ``rows``, which rise, are filled in."""
        blocks, descriptors = blocks or self.blocks(graph, self.direction, rows), {}
        for name, descriptor in self.descriptors.items():
            vectors = descriptor.projection.transform(blocks, graph.device, graph.dtype)
            descriptors[name] = vectors
            if len(rows) < graph.n_nodes:  # Untouched zeros take no memory.
                descriptors[name] = np.zeros((graph.n_nodes, vectors.shape[1]), vectors.dtype)
                descriptors[name][rows] = vectors
        return descriptors

    def trace(
        self, graph: PreparedGraph, rows: np.ndarray, features: Callable[[np.ndarray], Operand]
    ) -> dict[str, Tensor]:
        """Each descriptor of ``rows``, differentiable in what ``features(nodes)`` returns."""
        step = None if self.direction is None else graph.diffusion_step(self.direction)
        field = receptive_field([step], rows, self.n_steps, graph.n_nodes)
        placement = graph.device, graph.dtype
        blocks = _blocks(self.reduction.project([features(field.nodes)], *placement), field)
        descriptors = self.descriptors.items()
        return {name: each.projection.project(blocks, *placement) for name, each in descriptors}


@cached
def diffuse(
    features: Features,
    reduction: Projection,
    step: sparse.csr_array | None,
    n_steps: int,
    rows: np.ndarray,
    device: torch.device,
    dtype: torch.dtype,
) -> list[np.ndarray]:
    """The blocks of ``rows``, computed on their receptive field alone."""
    field = receptive_field([step], rows, n_steps, features.shape[0])
    own = to_tensor(reduction.transform([features], device, dtype, field.nodes), device, dtype)
    return [block.cpu().numpy() for block in _blocks(own, field)]


def _blocks(own: Tensor, field: Field) -> list[Tensor]:
    (edges,) = field.terms
    if edges is None:
        return [own]
    # Far hops soon span the same nodes, and then share one operator.
    spans = list(pairwise(field.sizes))
    hops = {span: hop for hop, span in enumerate(spans)}
    operators = {span: SparseOperator(field.block(edges, hop), own) for span, hop in hops.items()}
    far = propagate([operators[span] for span in reversed(spans)], own, _TELEPORT)
    return [own[: field.sizes[0]], operators[spans[0]] @ own[: field.sizes[1]], far]
