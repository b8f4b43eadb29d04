"""The fast path, on the labels' receptive field only, against dense whole-graph formulas."""

import copy

import numpy as np
import pytest
import torch
from scipy import sparse
from skorch.callbacks import Callback
from torch.nn import functional
from torch_geometric.nn import GATConv, GCNConv, SAGEConv

from sklearn_gsm import GSMGNNClassifier


class Spy(Callback):
    """Moves the weights to a general position, then records the first step's values."""

    def on_train_begin(self, net, **_):
        with torch.no_grad():
            for name, parameter in net.module_.named_parameters():
                parameter.mul_(0 if "gate" in name else 1).add_(0.2 * torch.randn_like(parameter))
        self.weights = {
            name: parameter.detach().double().requires_grad_()
            for name, parameter in net.module_.named_parameters()
        }
        self.cells = net.module_.memory and net.module_.memory.cells

    def on_batch_end(self, net, batch=None, training=False, y_pred=None, **_):
        if training:
            self.scores = y_pred.detach().double()
            self.gradients = {name: copy.copy(p.grad) for name, p in net.module_.named_parameters()}


def first_step(X, y, adjacency, mask, **parameters):
    spy = Spy()
    exact = {"dropout": 0, "max_epochs": 1, "patience": None, "preprocessing": None}
    GSMGNNClassifier.paper(
        **exact, hidden_size=12, callbacks=[spy], random_state=0, device="cpu", **parameters
    ).fit(X, y, adjacency=adjacency, label_mask=mask)
    return spy


def assert_same_step(spy, scores, y, mask):
    torch.testing.assert_close(spy.scores, scores[mask], atol=1e-4, rtol=1e-4)
    functional.cross_entropy(scores[mask], torch.tensor(y[mask])).backward()
    for name, weight in spy.weights.items():
        if weight.grad is None:
            assert spy.gradients[name] is None, name
        else:
            torch.testing.assert_close(
                spy.gradients[name].double(), weight.grad, atol=2e-5, rtol=1e-3, msg=name
            )


def with_loops(A):
    return A + torch.diag((A.diagonal() == 0).double())


def gcn_matrix(A):
    scale = with_loops(A).sum(1) ** -0.5
    return scale[:, None] * with_loops(A) * scale


def mean_matrix(A):
    return A / A.sum(1, keepdim=True).clamp_min(1e-30)


def dense_layer(backbone, weights, prefix, x, A):
    W, bias = weights[f"{prefix}.weight"], weights[f"{prefix}.bias"]
    if backbone == "gcn":
        return gcn_matrix(A) @ x @ W + bias
    if backbone == "sage":
        for_neighbors, for_self = W.chunk(2, 1)
        return mean_matrix(A) @ x @ for_neighbors + x @ for_self + bias
    as_source, as_target = weights[f"{prefix}.attention"] @ (x @ W).T
    scores = functional.leaky_relu(as_target[:, None] + as_source, 0.2) + with_loops(A).log()
    return scores.softmax(1) @ x @ W + bias


def dense_gsm(backbone, weights, X, A, centers, n_hops, k, paths):
    """Equations 1 to 11, one line or so each."""
    w = {name.removeprefix("memory."): value for name, value in weights.items()}
    cosine = functional.normalize(X) @ functional.normalize(X).T - 9 * torch.eye(len(X))
    similar = torch.zeros_like(A).scatter(1, cosine.topk(k).indices, 1)
    reach = torch.linalg.matrix_power(A + torch.eye(len(A)), n_hops) > 0
    cells = [reach[center].nonzero()[:, 0] for center in centers]

    z = dense_layer(backbone, w, "backbone.first", X, A).relu()
    z_hat = dense_layer(backbone, w, "similar", X, similar)
    q = torch.cat([z, z_hat], 1) @ w["query_weight"] + w["query_bias"]
    layers = [gcn_matrix(A[c][:, c]) @ X[c] @ w["key_weight"] + w["key_bias"] for c in cells]
    M = torch.stack([layer.mean(0) for layer in layers])
    s = (q @ M.T).softmax(1)
    parts = [z] + [s @ M] * ("summary" in paths)
    if "neighbors" in paths:
        values, borrowed = X @ w["member_weight"], []
        for i, r in enumerate(s.argmax(1)):
            pairs = torch.cat([values[i].expand(len(cells[r]), -1), values[cells[r]]], 1)
            gamma = functional.leaky_relu(pairs @ w["attention"].flatten(), 0.2).softmax(0)
            borrowed.append((gamma * (cells[r] != centers[r])) @ values[cells[r]])
        parts.append(torch.stack(borrowed))
    beta = (torch.cat(parts, 1) @ w["gate_weight"].flatten(0, 1) + w["gate_bias"]).softmax(1)
    h = sum(beta[:, [number]] * part for number, part in enumerate(parts))
    return dense_layer(backbone, w, "backbone.later.0", h, A)


