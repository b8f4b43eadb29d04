"""The global memory of the paper: equations 3 to 10."""

from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn

from sklearn_gsm.graph import Graph, gcn_operator, mean_operator
from sklearn_gsm.memory import Cells, choose_medoids, cut_cells, sample_for_medoids
from sklearn_gsm.nn._cell_attention import CellAttention
from sklearn_gsm.nn._layers import glorot
from sklearn_gsm.ops import Operand, times, to_operand, to_tensor
from sklearn_gsm.utils import as_native

PAPER_PATHS = ("summary", "neighbors")
# From a neutral start the gate can abandon the local path before that has learnt anything.
_LOCAL_HEAD_START = 6.0


class GraphMemory(nn.Module):
    """Mix each node's hidden vector with what it reads from a few stored ego-graphs.

    The cells hold their own features and edges, and are part of ``state_dict()``.

    Parameters
    ----------
    in_channels : int
        The width of the features x.
    hidden_channels : int
        The width of the hidden vectors z, and of the output.
    paths : collection of "summary" and "neighbors", default=both
        What is read: the cells' keys weighted by similarity (equation 6), and the nodes of the
        most similar cell weighted by attention (equation 8).

    Attributes
    ----------
    cells : Cells or None
        The stored ego-graphs.
    gate : Tensor of shape (n_nodes, 1 + len(paths))
        The weights of the last call: the local path, then summary, then neighbours.
    similarity : Tensor of shape (n_nodes, n_cells)
        The last call's scores of the cells, before the softmax of equation 5.

    Examples
    --------
    >>> x, edge_index = torch.rand(50, 8), torch.randint(50, (2, 200))
    >>> memory = GraphMemory(8, 16)
    >>> memory.refresh(x, edge_index, n_memories=5)
    >>> memory(x, z=torch.rand(50, 16), z_similar=torch.rand(50, 16)).shape
    torch.Size([50, 16])
    """

    def __init__(
        self, in_channels: int, hidden_channels: int, paths: Collection[str] = PAPER_PATHS
    ) -> None:
        super().__init__()
        if not paths or not set(paths) <= set(PAPER_PATHS):
            raise ValueError(f"paths must hold one or both of {PAPER_PATHS}; got {paths!r}.")
        self.paths = [path for path in PAPER_PATHS if path in paths]
        n_gates = 1 + len(self.paths)
        self.query_weight = glorot(2 * hidden_channels, hidden_channels)
        self.query_bias = nn.Parameter(torch.zeros(hidden_channels))
        self.key_weight = glorot(in_channels, hidden_channels)
        self.key_bias = nn.Parameter(torch.zeros(hidden_channels))
        if "neighbors" in self.paths:
            self.member_weight = glorot(in_channels, hidden_channels)
            self.attention = glorot(2, hidden_channels)
        self.gate_weight = nn.Parameter(torch.zeros(n_gates, hidden_channels, n_gates))
        self.gate_bias = nn.Parameter(_LOCAL_HEAD_START * torch.eye(n_gates)[0].clone())
        self.write(None)

    def write(self, cells: Cells | None) -> None:
        """Replace the stored ego-graphs."""
        self.cells = cells
        self._tensors: _CellTensors | None = None

    def refresh(
        self,
        x: Tensor,
        edge_index: Tensor,
        z: Tensor | None = None,
        *,
        edge_weight: Tensor | None = None,
        n_memories: int = 10,
        n_hops: int = 1,
    ) -> None:
        """Store the ego-graphs of the medoids of ``z``, or of ``x`` before there is a z.

        Samples are drawn from torch's generator.
        """
        from torch_geometric.data import Data

        data = Data(x=x, edge_index=edge_index, edge_weight=edge_weight, num_nodes=len(x))
        graph: Any = Graph.from_pyg(data)
        rng = np.random.default_rng(int(torch.randint(2**31, ())))
        sample = sample_for_medoids(len(x), n_memories, rng)
        points = graph.features if z is None else as_native(z)
        centers = sample[choose_medoids(points[sample], n_memories, rng)]
        self.write(cut_cells(graph.features, graph.adjacency, centers, n_hops, rng))

    def forward(
        self, x: Operand, z: Tensor, z_similar: Operand, then: Tensor | None = None
    ) -> Tensor:
        """Return h, of the shape of ``z``.

        Parameters
        ----------
        x : shape (n_nodes, in_channels)
            The features.
        z, z_similar : shape (n_nodes, hidden_channels)
            A layer's output on the graph, and another's on the cosine neighbour graph.
        then : shape (hidden_channels, n_outputs) or None
            Return ``h @ then`` instead, which is faster than computing h if it is narrow.
        """
        products = _WeightProducts(self, self._cell_tensors(), then)
        # Nodes run along the last axis from here on, where torch's kernels are fast.
        with torch.set_grad_enabled(torch.is_grad_enabled() and "summary" in self.paths):
            similarity = torch.addmm(products.offsets, products.by_z, z.T)
            similarity = similarity + (z_similar @ products.by_similar).T
        reads = [products.local @ z.T]
        if products.summary is not None:
            reads.append(products.summary @ similarity.softmax(0))
        if products.attention is not None:
            cell = similarity.detach().max(0).indices
            reads.append(products.attention.attend((x @ products.for_nodes).squeeze(1), cell))

        n_gates = len(reads)
        gate_terms, outputs = torch.stack(reads).split([n_gates, len(reads[0]) - n_gates], 1)
        gate = (gate_terms.sum(0) + self.gate_bias[:, None]).softmax(0)
        self.gate, self.similarity = gate.detach().T, similarity.detach().T
        return (gate[:, None] * outputs).sum(0).T

    def _cell_tensors(self) -> _CellTensors:
        """The cells as tensors, made again when the module has moved or changed its type."""
        if self.cells is None:
            raise RuntimeError("The memory is empty. Call memory.refresh(x, edge_index) first.")
        placement, held = (self.key_bias.device, self.key_bias.dtype), self._tensors
        if held is None or (held.is_neighbor.device, held.is_neighbor.dtype) != placement:
            held = self._tensors = _CellTensors(self.cells, *placement)
        return held

    def get_extra_state(self) -> dict[str, Any] | None:
        """The cells as tensors, which ``torch.load`` accepts with ``weights_only=True``."""
        if self.cells is None:
            return None
        return {name: _to_tensors(value) for name, value in vars(self.cells).items()}

    def set_extra_state(self, state: dict[str, Any] | None) -> None:
        """Restore the cells."""
        self.write(None if state is None else Cells(**{k: _to_array(v) for k, v in state.items()}))


