"""Building and growing graphs with keys, kinds of edges and edge columns."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from torch_geometric.data import Data

from sklearn_gsm import Graph, GraphClassifier, LinkPredictor, split_edges

ROWS = pd.DataFrame({"user": ["a", "a", "b"], "stars": [1, 5, 3]})
LOG = pd.DataFrame(
    {"s": [7, 7, 3], "t": [3, 3, 9], "amount": [-2.0, None, 4.0], "channel": ["web", "app", "web"]}
)
EDGES = {"endpoints": ("s", "t"), "features": None, "edge_features": ["amount"]}


def test_links_by_a_key_are_never_listed():
    rows = pd.DataFrame({"shop": np.zeros(200_000, dtype=int)})
    graph = Graph.from_tables(rows, link_by="shop", features=None)
    assert graph.adjacency is None
    assert len(pickle.dumps(graph)) < 30 * len(rows)
    assert repr(graph[:5]) == "Graph(5 of 200,000 nodes, links by ['shop'], 0 features)"


def test_without_an_id_the_index_names_the_rows():
    named = Graph.from_tables(ROWS.set_axis(["x", "y", "z"]), link_by=["user"], features="stars")
    assert named.loc[["z"]].rows.tolist() == [2]
    assert named.add_nodes(ROWS[:1].set_axis(["w"])).ids.tolist() == ["x", "y", "z", "w"]
    for index in ([0, 1, 2], [0, 2, 5]):  # A new frame's own row numbers name nothing.
        graph = Graph.from_tables(ROWS.set_axis(index), link_by=["user"], features="stars")
        assert graph.add_nodes(ROWS[:2]).ids.tolist() == [*index, index[-1] + 1, index[-1] + 2]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_without_a_node_table_the_edges_name_the_nodes(frame):
    log = frame(LOG.to_dict("list"))
    graph = Graph.from_tables(None, log, **EDGES, directed=True, edge_type="channel")
    assert graph.ids.tolist() == [3, 7, 9]
    assert_array_equal(graph.adjacency.toarray(), [[0, 0, 1], [1, 0, 0], [0, 0, 0]])
    grown = graph.add_nodes(edges=frame({"s": [1], "t": [9], "amount": [0.5], "channel": ["app"]}))
    assert grown.ids.tolist() == [3, 7, 9, 1]
    assert_array_equal(grown.edge_features["amount"], [-2, np.nan, 4, 0.5])
    assert grown.edge_types.tolist() == ["web", "app", "web", "app"]
    assert graph.n_nodes == len(graph.edge_features) == 3


def test_edges_alone_can_be_added():
    nodes, names = pd.DataFrame({"id": [3, 7, 9]}), {"id": "id", "endpoints": ("s", "t")}
    graph = Graph.from_tables(nodes, LOG[:1], **names, features=None)
    whole = Graph.from_tables(nodes, LOG, **names, features=None)
    assert (graph.add_nodes(edges=LOG[1:]).adjacency != whole.adjacency).nnz == 0
    with pytest.raises(ValueError, match="unknown ids"):
        graph.add_nodes(edges=LOG.assign(s=100))


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=12), st.integers(0, 12))
def test_an_undirected_log_is_the_same_listed_both_ways_or_in_parts(events, cut):
    log = pd.DataFrame([[*sorted(e[:2]), e[2]] for e in events], columns=["s", "t", "amount"])
    mirrored = log[log.s != log.t].rename(columns={"s": "t", "t": "s"})
    nodes, names = pd.DataFrame(index=range(4)), EDGES | {"weight": "amount"}
    expected = np.zeros((4, 4))
    np.add.at(expected, (log.s, log.t), log.amount)
    both = pd.concat([log, mirrored]).sample(frac=1, random_state=0)
    parts = Graph.from_tables(nodes, both[:cut], **names).add_nodes(edges=both[cut:])
    for graph in (Graph.from_tables(nodes, both, **names), parts):
        assert_array_equal(graph.adjacency.toarray(), expected + np.triu(expected, 1).T)


def test_converters_bring_edge_columns_and_kinds():
    multi = nx.from_pandas_edgelist(LOG, "s", "t", True, nx.MultiDiGraph)
    graph = Graph.from_networkx(multi, edge_features=["amount"], edge_type="channel")
    assert_array_equal(graph.edge_features["amount"], LOG.amount)
    assert graph.edge_types.tolist() == LOG.channel.tolist()
    columns, kinds = torch.tensor([[-1.0, 2], [3, 4]]), torch.tensor([0, 1])
    data = Data(edge_index=torch.tensor([[0, 1], [1, 2]]), edge_attr=columns, num_nodes=3)
    data.edge_type = kinds
    graph = Graph.from_pyg(data, edge_features="edge_attr", edge_type="edge_type")
    assert graph.edge_features.to_dict("list") == {"edge_attr_0": [-1, 3], "edge_attr_1": [2, 4]}
    assert graph.edge_types.tolist() == [0, 1]
    assert_array_equal(graph.adjacency.nonzero(), [[1, 2], [0, 1]])


@pytest.mark.parametrize(
    ("nodes", "edges", "arguments", "message"),
    [
        (ROWS, None, {"link_by": ["usr"]}, r"no column \['usr'\].*Did you mean 'user'"),
        (ROWS, None, {"link_by": {"who": ["user", "User"]}}, r"\['User'\].*mean 'user'"),
        (ROWS, None, {"link_by": [["user", "stars"]]}, "dict that pools"),
        (ROWS, None, {}, "features, an edge table or link_by"),
        (ROWS, None, {"link_by": "user", "edge_type": "stars"}, "describe an edge table"),
        (ROWS.set_axis([0, 0, 1]), None, {"link_by": "user"}, "index names the rows.*repeats"),
        (ROWS.assign(user=2.0**60), None, {"link_by": "user"}, "too large to be exact"),
        (None, LOG, EDGES | {"edge_features": ["amout"]}, "edge table.*mean 'amount'"),
        (None, LOG, EDGES | {"edge_type": "Channel"}, "edge table.*mean 'channel'"),
        (None, LOG, EDGES | {"features": ["amount"]}, "edge_features="),
        (None, LOG[:0], EDGES, "edge table has no rows"),
        (None, LOG, {}, "endpoints must name"),
        (None, LOG[::2], {"endpoints": ("s", "t"), "weight": "amount"}, "any sign.*edge_features"),
        (None, LOG.astype({"s": str}), EDGES, "as numbers.*as text"),
        (None, LOG.assign(s="Ann", t="ann "), EDGES, "only in spaces or letter case"),
    ],
)
def test_mistakes_are_named(nodes, edges, arguments, message):
    with pytest.raises(ValueError, match=message):
        Graph.from_tables(nodes, edges, **{"features": None} | arguments)


@pytest.mark.parametrize(
    ("graph", "named"),
    [
        (Graph.from_tables(ROWS, link_by="user", features="stars"), "links by"),
        (Graph.from_tables(None, LOG, **EDGES), "edge column"),
        (
            Graph.from_tables(None, LOG, endpoints=("s", "t"), features=None, edge_type="channel"),
            "edge kinds",
        ),
    ],
)
def test_what_cannot_read_a_relation_refuses_it(graph, named):
    for use in (LinkPredictor().fit, split_edges, lambda g: GraphClassifier().fit([g, g], [0, 1])):
        with pytest.raises(ValueError, match=named):
            use(graph)
    with pytest.raises(ValueError, match="grows only by tables"):
        graph.with_features(np.ones((3, 1))).add_nodes(np.ones((1, 1)))


def test_a_row_of_totals_is_named():
    rows = pd.DataFrame({"user": np.arange(20) % 3, "stars": np.arange(20)})
    with pytest.warns(UserWarning, match="last row has the sum of the column 'stars'"):
        Graph.from_tables(pd.concat([rows, rows.sum().to_frame("Total").T]), features="stars")


def test_adding_the_whole_log_again_warns():
    log = pd.DataFrame({"s": range(30), "t": range(1, 31), "amount": 1.0})
    with pytest.warns(UserWarning, match="repeat all 25 present ones"):
        Graph.from_tables(edges=log[:25], **EDGES).add_nodes(edges=log)


def test_a_taken_index_of_new_rows_is_named():
    with pytest.raises(ValueError, match=r"taken, such as 1.*reset_index"):
        Graph.from_tables(ROWS, link_by="user", features=None).add_nodes(ROWS[1:2])
