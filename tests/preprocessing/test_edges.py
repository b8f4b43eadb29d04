"""Edge weights and their unit, and graphs that are not built like the fitted one."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from torch_geometric.data import Data
from torch_geometric.nn import GraphConv

from sklearn_gsm import Graph, GraphClassifier, GraphEmbedding, GraphForecaster, LinkPredictor

BRIEF = {"max_epochs": 3, "random_state": 0, "device": "cpu"}
EDGE_INDEX = torch.tensor([[0, 0, 1], [1, 1, 2]])


def entries(graph):
    return graph.adjacency.data.tolist()


@pytest.mark.parametrize("name", ["edge_weight", "edge_attr", "weight"])
@pytest.mark.parametrize("shape", [(3,), (3, 1)])
def test_from_pyg_reads_weights_wherever_they_are_kept(name, shape):
    data = Data(edge_index=EDGE_INDEX, num_nodes=4, **{name: torch.tensor([1, 2, 5]).view(shape)})
    assert entries(Graph.from_pyg(data)) == [3, 5]
    assert entries(Graph.from_pyg(data, weight=None)) == [1, 1]


@pytest.mark.parametrize(
    ("values", "weight", "message"),
    [
        (torch.ones(3, 2), "auto", r"edge_attr has shape \(3, 2\).*weight=None"),
        (-torch.ones(3), "auto", "edge_attr has the weight -1"),
        (torch.tensor([0, 1, 1]), "auto", "kinds of edges"),
        (torch.ones(3), "typo", "no attribute 'typo'"),
    ],
)
def test_from_pyg_names_what_cannot_be_weights(values, weight, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_pyg(Data(edge_index=EDGE_INDEX, edge_attr=values, num_nodes=4), weight=weight)


@pytest.mark.parametrize(("name", "asked"), [("cost", "typo"), ("Weight", "weight")])
def test_from_networkx_refuses_a_weight_that_no_edge_has(name, asked):
    source = nx.Graph([(0, 1, {name: 4})])
    with pytest.raises(ValueError, match=f"'{asked}'.*'{name}'"):
        Graph.from_networkx(source, weight=asked)
    assert entries(Graph.from_networkx(source, weight=name)) == [4, 4]


def test_a_repeated_edge_counts_once_unless_it_has_weights():
    assert entries(Graph.from_pyg(Data(edge_index=EDGE_INDEX, num_nodes=3))) == [1, 1]
    assert entries(Graph.from_networkx(nx.MultiGraph([(0, 1), (1, 0)]))) == [1, 1]
    assert entries(Graph(None, sparse.coo_array(([True] * 3, EDGE_INDEX), shape=(3, 3)))) == [1, 1]
    weighted = nx.MultiGraph([(0, 1, {"weight": 2}), (1, 0, {"weight": 3})])
    assert entries(Graph.from_networkx(weighted)) == [5, 5]


def test_weights_too_small_to_keep_are_refused(data):
    with pytest.raises(ValueError, match="Rescale"):
        Graph(None, data.adjacency.astype(float) * 1e-60)


def pieces(X, A):
    return [Graph(X if X is None else X[n::5], A[n::5, n::5]) for n in range(5)]


@pytest.mark.parametrize("backbone", ["auto", "gcn", "gat", GraphConv])
@pytest.mark.parametrize("has_features", [True, False])
def test_the_unit_of_weights_does_not_matter(quick, data, adjacency, backbone, has_features):
    def graph(unit):
        return Graph(data.X if has_features else None, adjacency * unit)

    first, second = (quick(backbone=backbone).fit(graph(unit), data.y) for unit in (1, 0.01))
    for clf, unit in [(second, 0.01), (first, 2), (second, 1e6)]:
        assert_allclose(clf.predict_proba(graph(unit)), first.predict_proba(graph(1)), atol=1e-3)
    assert_allclose(second.memory_.edges[0].data, first.memory_.edges[0].data / 100, rtol=1e-5)


@pytest.mark.parametrize(
    "answer",
    [
        lambda X, A: GraphEmbedding(**BRIEF).fit_transform(Graph(None, A)),
        lambda X, A: LinkPredictor(**BRIEF).fit(Graph(None, A)).predict_proba([[0, 1], [2, 3]]),
        lambda X, A: GraphForecaster(**BRIEF).fit(X.T, adjacency=A).predict(X.T),
        lambda X, A: (
            GraphClassifier(**BRIEF)
            .fit(pieces(None, A), [0, 1, 0, 1, 0])
            .predict_proba(pieces(None, A))
        ),
    ],
)
def test_nor_does_it_to_the_other_estimators(data, adjacency, answer):
    assert_allclose(answer(data.X, adjacency * 300), answer(data.X, adjacency), atol=1e-3)


def test_without_preprocessing_weights_are_taken_as_they_are(fit, quick, data):
    first, second = (
        fit(quick(preprocessing=None, n_memories=0), adjacency=data.adjacency * u) for u in (1, 0.1)
    )
    assert np.abs(first.predict_proba(data.X) - second.predict_proba(data.X)).max() > 0.05


@pytest.fixture
def build(data):
    nodes = pd.DataFrame({"id": range(150), "x": data.X[:, 0]})
    a, b = sparse.triu(data.adjacency).nonzero()
    edges = pd.DataFrame({"a": a, "b": b, "w": 1 + (a + b) % 5})
    edges["cents"] = 100 * edges.w + edges.index % 7

    def from_tables(shuffle=False, **options):
        options = {"id": "id", "endpoints": ("a", "b"), "features": ["x"]} | options
        return Graph.from_tables(nodes[::-1] if shuffle else nodes, edges, **options)

    return from_tables


@pytest.mark.parametrize(
    ("fitted", "rebuilt", "message"),
    [
        ({"directed": True}, {}, "directed=True left out"),
        ({"directed": True}, {"shuffle": True}, "directed=True left out"),
        ({}, {"directed": True}, "directed=True added"),
        ({"weight": "w"}, {}, "weight= left out"),
        ({}, {"weight": "w"}, "weight= added"),
        ({"weight": "w"}, {"weight": "cents"}, "same unit"),
        ({"directed": True}, {"directed": True, "endpoints": ("b", "a")}, "endpoints swapped"),
        (
            {"directed": True},
            {"directed": True, "endpoints": ("b", "a"), "shuffle": True},
            "swapped",
        ),
    ],
)
def test_a_graph_that_is_built_in_another_way_is_refused(
    quick, data, build, fitted, rebuilt, message
):
    clf = quick().fit(build(**fitted), data.y)
    for method in (clf.predict, clf.embed, clf.explain):
        with pytest.raises(ValueError, match=message):
            method(build(**rebuilt)[:1])
    assert_array_equal(clf.predict(build(shuffle=True, **fitted))[::-1], clf.transduction_)


def test_a_graph_that_has_lost_its_edges_warns(fit, data):
    with pytest.warns(UserWarning, match="has 0 entries"):
        fit().predict(data.X, adjacency=0 * data.adjacency)


def test_whole_graphs_may_each_have_their_own_weights():
    graphs = [Graph(None, (1 - np.eye(12)) * weight) for weight in [1, 1.1, 300, 330] * 3]
    clf = GraphClassifier(random_state=0).fit(graphs, [0, 0, 1, 1] * 3)
    assert [clf.predict([graph])[0] for graph in graphs[:4]] == [0, 0, 1, 1]


def test_new_nodes_may_listen_to_an_undirected_graph(fit, data):
    edges = sparse.vstack([data.adjacency, 50 * data.adjacency[:50]], format="csr")
    edges.resize((200, 200))
    assert len(fit().predict(np.vstack([data.X, data.X[:50]]), adjacency=edges)) == 200


def test_whole_graphs_are_refused_only_for_what_all_fitted_ones_had():
    rings = [np.roll(np.eye(size), 1, axis=1) for size in range(20, 26)]
    directed, undirected = ([Graph(None, A + both * A.T) for A in rings] for both in (0, 1))
    with pytest.raises(ValueError, match="directed=True left out"):
        GraphClassifier(**BRIEF).fit(directed, [0, 1] * 3).predict(undirected)
    mixed = GraphClassifier(random_state=0).fit(directed + undirected, [0] * 6 + [1] * 6)
    assert mixed.predict(undirected).tolist() == [1] * 6
