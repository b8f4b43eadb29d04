"""Write labels into the memory: choose its cells, weigh its views, and solve for the labels."""

from collections.abc import Container
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from sklearn.utils import Bunch
from torch import Tensor

from sklearn_gsm.graph import Relation, Sampler
from sklearn_gsm.memory._cell_encoder import CellEncoder
from sklearn_gsm.memory._kernel_ridge import KernelSum, learn_weights
from sklearn_gsm.memory._labelled import COLUMNS, LabelledMemory, oriented, summarize
from sklearn_gsm.memory._views import FeatureView, View, WalkView, member_rows
from sklearn_gsm.preprocessing import EgoSummary, PreparedGraph
from sklearn_gsm.targets import Labels
from sklearn_gsm.utils import check_time, thresholds

_LEAST_WEIGHT = 0.004  # A view with less changes no prediction, and would still cost its time.
# Few labels share few members, so they cannot show that view's worth. It starts with more weight.
_MEMBERS_PRIOR = 15


class MemoryWriter:
    """Does once what all the folds of one fit share.

    ``parameters`` gives ``n_memories``, ``n_neighbors``, ``n_hops`` and ``clusterer``.
    """

    def __init__(
        self, graph: PreparedGraph, labels: Labels, parameters: Bunch, rng: np.random.Generator
    ) -> None:
        self.graph, self.nodes = graph, np.unique(labels.rows)
        self.summary = EgoSummary.fit(graph, parameters.n_hops)
        self.summaries = summarize(self.summary, graph, self.nodes)
        affordable = max(thresholds.MAX_CELL_VALUES // len(self.nodes), 50)
        n_cells = parameters.n_memories or min(thresholds.N_CELLS, affordable)
        self.encoder = CellEncoder.fit(self.summaries, self.nodes, n_cells, parameters, rng)
        self.whiteners = self.encoder.whiteners(graph.device)
        self.sample = self._draw_sample(labels, rng)
        views, everyone = self._views(self.sample), np.arange(len(self.sample))
        self.names = [name for view in views for name in view.names]
        units = (
            torch.eye(len(view.names), dtype=torch.float32, device=graph.device) for view in views
        )
        self.kernels = torch.cat(
            [view.columns(everyone, unit) for view, unit in zip(views, units, strict=True)]
        )
        # Each kernel is scaled to a variance of 1 among the nodes.
        variances = self.kernels.diagonal(dim1=1, dim2=2).mean(1) - self.kernels.mean((1, 2))
        self.scales = torch.where(
            variances > 1e-3 * self.kernels.mean((1, 2)) + 1e-8, 1 / variances, 0
        )
        self.kernels.mul_(self.scales[:, None, None]).nan_to_num_(0, 0, 0)  # In case of overflow.
        self._kernel: tuple[dict[str, float], float, KernelSum] | None = None

    def write(self, labels: Labels) -> tuple[LabelledMemory, bool]:
        """The memory of these labels, which are some of the fit's, and whether it has converged."""
        nodes, matrix = labels.by_node()
        places, prior = np.searchsorted(self.nodes, nodes), labels.shares @ labels.matrix
        totals = np.bincount(np.searchsorted(nodes, labels.rows), labels.shares * len(labels))
        Y, precisions = (
            self.graph.to_tensor(matrix - prior),
            self.graph.to_tensor(totals.clip(1e-6)),
        )
        # Many labels hardly move the weights, so there the first fold's serve all.
        if self._kernel is None or len(self.nodes) <= thresholds.MANY_LABELS:
            self._kernel = self._learn_kernel(places, Y, precisions)
        shares, noise, kernel = self._kernel
        dual, has_converged = kernel.solve(places, Y, noise / precisions)
        memory = LabelledMemory(self.summary, self.encoder, shares, noise, prior, {}, {}, {}, None)
        for view, weights in kernel.parts:
            self._store(memory, view, dual, weights)
        return memory, has_converged

    def _draw_sample(self, labels: Labels, rng: np.random.Generator) -> np.ndarray:
        """The places of the labelled nodes on which the views are weighed.

        Random ones would hardly share a rare key or item, which would then seem of no use. So up
        to half are drawn for sharing one with the others.
        """
        # Heavy labels are favoured, or a rare class with a large weight could be missed.
        totals = np.bincount(np.searchsorted(self.nodes, labels.rows), labels.shares)
        size = min(len(self.nodes), thresholds.MAX_LIKELIHOOD_LABELS)
        drawn = rng.choice(len(self.nodes), size, replace=False, p=totals)
        held = [each.adjacency[self.nodes] for each in self.graph.relations if each.is_key]
        for columns in self.graph.item_columns.values() if size < len(self.nodes) else ():
            if len(columns) > size // 4:
                held.append(sparse.csr_array(self.graph.features[self.nodes][:, columns]))
        if not held:
            return np.sort(drawn)
        seeds, sampler, partners = drawn[: size // 2], Sampler(rng, rescale=False), []
        for matrix in held:
            values = sampler.take(matrix, seeds, 1).indices
            partners.append(sampler.take(matrix.T.tocsr(), values, 2).indices)
        order = [seeds, rng.permutation(np.concatenate(partners)), drawn]
        return np.sort(pd.unique(np.concatenate(order))[:size])

    def _learn_kernel(
        self, places: np.ndarray, Y: Tensor, precisions: Tensor
    ) -> tuple[dict[str, float], float, KernelSum]:
        """The share of each view that is kept, the noise, and the kernel on all labelled nodes."""
        shared = np.intersect1d(places, self.sample, return_indices=True)
        own, sampled = (torch.from_numpy(each) for each in shared[1:])
        expected = np.array(
            [_MEMBERS_PRIOR if name in self._relations else 1 for name in self.names]
        )
        weights, noise = learn_weights(
            self.kernels[:, sampled][:, :, sampled], expected, Y[own], precisions[own]
        )
        weights = weights * (weights >= _LEAST_WEIGHT)
        shares = dict(zip(self.names, (weights * (self.scales > 0)).tolist(), strict=True))
        factors = dict(zip(self.names, weights * self.scales, strict=True))
        # Where no view tells any two nodes apart, one of weight zero still gives the prior.
        kept = [name for name in self.names if shares[name]] or ["own"]
        views = self._views(np.arange(len(self.nodes)), kept)
        parts = [(view, torch.stack([factors[name] for name in view.names])) for view in views]
        return {name: shares[name] for name in kept}, noise, KernelSum(parts, len(self.nodes))

    def _views(self, places: np.ndarray, names: Container[str] | None = None) -> list[View]:
        """The views on the labelled nodes at ``places``: all, or those with one of ``names``."""
        check_time()
        graph, nodes, device = self.graph, self.nodes[places], self.graph.device
        summaries = {name: values[places] for name, values in self.summaries.items()}
        views: list[View] = [
            FeatureView(
                name,
                features @ self.whiteners[name] if name in self.whiteners else features,
                device,
            )
            for name, features in self.encoder.transform(summaries, names)
        ]
        rows = graph.features[nodes if self._columns else nodes[:0]]
        for name, columns in self._columns.items():
            part = rows[:, columns] if graph.item_columns else rows
            part = part if sparse.issparse(part) else graph.to_tensor(part)
            views.append(FeatureView(name, part, device))
        for name, relation in self._relations.items():
            views.append(FeatureView(name, member_rows(relation, nodes)[0], device))
        if self._relations and graph.followed.adjacency.nnz <= thresholds.MAX_WALK_EDGES:
            views.append(WalkView(graph.followed, nodes, self.summary.n_hops, device))
        return [
            view for view in views if names is None or any(name in names for name in view.names)
        ]

    @cached_property
    def _columns(self) -> dict[str, Any]:
        """The positions of the unreduced columns that each of their views reads, by its name."""
        if self.graph.item_columns:
            return {f"column, {name}": each for name, each in self.graph.item_columns.items()}
        return {} if self.summary.reduction is None else {COLUMNS: slice(None)}

    @cached_property
    def _relations(self) -> dict[str, Relation]:
        """Each relation and direction, by the name of its view."""
        return {f"members, {each.name}": each for each in oriented(self.graph, self.summary)}

    def _store(self, memory: LabelledMemory, view: View, dual: Tensor, weights: Tensor) -> None:
        """Put a view's part of the solution into the memory."""
        name, sums = view.names[0], view.transposed(dual, weights)
        if isinstance(view, WalkView):
            memory.walk_sums = sums.cpu().numpy()
        elif name in self._relations:
            number, lengths = (
                list(self._relations).index(name),
                member_rows(self._relations[name], self.nodes)[1],
            )
            memory.member_sums[number] = sums.cpu().numpy()
            memory.member_duals[number] = np.zeros(sums.shape, dtype=np.float32)
            memory.member_duals[number][self.nodes] = (weights * dual).cpu().numpy() / lengths[
                :, None
            ]
        elif name in self._columns:
            zeros = np.zeros((self.graph.features.shape[1], sums.shape[1]), dtype=np.float32)
            memory.slopes.setdefault(COLUMNS, zeros)[self._columns[name]] = sums.cpu().numpy()
        else:
            memory.slopes[name] = (
                (self.whiteners[name] @ sums if name in self.whiteners else sums).cpu().numpy()
            )
