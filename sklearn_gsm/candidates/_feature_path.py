"""The path along which explanations integrate a candidate's gradients."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from sklearn_gsm.ops import LazyMatrix, Operand
from sklearn_gsm.preprocessing import FeaturePropagation, PreparedGraph
from sklearn_gsm.utils import row_sample


class FeaturePath:
    """The features ``mean + progress * (features - mean)``, on a graph whose edges stay.

    Two vectors of zeros enter that formula: one is added to each node's progress, and one to each
    column's. Their gradients are those of the features times ``features - mean``, summed over a
    row or a column. So no gradient of the size of the features is ever held.
    """

    def __init__(self, graph: PreparedGraph, propagation: FeaturePropagation | None) -> None:
        self.graph, self.propagation, self.progress = graph, propagation, 1.0
        self.mean = graph.to_tensor(row_sample(graph.features).mean(axis=0, dtype=np.float64))
        self.by_node, self.by_column = (
            self.mean.new_zeros(size, requires_grad=True) for size in graph.features.shape
        )
        # By nodes and name: a descriptor at the path's end, and zeros that collect its gradient.
        self._traced: dict[bytes, dict[str, tuple[Tensor, Tensor]]] = {}

    def vectors(self, name: str, nodes: np.ndarray) -> LazyMatrix:
        """The features or a descriptor of the nodes. Ask for a descriptor at the path's end.

        Each use of the result reads the present ``progress``.
        """
        if name == "features":
            rows = self.graph.feature_rows(nodes)
            return LazyMatrix(partial(self._features_times, nodes, rows))
        if (key := nodes.tobytes()) not in self._traced:
            assert self.propagation is not None
            traced = self.propagation.trace(self.graph, nodes, partial(self.vectors, "features"))
            self._traced[key] = {
                each: (end, torch.zeros_like(end, requires_grad=True))
                for each, end in traced.items()
            }
        return LazyMatrix(partial(self._descriptor_times, *self._traced[key][name]))

    def contributions(self) -> tuple[np.ndarray, np.ndarray]:
        """The sum of all gradients so far, by node and by column."""
        # Descriptors are linear in the centred features, so gradients cross their edges only once.
        pairs = [pair for traced in self._traced.values() for pair in traced.values()]
        if used := [(end, zeros.grad) for end, zeros in pairs if zeros.grad is not None]:
            ends, gradients = zip(*used, strict=True)
            torch.autograd.backward(ends, gradients)
        by_node, by_column = (
            (0 * each if each.grad is None else each.grad).detach().cpu().double().numpy()
            for each in (self.by_node, self.by_column)
        )
        return by_node, by_column

    def _features_times(self, nodes: np.ndarray, rows: Operand, weight: Tensor | None) -> Tensor:
        by_node = self.progress + self.by_node[nodes, None]
        by_column = 1 + self.by_column / self.progress
        if weight is None:
            return self.mean + by_node * (rows.to_dense() - self.mean) * by_column
        scaled = by_column[:, None] * weight
        return self.mean @ weight + by_node * (rows @ scaled - self.mean @ scaled)

    def _descriptor_times(self, end: Tensor, zeros: Tensor, weight: Tensor | None) -> Tensor:
        vectors = self.progress * end.detach() + zeros
        return vectors if weight is None else vectors @ weight
