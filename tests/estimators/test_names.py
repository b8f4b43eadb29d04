"""Inputs are matched by position, and refused where their names say otherwise."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import KFold, cross_val_score
from sklearn.preprocessing import StandardScaler

from sklearn_gsm import (
    Graph,
    GraphClassifier,
    GraphEmbedding,
    GraphForecaster,
    LinkPredictor,
    NodeTransformer,
    inspection,
    pagerank,
)

ORDER = "matched by position|different orders"
SHUFFLED = np.random.default_rng(0).permutation(150)
NAMES = {
    "text": pd.Index([f"n{row}" for row in range(150)]),
    "integers": pd.Index(np.arange(150) * 7 + 1000),
    "row numbers": pd.Index(SHUFFLED),
    "dates": pd.date_range("2020", periods=150),
    "pairs": pd.MultiIndex.from_product([range(15), list("abcdefghij")]),
}


@pytest.fixture(params=NAMES)
def names(request):
    return NAMES[request.param]


def from_tables(data, ids, index=None):
    nodes = pd.DataFrame({"id": np.asarray(ids), "x": data.X[:, 0]}, index=index)
    edges = pd.DataFrame(
        np.asarray(ids)[np.transpose(data.adjacency.nonzero())], columns=["a", "b"]
    )
    return Graph.from_tables(nodes, edges, id="id", endpoints=("a", "b"), features=["x"])


BUILDERS = {
    "ids": lambda d, names: Graph(d.X, d.adjacency, ids=names.to_flat_index()),
    "index": lambda d, names: Graph(pd.DataFrame(d.X, names), d.adjacency),
    "adjacency": lambda d, names: Graph(d.X, pd.DataFrame(d.adjacency.toarray(), names, names)),
    "id column": lambda d, names: from_tables(d, names.to_flat_index()),
    "table index": lambda d, names: from_tables(d, np.arange(150) + 5000, names),
}


@pytest.mark.parametrize("build", BUILDERS)
def test_labels_masks_and_weights_in_another_order_are_refused(quick, data, names, build):
    graph, known = BUILDERS[build](data, names), data.label_mask
    values = {"y": data.y, "label_mask": known, "sample_weight": 1.0 + known}
    named = {name: pd.Series(column, names) for name, column in values.items()}
    held_out = pd.Series(~known, names)
    clf = quick(max_epochs=1).fit(graph, **named, validation_mask=held_out)
    assert clf.score(graph, **named) == clf.score(graph, **values)
    for name, series in named.items():
        for method in (quick().fit, clf.score):
            with pytest.raises(ValueError, match=f"{name} is matched by position"):
                method(graph, **named | {name: series.iloc[::-1]})
    for call in [
        lambda: quick().fit(graph, data.y, validation_mask=held_out.iloc[::-1]),
        lambda: quick().fit(graph[known], named["y"][known].iloc[::-1]),
        lambda: graph[held_out.iloc[::-1]],
        lambda: graph.loc[held_out.iloc[::-1].astype(int)],
        lambda: graph.with_features(pd.DataFrame(data.X, names).iloc[::-1]),
        lambda: NodeTransformer(SelectKBest(k=1)).fit(graph, named["y"].iloc[::-1]),
        lambda: inspection.permutation_importance(clf, graph, named["y"].iloc[::-1]),
    ]:
        with pytest.raises(ValueError, match=ORDER):
            call()


@pytest.mark.parametrize("index", [None, list("abcdef")])
@pytest.mark.parametrize("container", [pd.Series, pd.DataFrame])
def test_a_frames_labels_in_another_order_are_refused_with_a_fix_that_works(
    quick, index, container
):
    X = pd.DataFrame({"x": [1, 2, 3, 11, 12, 13]}, index)
    y = pd.Series([0, 0, 0, 1, 1, 1], index)[::-1]
    with pytest.raises(ValueError, match=r"\.loc\[X.index\]"):
        quick().fit(X, container(y))
    clf = quick(backbone="ppr", max_epochs=30).fit(X, y.loc[X.index])
    assert clf.predict(X).tolist() == [0, 0, 0, 1, 1, 1]


def test_the_labels_of_other_nodes_are_refused(quick, data):
    graph, y = Graph(data.X, data.adjacency, ids=NAMES["text"]), pd.Series(data.y, NAMES["text"])
    for other in (y.iloc[50:100], y.iloc[49::-1].rename({"n7": "unknown"})):
        with pytest.raises(ValueError, match=ORDER):
            quick().fit(graph[:50], other)


def test_labels_in_another_order_are_refused_after_a_split_too(quick, data):
    graph, known = from_tables(data, NAMES["text"]), data.label_mask
    with pytest.raises(ValueError, match=r"\.loc\[X.index\]") as error:
        cross_val_score(
            quick(), graph[known], pd.Series(data.y)[known].sort_values(), error_score="raise"
        )
    assert "graph.ids" not in str(error.value)


def test_ids_and_labels_may_come_from_a_table_of_their_own(quick, data):
    graph = from_tables(data, NAMES["text"])
    labels = pd.DataFrame({"id": graph.ids, "y": data.y}).iloc[SHUFFLED].reset_index(drop=True)
    labels, clf = labels.sort_values("y"), quick(max_epochs=1)
    assert_array_equal(
        *(
            cross_val_score(clf, graph.loc[labels.id], y, error_score="raise")
            for y in (labels.y, labels.y.to_numpy())
        )
    )


def test_a_sorted_id_index_is_no_plain_index(quick, data):
    y = pd.Series(data.y, pd.Index(SHUFFLED, name="id"))
    with pytest.raises(ValueError, match=ORDER):
        quick().fit(from_tables(data, SHUFFLED), y.sort_index())


@pytest.mark.parametrize("index", [None, np.roll(SHUFFLED, 1), np.arange(150) % 50])
def test_a_tables_own_column_and_a_plain_index_are_accepted(quick, data, index):
    graph, known = from_tables(data, np.arange(150) ^ 1, index), data.label_mask
    folds, clf = KFold(3), quick(max_epochs=1)
    for rows in (known, slice(None)):
        expected = cross_val_score(clf, graph[rows], data.y[rows], cv=folds)
        for y in (pd.Series(data.y, index)[rows], pd.Series(data.y[rows])):
            scores = cross_val_score(clf, graph[rows], y, cv=folds, error_score="raise")
            assert_array_equal(scores, expected)


def test_a_shuffled_frame_may_bring_its_ids_and_grow(quick, data):
    frame = pd.DataFrame({"x": data.X[:, 0], "y": data.y, "id": SHUFFLED}, np.roll(SHUFFLED, 1))
    old, new = frame[:140], frame[140:]
    graph = Graph(old[["x"]], ids=old.id).add_nodes(new[["x"]], ids=new.id)
    expected = quick().fit(graph, data.y).transduction_
    assert_array_equal(quick().fit(graph, frame.y).transduction_, expected)
    with pytest.raises(ValueError, match=ORDER):
        quick().fit(graph, frame.y[::-1])


@given(st.permutations(range(4)), st.sampled_from([int, str, lambda number: 10 * number + 5]))
def test_an_adjacency_whose_axes_disagree_is_refused(order, name):
    assume(order != sorted(order))
    names = [name(number) for number in range(4)]
    star = pd.DataFrame(np.pad(np.ones((1, 3)), [(0, 3), (1, 0)]), names, names)
    as_read = star.iloc[:, order].rename(columns=str)
    for adjacency in (star.iloc[:, order], star.iloc[order], as_read):
        for call in (lambda A: Graph(None, A), pagerank):
            with pytest.raises(ValueError, match=r"adjacency.loc\[names, names\]"):
                call(adjacency)
    moved = star.iloc[order, order]
    for call in [
        lambda: Graph(pd.DataFrame(np.eye(4), names), moved),
        lambda: Graph(None, moved, ids=names),
        lambda: Graph(np.eye(4), star, ids=moved.index),
        lambda: Graph(pd.DataFrame(np.eye(4), moved.index), star),
        lambda: GraphForecaster().fit(pd.concat([moved] * 3, ignore_index=True), adjacency=star),
        lambda: Graph(None, pl.DataFrame(moved.rename(columns=str).to_dict("list")), ids=names),
        lambda: pagerank(star, personalization=pd.Series(1, moved.index)),
        lambda: GraphForecaster().fit(pd.DataFrame(np.ones((9, 4)), None, names), adjacency=moved),
    ]:
        with pytest.raises(ValueError, match=ORDER):
            call()


def test_features_and_new_edges_in_another_order_than_the_ids_are_refused():
    X = pd.DataFrame({"x": [1, 2, 3]}, list("abc"))
    graph, new = Graph(X, np.eye(3), ids=X.index), pd.DataFrame({"x": [4, 5]}, list("de"))
    edges = pd.DataFrame(np.eye(2, 3), new.index, X.index)
    assert graph.add_nodes(new, edges, ids=new.index).adjacency[3, 0] == 1
    for call in [
        lambda: Graph(X, ids=list("cba")),
        lambda: graph.add_nodes(new, edges.iloc[:, ::-1], ids=new.index),
        lambda: graph.add_nodes(new, edges.iloc[::-1], ids=new.index),
        lambda: graph.add_nodes(new, ids=list("ed")),
    ]:
        with pytest.raises(ValueError, match=ORDER):
            call()


@pytest.mark.parametrize("columns", [range(8), range(10, 18), [0, *"bcdefgh"]])
def test_columns_in_another_order_are_refused_whatever_their_type(quick, data, columns):
    frame = pd.DataFrame(data.X, columns=columns)
    methods = [GraphForecaster(max_epochs=1).fit(frame).predict]
    if 0 not in columns or "b" not in columns:  # scikit-learn's steps refuse mixed names.
        methods.append(NodeTransformer(StandardScaler()).fit(frame).transform)
    methods += [quick().fit(frame, data.y).predict, GraphEmbedding(2).fit(frame).transform]
    for method in methods:
        assert_array_equal(method(frame), method(data.X))
        with pytest.raises(ValueError, match="same order"):
            method(frame.iloc[:, ::-1])
    grown = Graph(frame).add_nodes(frame.iloc[:2, ::-1])
    assert_array_equal(grown.features[150:], data.X[:2])


def test_graphs_and_pairs_are_checked_against_their_labels(data):
    graphs = pd.Series([Graph(None, 1 - np.eye(n)) for n in range(2, 6)], list("abcd"))
    y = pd.Series([0, 0, 1, 1], graphs.index)[::-1]
    with pytest.raises(ValueError, match=ORDER):
        GraphClassifier().fit(graphs, y)
    model = LinkPredictor(max_epochs=1).fit(data.X, adjacency=data.adjacency)
    with pytest.raises(ValueError, match=ORDER):
        model.score(pd.DataFrame(np.arange(8).reshape(4, 2), graphs.index), y)


@pytest.mark.parametrize("kind", [bool, int])
@pytest.mark.parametrize("length", [40, 149, 151])
def test_a_mask_of_another_length_is_refused(data, kind, length):
    graph, mask = Graph(data.X), np.resize(data.label_mask, length).astype(kind)
    for selector in (graph, graph.loc):
        with pytest.raises(ValueError, match=f"{length} entries.*150 rows"):
            selector[mask]
    assert graph[[1, 0, 1]].rows.tolist() == [1, 0, 1]
    assert_array_equal(graph.loc[data.label_mask.astype(object)].rows, graph[data.label_mask].rows)
