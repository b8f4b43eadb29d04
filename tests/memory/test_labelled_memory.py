"""The path "labels": against its dense formula, and through the estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from sklearn.utils import Bunch

from sklearn_gsm import Graph, GSMGNNClassifier, GSMGNNRegressor, inspection
from sklearn_gsm.datasets import make_node_classification
from sklearn_gsm.graph import Relation
from sklearn_gsm.memory import MemoryWriter, summarize
from sklearn_gsm.memory._kernel_ridge import learn_weights
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.targets import Classes, Labels
from sklearn_gsm.utils import thresholds

EVERYONE = np.arange(150)


def write(X, A, y, rows, n_memories=12, n_hops=1):
    graph = PreparedGraph(X, [Relation(A.astype(np.float32))], torch.device("cpu"))
    graph = graph.with_descriptors({"diffused": np.tanh(A @ X[:, :3]).astype(np.float32)})
    weights = np.random.default_rng(0).uniform(0.5, 2, len(rows))
    labels = Labels(rows, y[rows], weights, Classes(np.arange(3)))
    parameters = Bunch(n_memories=n_memories, n_neighbors=4, n_hops=n_hops, clusterer=None)
    return MemoryWriter(graph, labels, parameters, np.random.default_rng(0)), labels


def read(memory, graph):
    summaries, columns = summarize(memory.summary, graph, EVERYONE), graph.feature_rows(EVERYONE)
    return memory.read_features(summaries, columns, graph).numpy() + memory.read_structure(
        graph, EVERYONE
    )


def with_loops(A):
    return A + np.diag(np.diag(A) == 0)


def dense_kernels(graph, memory, nodes, n_hops):
    """Each view between all nodes, as docs/default-model.md defines it."""
    A, X, centers = (
        graph.edges.adjacency.toarray().astype(float),
        graph.features,
        memory.encoder.centers,
    )
    sides = {"edges": A} if np.allclose(A, A.T) else {"edges": A, "edges, reversed": A.T}
    means = [normalize(side, "l1") for side in sides.values()]
    own, kernels = X, {"columns": X @ X.T}
    if (reduction := memory.summary.reduction) is not None:
        own = X @ reduction.matrices[0] - reduction.offset
        own = 2 * own / np.sqrt(1 + np.square(own).sum(axis=1, keepdims=True))
    logs = [np.log1p((side > 0).sum(axis=1)) for side in sides.values()]
    summaries = {
        "own": own,
        "neighbors": np.hstack([P @ (own if n_hops == 1 else (own + P @ own) / 2) for P in means]),
        "degrees": np.column_stack(
            [x for P, d in zip(means, logs, strict=True) for x in (d, P @ d)]
        ),
        "surroundings": graph.descriptors["diffused"],
    }
    squares = {}
    for name, values in summaries.items():
        values = (values - values[nodes].mean(axis=0)) / np.sqrt(
            2 * values[nodes].var(axis=0).sum()
        )
        kernels[name], squares[f"cells, {name}"] = (
            values @ values.T,
            cdist(values, values[centers], "sqeuclidean"),
        )
    total = sum(squares.values())
    for name, square in (squares | {"cells": total / 4}).items():
        similar = np.exp(0.1 - np.sqrt(square + 0.01))
        kernels[name] = (
            similar @ np.linalg.inv(similar[centers] + 3e-3 * np.eye(len(centers))) @ similar.T
        )
    nearest = (np.sort(total)[:, [4]] - total).clip(0)
    nearest /= np.sqrt(np.square(nearest).sum(axis=1, keepdims=True) + 1e-4)
    kernels["nearest cells"] = nearest @ nearest.T
    for name, side in sides.items():
        members = normalize(with_loops(side) * (1 + (side > 0).sum(axis=0)) ** -0.25)
        kernels[f"members, {name}"] = members @ members.T
    both = with_loops(np.maximum(A, A.T))
    for length in n_hops * np.array([2, 4, 6, 8]):
        walks = np.linalg.matrix_power(normalize(both, "l1"), length)
        kernels[f"walks of {length} steps"] = walks / both.sum(axis=1)
    return kernels


@pytest.mark.parametrize(("is_wide", "n_hops"), [(False, 1), (True, 2)])
@pytest.mark.parametrize("is_exact", [True, False])
def test_each_fold_and_all_labels_give_the_dense_gaussian_process(
    data, adjacency, monkeypatch, is_wide, n_hops, is_exact
):
    monkeypatch.setattr("sklearn_gsm.memory._writer._LEAST_WEIGHT", 0)
    monkeypatch.setattr("sklearn_gsm.memory._kernel_ridge._PRECONDITIONER_RANK", 10)
    monkeypatch.setattr(thresholds, "MAX_EXACT_LABELS", 2000 if is_exact else 0)
    noise = np.random.default_rng(0).standard_normal((150, 130 * is_wide), dtype=np.float32)
    rows = np.flatnonzero(data.label_mask)
    writer, labels = write(np.hstack([data.X, noise / 4]), adjacency, data.y, rows, n_hops=n_hops)
    for part in (labels[:35], labels[10:], labels):
        memory, has_converged = writer.write(part)
        kernels, K = dense_kernels(writer.graph, memory, rows, n_hops), 0
        assert len(memory.view_weights) >= 15
        for name, weight in memory.view_weights.items():
            among = kernels[name][rows][:, rows]
            K = K + weight * kernels[name] / (among.diagonal().mean() - among.mean())
        noises = memory.noise / (part.shares * len(part)) + 1e-3
        prior = part.shares @ part.matrix
        dual = np.linalg.solve(K[part.rows][:, part.rows] + np.diag(noises), part.matrix - prior)
        assert has_converged
        assert_allclose(
            read(memory, writer.graph),
            prior + K[:, part.rows] @ dual,
            atol=1e-3 if is_exact else 1e-2,
        )


def test_a_held_out_label_does_not_reach_its_prediction(data):
    def left_out(y):
        writer, labels = write(data.X, data.adjacency, y, np.arange(60))
        return read(writer.write(labels[:48])[0], writer.graph)

    assert_array_equal(left_out(data.y), left_out(np.where(EVERYONE < 48, data.y, 0)))


def test_the_weights_come_near_the_maximum_of_the_likelihood():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((3, 200, 40)) / np.sqrt(40)
    kernels = factors @ factors.transpose(0, 2, 1)
    Y = factors[0] @ rng.standard_normal((40, 2)) + 0.5 * rng.standard_normal((200, 2))
    prior = np.log([1 / 3, 1 / 3, 1 / 3, 0.3])

    def objective(logs):
        weights = np.exp(logs)
        K = np.tensordot(weights[:3], kernels, 1) + weights[3] * np.eye(200)
        fit = 200 * np.log(np.sum(Y * np.linalg.solve(K, Y)))
        return 2 * (np.linalg.slogdet(K)[1] + fit) + np.sum(np.square((logs - prior) / 1.5))

    best = np.exp(minimize(objective, prior).x)
    tensors = [torch.tensor(each).float() for each in (kernels, Y, np.ones(200))]
    weights, noise = learn_weights(tensors[0], np.ones(3), *tensors[1:])
    assert_allclose([*weights, noise], best / best[:3].sum(), atol=0.01)


def test_a_solution_that_has_not_converged_says_so(data, monkeypatch):
    monkeypatch.setattr(thresholds, "MAX_EXACT_LABELS", 0)
    for name in ("_PRECONDITIONER_RANK", "_MAX_ITERATIONS"):
        monkeypatch.setattr(f"sklearn_gsm.memory._kernel_ridge.{name}", 1)
    writer, labels = write(data.X, data.adjacency, data.y, EVERYONE)
    assert not writer.write(labels)[1]


def friends(seed=0, size=500):
    """Classes follow the edges and no feature, so only the neighbours' labels tell them."""
    data = make_node_classification(
        size, n_features=4, n_classes=2, class_sep=0, homophily=0.85, random_state=seed
    )
    return Bunch(
        **data, known=np.arange(size) % 2 == 0, ids=np.char.add("n", np.arange(size).astype(str))
    )