@pytest.mark.parametrize(
    ("backbone", "paths", "n_hops", "wide"),
    [
        ("gcn", ("summary", "neighbors"), 1, False),
        ("gcn", ("summary", "neighbors"), 2, True),
        ("gcn", ("summary",), 1, False),
        ("gcn", ("neighbors",), 1, False),
        ("sage", ("summary", "neighbors"), 1, False),
        ("sage", ("summary", "neighbors"), 1, True),
        ("gat", ("summary", "neighbors"), 2, False),
    ],
)
def test_outputs_and_gradients_follow_the_equations(data, adjacency, backbone, paths, n_hops, wide):
    X = data.X
    if wide:
        X = sparse.random_array((150, 200), density=0.1, random_state=0).toarray()
    mask = data.label_mask & (np.arange(150) < 40)
    spy = first_step(
        X, data.y, adjacency, mask,
        backbone=backbone, memory_paths=paths, n_hops=n_hops, n_memories=4, n_neighbors=5,
    )  # fmt: skip
    A = torch.tensor(adjacency.toarray()).double()
    scores = dense_gsm(
        backbone, spy.weights, torch.tensor(X).double(), A, spy.cells.centers, n_hops, 5, paths
    )
    assert_same_step(spy, scores, data.y, mask)


def pyg_layer(backbone, weights, prefix, x, edge_index, edge_weight):
    W, bias = weights[f"{prefix}.weight"], weights[f"{prefix}.bias"]
    inputs = (x, edge_index)
    if backbone == "gcn":
        layer, values = GCNConv(*W.shape), {"lin.weight": W.T, "bias": bias}
        inputs += (edge_weight,)
    elif backbone == "sage":
        for_neighbors, for_self = W.T.chunk(2)
        layer = SAGEConv(len(W), len(bias))
        values = {"lin_l.weight": for_neighbors, "lin_l.bias": bias, "lin_r.weight": for_self}
    else:
        source, target = weights[f"{prefix}.attention"].view(2, 1, 1, -1)
        layer = GATConv(*W.shape)
        values = {"lin.weight": W.T, "bias": bias, "att_src": source, "att_dst": target}
    return torch.func.functional_call(layer, values, inputs)


@pytest.mark.parametrize("n_layers", [2, 3])
@pytest.mark.parametrize("backbone", ["gcn", "sage", "gat"])
def test_backbones_equal_pyg_layers(data, adjacency, backbone, n_layers):
    if backbone != "gcn":
        adjacency = (adjacency != 0).astype(float)  # PyG's layers ignore weights.
    mask = data.label_mask & (np.arange(150) < 20)
    spy = first_step(
        data.X, data.y, adjacency, mask, backbone=backbone, n_memories=0, n_layers=n_layers
    )
    entries = adjacency.tocoo()
    edges = torch.tensor(np.stack([entries.col, entries.row])).long()
    edges = edges, torch.tensor(entries.data).double()
    h = pyg_layer(backbone, spy.weights, "backbone.first", torch.tensor(data.X).double(), *edges)
    for number in range(n_layers - 1):
        h = pyg_layer(backbone, spy.weights, f"backbone.later.{number}", h.relu(), *edges)
    assert_same_step(spy, h, data.y, mask)


def test_a_users_layer_sees_the_graph_as_pyg_would(data, adjacency):
    spy = first_step(data.X, data.y, adjacency, data.label_mask, backbone=GCNConv, n_neighbors=5)
    renamed = {
        name.replace("layer.lin.", "").replace("layer.", ""): value.T if ".lin." in name else value
        for name, value in spy.weights.items()
    }
    X, A = torch.tensor(data.X).double(), torch.tensor(adjacency.toarray()).double()
    scores = dense_gsm("gcn", renamed, X, A, spy.cells.centers, 1, 5, ("summary", "neighbors"))
    assert_same_step(spy, scores, data.y, data.label_mask)
