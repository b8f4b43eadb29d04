import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from torch_geometric.data import Data

from sklearn_gsm import Graph, pagerank

WEIGHTS = np.array([[0, 2, 0], [0, 1, 3], [0, 0, 0]])


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        np.ndarray.tolist,
        pd.DataFrame,
        torch.tensor,
        lambda A: A.astype(np.float16),
        lambda A: torch.tensor(A).to_sparse(),
        lambda A: torch.tensor(A).to_sparse_csr(),
        *(getattr(sparse, f"{name}_array") for name in ["coo", "csc", "lil", "dok", "dia", "bsr"]),
        sparse.csr_matrix,
    ],
)
def test_every_adjacency_format_gives_the_same_edges(convert):
    np.testing.assert_array_equal(Graph(None, convert(WEIGHTS)).adjacency.toarray(), WEIGHTS)


def test_repeated_entries_add_up_and_stored_zeros_vanish_in_a_copy():
    values = np.array([100, 100, 0], dtype=np.int8)
    given = sparse.csr_array((values, [1, 1, 0], [0, 2, 3]), shape=(2, 2))
    adjacency = Graph(None, given).adjacency
    assert (adjacency.nnz, adjacency[0, 1]) == (1, 200)
    assert given.data.tolist() == [100, 100, 0]


@pytest.mark.parametrize(
    ("adjacency", "message"),
    [
        (np.ones((5, 5)), r"\(5, 5\).*\(4, 4\).*graph\[mask\]"),
        (sparse.eye_array(4, 9), r"\(4, 9\).*Graph\(X, A\)"),
        (np.ones((3, 3)), r"\(3, 3\).*\(4, 4\)"),
        (np.ones((2, 9)), "edge list"),
        (pd.DataFrame({"from": ["a"] * 7, "to": ["b"] * 7}), "edge list"),
        (-np.eye(4, k=2), r"adjacency\[0, 2\] is -1"),
        (sparse.eye_array(4, k=-1) * np.nan, r"adjacency\[1, 0\] is nan"),
        (np.full((4, 4), np.inf), r"adjacency\[0, 0\] is inf"),
        (np.full((4, 4), "a"), "real numbers"),
        ("edges.csv", "from_tables"),
    ],
)
def test_bad_adjacency_is_refused(adjacency, message):
    with pytest.raises(ValueError, match=message):
        Graph(np.eye(4), adjacency)


def test_views_compose_and_share_the_whole_graph(data):
    graph = Graph(data.X, data.adjacency)
    view = graph[10:20][np.arange(10) % 2 == 1][[-1, 0], ...]
    assert (view.rows.tolist(), view.shape, len(view)) == ([19, 11], (2, 8), 2)
    assert view.features is graph.features
    assert view.adjacency is graph.adjacency
    np.testing.assert_array_equal(graph[data.label_mask * 1].rows, graph[data.label_mask].rows)


def test_a_graph_never_becomes_a_plain_array():
    with pytest.raises(TypeError, match="NodeTransformer"):
        np.asarray(Graph(np.eye(3)))


def test_summary():
    assert repr(Graph(np.eye(4), np.pad(WEIGHTS, (0, 1)))[:2]) == (
        "Graph(2 of 4 nodes, 3 directed weighted edges, 4 features, 1 isolated nodes, 2 components)"
    )


def test_from_pyg_keeps_the_flow_of_messages():
    edge_index = torch.tensor([[0], [2]])
    graph = Graph.from_pyg(Data(torch.eye(3), edge_index, edge_weight=torch.tensor([0.5])))
    assert graph.adjacency.nnz == 1
    assert graph.adjacency[2, 0] == 0.5


def test_from_networkx_reads_ids_attributes_and_weights():
    source = nx.DiGraph()
    source.add_node((0, 1), age=3, place=[1, 2], label="x")
    source.add_node("b", place=[3, 4])
    source.add_edge("b", (0, 1), weight=2.5)
    graph = Graph.from_networkx(source, features=["age", "place"])
    assert graph.feature_names == ["age", "place_0", "place_1"]
    np.testing.assert_array_equal(graph.features, [[3, 1, 2], [np.nan, 3, 4]])
    np.testing.assert_array_equal(graph.adjacency.toarray(), [[0, 0], [2.5, 0]])
    assert graph.loc[["b", (0, 1)]].rows.tolist() == [1, 0]


def from_tables(nodes, edges, frame=pd.DataFrame, **options):
    nodes = frame({"id": nodes, "x": range(len(nodes)), "label": [0] * len(nodes)})
    options = {"id": "id", "endpoints": ("a", "b"), "features": ["x"]} | options
    return Graph.from_tables(nodes, frame(edges), **options)


def edges_by_id(graph):
    entries = graph.adjacency.tocoo()
    ends = (graph.ids[entries.row].tolist(), graph.ids[entries.col].tolist())
    return dict(zip(zip(*ends, strict=True), entries.data.tolist(), strict=True))