def model(backbone="gcn", kind=GSMGNNClassifier, **parameters):
    return kind(backbone, max_epochs=20, random_state=0, device="cpu", **parameters)


@pytest.fixture(scope="module", params=["gcn", "auto"])
def fitted(request):
    data = friends()
    data.graph = Graph(data.X, data.adjacency, ids=data.ids)
    data.clf = pickle.loads(
        pickle.dumps(model(request.param).fit(data.graph[data.known], data.y[data.known]))
    )
    return data


@pytest.mark.parametrize("kind", ["classes", "labels", "numbers"])
@pytest.mark.parametrize("backbone", ["gcn", "ppr"])
def test_every_target_reads_the_neighbours_labels_unless_the_memory_is_off(kind, backbone):
    data = friends()
    y = {"classes": data.y, "labels": np.eye(2)[data.y], "numbers": data.y * 1.0}[kind]
    graph, estimator = (
        Graph(data.X, data.adjacency),
        GSMGNNRegressor if kind == "numbers" else GSMGNNClassifier,
    )

    def auc(**parameters):
        found = model(backbone, estimator, **parameters).fit(graph[data.known], y[data.known])
        scores = getattr(found, "predict_proba", found.predict)(graph[~data.known])
        return roc_auc_score(data.y[~data.known], scores.reshape(len(scores), -1)[:, -1])

    assert auc() > 0.95
    assert auc(n_memories=0) < 0.8


