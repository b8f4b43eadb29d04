import io

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity
from torch_geometric.nn import GCNConv

from sklearn_gsm.nn import GraphMemory, SparseOperator, cosine_neighbors
from sklearn_gsm.nn._activations import relu_dropout
from sklearn_gsm.nn._cell_attention import CellAttention

seeds = st.integers(0, 2**16)


@given(seeds, st.integers(1, 20), st.integers(1, 20), st.floats(0, 1))
def test_sparse_operator_equals_the_dense_product(seed, height, width, density):
    matrix = sparse.random_array((height, width), density=density, random_state=seed)
    x = torch.rand(width, 3, dtype=torch.float64, requires_grad=True)
    ours, plain = SparseOperator(matrix, x) @ x, torch.tensor(matrix.toarray()) @ x
    torch.testing.assert_close(ours, plain)
    gradients = [torch.autograd.grad(product.square().sum(), x) for product in (ours, plain)]
    torch.testing.assert_close(*gradients)


@given(seeds, st.integers(1, 300), st.integers(1, 30), st.booleans())
def test_neighbors_are_the_most_similar_other_rows(seed, n_points, k, is_sparse):
    points = np.random.default_rng(seed).integers(-1, 3, (n_points, 4)).astype(float)
    found = cosine_neighbors(sparse.csr_array(points) if is_sparse else points, k)
    similarity = cosine_similarity(points)
    np.fill_diagonal(similarity, -np.inf)
    expected = -np.sort(-similarity, axis=1)[:, : min(k, n_points - 1)]
    np.testing.assert_allclose(np.take_along_axis(similarity, found, 1), expected, atol=1e-6)
    assert all(len(set(row)) == len(row) for row in found)


@given(seeds, st.sampled_from([0.01, 1, 30, 1000]))
def test_running_sums_equal_attention_at_any_scale(seed, scale):
    generator = torch.Generator().manual_seed(seed)
    p, t, values = (
        torch.randn(shape, generator=generator, dtype=torch.float64)
        for shape in [(20,), (3, 6), (4, 3, 6)]
    )
    cell = torch.randint(3, (20,), generator=generator)
    gamma = torch.nn.functional.leaky_relu(scale * (p[:, None] + t[cell]), 0.2).softmax(1)
    found = CellAttention(scale * t, values, torch.ones_like(t)).attend(scale * p, cell)
    torch.testing.assert_close(found, (values[:, cell] * gamma).sum(2))


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_drops_its_rate_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = relu_dropout(torch.ones(1001, 301), rate, training=True)
    assert (dropped == 0).float().mean() == pytest.approx(rate, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.02)


def test_dropout_has_the_right_gradient():
    def repeatable(values):
        torch.manual_seed(1)
        return relu_dropout(values, 0.3, training=True)

    torch.manual_seed(0)
    assert torch.autograd.gradcheck(repeatable, torch.randn(9, 5).double().requires_grad_())


class OwnModel(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last, self.memory = GCNConv(8, 16), GCNConv(16, 3), GraphMemory(8, 16)

    def forward(self, x, edge_index):
        z = self.first(x, edge_index).relu()
        return self.last(self.memory(x, z, z), edge_index)


def test_memory_trains_saves_and_converts_inside_a_pyg_model(data):
    torch.manual_seed(0)
    x, y = torch.tensor(data.X), torch.tensor(data.y)
    edge_index = torch.tensor(np.stack(data.adjacency.nonzero())).long()
    model = OwnModel()
    with pytest.raises(RuntimeError, match="refresh"):
        model(x, edge_index)
    model.memory.refresh(x, edge_index, n_memories=4)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x, edge_index), y).backward()
        optimizer.step()
    assert (model(x, edge_index).argmax(1) == y).float().mean() > 0.9
    assert all(parameter.grad.any() for parameter in model.memory.parameters())

    file, loaded = io.BytesIO(), OwnModel()
    torch.save(model.state_dict(), file)
    file.seek(0)
    loaded.load_state_dict(torch.load(file, weights_only=True))
    torch.testing.assert_close(loaded(x, edge_index), model(x, edge_index))
    torch.testing.assert_close(
        loaded.double()(x.double(), edge_index).float(), model(x, edge_index)
    )