@given(
    st.permutations(range(6)),
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=15),
    st.sampled_from([int, str, lambda number: 2**62 + number]),
    st.sampled_from([pd.DataFrame, pl.DataFrame]),
)
def test_tables_are_matched_by_id(order, pairs, name, frame):
    pairs = [(name(a), name(b)) for a, b in pairs]
    edges = {"a": [a for a, _ in pairs], "b": [b for _, b in pairs]}
    graph = from_tables([*map(name, order)], edges, frame)
    assert graph.ids.tolist() == [*map(name, order)]
    assert graph.feature_names == ["x"]
    assert edges_by_id(graph) == dict.fromkeys(pairs + [(b, a) for a, b in pairs], 1)
    assert graph.loc[[name(3), name(0)]].ids.tolist() == [name(3), name(0)]


def test_large_ids_match_across_integer_types():
    ids = np.array([2**62, 2**62 + 1, 2**62 + 2])
    graph = from_tables(ids, {"a": ids[[1]].astype(np.uint64), "b": ids[[2]].astype(np.uint64)})
    assert graph.adjacency.sum(axis=1).tolist() == [0, 1, 1]


def test_weights_direction_and_empty_rows():
    edges = {"a": [1, 1, None, 2], "b": [2, 2, None, 1], "w": [1, 2, None, 3]}
    assert edges_by_id(from_tables([2, 1], edges, weight="w")) == {(1, 2): 3, (2, 1): 3}
    one_way = from_tables([2, 1], {"a": [1], "b": [2]}, directed=True)
    assert edges_by_id(one_way) == {(1, 2): 1}


@pytest.mark.parametrize(
    ("nodes", "edges", "options", "message"),
    [
        ([1, 2, 2], {"a": [1], "b": [2]}, {}, "repeated: 2"),
        ([1, 2], {"a": [1, 1], "b": [7, 8]}, {}, "'b' has unknown ids.*7, 8"),
        ([1, 2], {"a": ["1"], "b": ["2"]}, {}, "as text.*as numbers"),
        (["x", "y"], {"a": ["X "], "b": ["y"]}, {}, "letter case"),
        ([1, None], {"a": [1], "b": [1]}, {}, "missing id"),
        ([1, 2], {"a": [1], "b": [None]}, {}, "missing id"),
        ([2**60, 1], {"a": [2.0**60], "b": [1]}, {}, "too large to be exact"),
        ([1, 2], {"a;b": ["1;2"]}, {}, "no column.*separator"),
        ([1, 2], {"a": [1], "b": [2], "w": [-1]}, {"weight": "w"}, "weight -1"),
        ([1, 2], {"a": [1, 2], "b": [2, 1], "w": [1, 2]}, {"weight": "w"}, "directed=True"),
        ([1, 2], {"a": [1], "b": [2]}, {"endpoints": "ab"}, "two columns"),
    ],
)
def test_bad_tables_are_refused(nodes, edges, options, message):
    with pytest.raises(ValueError, match=message):
        from_tables(nodes, edges, **options)


def test_add_nodes_from_tables_equals_building_at_once():
    graph = from_tables(["p", "q"], {"a": ["p"], "b": ["q"]})
    new_edges = pd.DataFrame({"a": ["r", "q"], "b": ["p", "p"]})
    grown = graph.add_nodes(pd.DataFrame({"x": [2], "id": ["r"]}), new_edges)
    whole = from_tables(["p", "q", "r"], {"a": ["p", "r"], "b": ["q", "p"]})
    assert edges_by_id(grown) == edges_by_id(whole)
    pd.testing.assert_frame_equal(grown.features, whole.features)
    assert len(graph) == 2
    with pytest.raises(ValueError, match="repeated: 'p'"):
        graph.add_nodes(pd.DataFrame({"x": [2], "id": ["p"]}))


@pytest.mark.parametrize("shape", [(10, 140), (10, 150), (150, 150)])
def test_add_nodes_from_matrices(data, shape):
    A = data.adjacency.toarray()
    A[140:, 140:] *= shape[1] == 150
    graph = Graph(data.X[:140], A[:140, :140])
    grown = graph.add_nodes(data.X[140:], A[-shape[0] :, : shape[1]])
    np.testing.assert_array_equal(grown.adjacency.toarray(), A)
    np.testing.assert_array_equal(grown.features, data.X)


@given(st.integers(0, 1000), st.floats(0, 0.95), st.booleans())
def test_pagerank_equals_networkx(seed, damping, personal):
    A = sparse.random_array((15, 15), density=0.1, random_state=seed)
    restart = np.random.default_rng(seed).random(15) if personal else np.ones(15)
    source = nx.from_scipy_sparse_array(A, create_using=nx.DiGraph)
    expected = nx.pagerank(source, damping, dict(enumerate(restart)), max_iter=2000, tol=1e-12)
    np.testing.assert_allclose(pagerank(A, damping, restart), list(expected.values()), atol=1e-6)


def test_pagerank_that_never_settles_is_an_error():
    with pytest.raises(RuntimeError, match="did not converge"):
        pagerank([[0, 1, 1], [1, 0, 0], [1, 0, 0]], damping=1)