@pytest.mark.parametrize("change", [{"n_memories": 7}, {"n_neighbors": 3}, {"n_hops": 2}])
def test_each_parameter_reaches_the_path(data, change):
    y = np.sin(3 * data.X[:, 0]) + data.y
    fits = [
        model("ppr", GSMGNNRegressor, memory_paths="labels", **c).fit(
            Graph(data.X, data.adjacency), y
        )
        for c in ({}, change)
    ]
    assert np.abs(fits[0].transduction_ - fits[1].transduction_).max() > 1e-3


@pytest.mark.parametrize("has_ids", [True, False])
def test_a_reordered_graph_reads_the_same_labels(fitted, has_ids):
    order = np.random.default_rng(0).permutation(500)
    other = Graph(
        fitted.X[order],
        fitted.adjacency[order][:, order],
        ids=fitted.ids[order] if has_ids else None,
    )
    assert_allclose(
        fitted.clf.predict_proba(other), fitted.clf.predict_proba(fitted.graph)[order], atol=1e-4
    )


def test_ids_read_as_text_are_the_same_and_other_ids_get_a_warning():
    data = friends()
    ids = np.arange(500) + 1001

    def graph(ids):
        return Graph(data.X, data.adjacency, ids=ids)

    clf = model().fit(graph(ids)[::2], data.y[::2])
    other = Graph(data.X + 0.01, data.adjacency, ids=np.char.zfill(ids.astype(str), 5))
    assert clf.score(other, data.y) > 0.9
    with pytest.warns(UserWarning, match="500 of 500 rows cannot read the stored labels"):
        clf.predict(Graph(data.X + 0.01, data.adjacency, ids=ids + 5000))


def test_updated_features_and_a_part_of_the_graph_read_them_too(fitted):
    updated = fitted.graph.with_features(
        fitted.X + np.random.default_rng(0).normal(0, 0.5, (500, 4))
    )
    part = Graph(fitted.X[100:], fitted.adjacency[100:, 100:], ids=fitted.ids[100:])
    assert fitted.clf.score(updated[~fitted.known], fitted.y[~fitted.known]) > 0.9
    assert fitted.clf.score(part[1::2], fitted.y[101::2]) > 0.9


@pytest.mark.parametrize("backbone", ["gcn", "auto"])
@pytest.mark.parametrize("is_directed", [False, True])
def test_new_nodes_read_the_fitted_labels(backbone, is_directed):
    data = friends(size=700)
    A = data.adjacency * (np.random.default_rng(0).random((700, 700)) < (0.7 if is_directed else 1))
    A = sparse.csr_array(A)
    clf = model(backbone).fit(Graph(data.X[:600], A[:600, :600])[::2], data.y[:600:2])
    assert clf.score(Graph(data.X, A)[600:], data.y[600:]) > 0.87