class _WeightProducts:
    """The products of weights and cells that do not depend on the nodes.

    A path's vectors are needed only times the gate's weights and times ``then``. Multiplying those
    in first leaves each node with products of a few columns, in place of ``hidden_channels``.
    """

    def __init__(self, memory: GraphMemory, cells: _CellTensors, then: Tensor | None) -> None:
        n_gates, width, _ = memory.gate_weight.shape
        if then is None:
            then = torch.eye(
                width, device=memory.gate_weight.device, dtype=memory.gate_weight.dtype
            )
        readers = torch.cat([memory.gate_weight.mT, then.T.expand(n_gates, -1, -1)], 1).unbind()
        self.local, self.summary, self.attention = readers[0], None, None
        with torch.set_grad_enabled(torch.is_grad_enabled() and "summary" in memory.paths):
            keys = cells.pooled_features @ memory.key_weight + memory.key_bias
            self.by_z, by_similar = (keys @ memory.query_weight.T).chunk(2, 1)
            self.by_similar, self.offsets = by_similar.T, keys @ memory.query_bias[:, None]
        if "summary" in memory.paths:
            self.summary = readers[1] @ keys.T
        if "neighbors" in memory.paths:
            narrow = times(memory.member_weight, torch.cat([memory.attention, readers[-1]]).T)
            self.for_nodes, for_members = narrow.split([1, narrow.shape[1] - 1], 1)
            members = times(cells.features, for_members).index_select(0, cells.slots.flatten())
            terms, values = members.T.reshape(-1, *cells.slots.shape).split([1, len(self.local)])
            self.attention = CellAttention(
                terms.squeeze(0), values * cells.is_neighbor, cells.occupied
            )


class _CellTensors:
    """The cells in the form that the forward pass reads: one padded row of slots a cell."""

    def __init__(self, cells: Cells, device: torch.device, dtype: torch.dtype) -> None:
        sizes, n_members = np.diff(cells.offsets), len(cells.nodes)
        membership = sparse.csr_array((np.ones(n_members), np.arange(n_members), cells.offsets))
        # A GCN layer and the mean over a cell are both linear, so they are applied in advance.
        pooling = mean_operator(membership) @ gcn_operator(cells.adjacency.astype(np.float64))
        self.pooled_features = to_operand(pooling @ cells.features, device, dtype)
        self.features = to_operand(cells.features, device, dtype)
        place = np.arange(sizes.max())
        occupied = place < sizes[:, None]
        self.slots = torch.as_tensor(cells.offsets[:-1, None] + place * occupied).to(device)
        self.occupied = to_tensor(occupied, device, dtype)
        self.is_neighbor = to_tensor(
            occupied & (place > 0), device, dtype
        )  # The centre adds no value.


def _to_tensors(array: Any) -> Any:
    """A dense array as a tensor, and a CSR array as a list of its parts."""
    if not sparse.issparse(array):
        return torch.from_numpy(array)
    return [*map(torch.from_numpy, (array.data, array.indices, array.indptr)), array.shape[1]]


def _to_array(stored: Any) -> Any:
    """Undo ``_to_tensors``."""
    if not isinstance(stored, list):
        return as_native(stored)
    data, indices, indptr, width = map(as_native, stored)
    return sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1, width))