@pytest.mark.parametrize(
    "reuses", ["ids", "ids and features", "ids and edges", "row numbers and edges"]
)
def test_a_stranger_is_never_handed_a_fitted_nodes_label(fitted, reuses):
    other = friends(seed=1)
    X, A = (
        fitted.X if "features" in reuses else other.X,
        fitted.adjacency if "edges" in reuses else other.adjacency,
    )
    found = fitted.clf.predict_proba(Graph(X, A, ids=fitted.ids if "ids" in reuses else None))
    assert_allclose(
        found,
        fitted.clf.predict_proba(Graph(X, A, ids=np.char.add("other ", fitted.ids))),
        atol=1e-6,
    )
    assert found.max(axis=1).mean() < 0.7


def test_another_graph_gets_the_networks_as_if_there_were_no_labels_to_read():
    data = make_node_classification(1200, n_features=8, mean_degree=20, random_state=0)
    first, second = (
        Graph(data.X[half], data.adjacency[half, half]) for half in (slice(600), slice(600, None))
    )
    fits = (model("auto", n_memories=n).fit(first[:300], data.y[:300]) for n in ("auto", 0))
    with_memory, without = (clf.score(second, data.y[600:]) for clf in fits)
    assert with_memory > max(without - 0.02, 0.7)


@pytest.mark.filterwarnings("ignore:This graph does not share")
def test_another_dense_graph_without_features_is_a_stranger():
    first, second = np.random.default_rng(0).random((2, 60, 60))
    y = np.arange(60) % 2
    first = first + 3 * (y[:, None] == y)
    clf = model(memory_paths="labels").set_params(max_epochs=1).fit(Graph(None, first + first.T), y)
    with pytest.warns(UserWarning, match="0 of this graph's 60 nodes are recognised"):
        clf.predict(Graph(None, 5 * (second + second.T)))


def test_extreme_weights_and_features_do_not_break_the_solver(data):
    A = sparse.block_diag([data.adjacency[1:, 1:], [[1e-24]]])
    for graph, preprocessing in [
        (Graph(data.X, A), "auto"),
        (Graph(data.X * 1e20, data.adjacency), None),
    ]:
        clf = model("ppr", preprocessing=preprocessing).fit(graph, data.y)
        assert clf.score(graph, data.y) > 0.7


def test_a_component_without_labels_is_judged_like_another_graph(fitted):
    other = friends(seed=1)
    both = Graph(
        np.vstack([fitted.X, other.X]), sparse.block_diag([fitted.adjacency, other.adjacency])
    )
    clf = model().fit(both[:500:2], fitted.y[::2])
    alone = Graph(other.X, other.adjacency, ids=fitted.ids)
    assert_allclose(clf.predict_proba(both[500:]), clf.predict_proba(alone), atol=1e-4)


def test_the_memory_shows_the_labelled_cells_that_it_reads(fitted):
    memory, labelled = fitted.clf.memory_, pd.Series(fitted.y, fitted.ids)[fitted.known]
    shares = fitted.clf.candidates_.share
    assert set(memory.medoids) == set(labelled.index)
    assert memory.gate["labels"] == pytest.approx(shares["labelled memory"])
    assert sum(w for name, w in memory.views.items() if name.startswith(("members", "walks"))) > 0.8
    assert memory.to_frame().label.tolist() == labelled[memory.medoids].tolist()
    found = fitted.clf.explain(fitted.graph[[1]])
    assert found.memory_share == pytest.approx(memory.gate["labels"])
    assert (found.cells.weight.sum() > 0.8) == (shares["labelled memory"] > 0)
    assert "labelled" in inspection.MemoryDisplay.from_estimator(fitted.clf).ax_.texts[0].get_text()


def test_large_hubs_without_features_converge(monkeypatch):
    data = make_node_classification(
        1500, n_classes=2, homophily=0.8, degree_exponent=2.05, random_state=0
    )
    graph, scores = Graph(None, data.adjacency), []
    for limit in (2000, 0):
        monkeypatch.setattr(thresholds, "MAX_EXACT_LABELS", limit)
        scores.append(model("ppr").fit(graph[:1000], data.y[:1000]).predict_proba(graph))
    assert_allclose(*scores, atol=0.05)


def test_a_map_without_features_gets_smooth_coordinates():
    places = np.random.default_rng(0).random((8000, 2))
    nearest, is_left = kneighbors_graph(places, 8), places[:, 0] < 0.5
    graph = Graph(None, nearest.maximum(nearest.T))
    assert model("ppr", n_memories=0).fit(graph[:100], is_left[:100]).score(graph, is_left) > 0.9
