"""The embedding, the link predictor, the graph classifier and the forecaster."""

import pickle
import pickletools

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_gsm import (
    Graph,
    GraphClassifier,
    GraphEmbedding,
    GraphForecaster,
    LinkPredictor,
    split_edges,
)
from sklearn_gsm.datasets import load_npz
from sklearn_gsm.graph._pairs import shared_neighbors

BRIEF = {"max_epochs": 2, "random_state": 0, "device": "cpu"}
KINDS = [GraphEmbedding, LinkPredictor, GraphClassifier, GraphForecaster]


def pieces(data, X=None):
    X = data.X if X is None else X
    return [Graph(X[n : n + 15], data.adjacency[n : n + 15, n : n + 15]) for n in range(0, 150, 15)]


def train(model, data):
    if isinstance(model, GraphClassifier):
        return model.fit(pieces(data), list("ab") * 5)
    return model.fit(
        data.X.T if isinstance(model, GraphForecaster) else data.X, adjacency=data.adjacency
    )


def answer(model, data):
    if isinstance(model, GraphEmbedding):
        return model.transform(data.X)
    if isinstance(model, GraphForecaster):
        return model.predict(data.X.T)
    return model.predict_proba(
        [[0, 1], [7, 9]] if isinstance(model, LinkPredictor) else pieces(data)
    )


@pytest.mark.parametrize("kind", KINDS)
def test_it_clones_pickles_and_repeats(kind, data):
    with pytest.raises(NotFittedError):
        answer(kind(), data)
    state, before = torch.get_rng_state(), pickle.dumps(data)
    expected = answer(model := train(kind(**BRIEF), data), data)
    assert torch.equal(torch.get_rng_state(), state)
    assert pickle.dumps(data) == before
    assert_array_equal(answer(train(clone(model), data), data), expected)
    assert_array_equal(answer(pickle.loads(saved := pickle.dumps(model)), data), expected)
    assert not [a for _, a, _ in pickletools.genops(saved) if str(a).startswith("sklearn_gsm.")]
    reseeded = train(clone(model).set_params(random_state=1), data)
    assert reseeded.history_[:, "train_loss"] != model.history_[:, "train_loss"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bad", [{"max_epochs": "auto"}, {"learning_rate": 0}, {"device": "tpu"}])
def test_bad_parameters_are_named(kind, data, bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        train(kind(**bad), data)


@pytest.mark.parametrize("kind", KINDS)
def test_gaps_are_filled_and_infinity_is_refused(kind, data):
    data.X[::7, 3] = np.nan
    model = train(kind(**BRIEF), data)
    assert np.isfinite(answer(model, data)).all()
    data.X[3, 3] = np.inf
    with pytest.raises(ValueError, match="Column 3 contains infinity"):
        train(model, data)


@parametrize_with_checks([GraphEmbedding(4, max_epochs=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_new_nodes_are_embedded_as_in_the_whole_graph(data, adjacency):
    graph = Graph(data.X, adjacency)
    model = GraphEmbedding(20, **BRIEF).fit(graph[:10])
    grown = graph.add_nodes(data.X[:3] + 1, adjacency[:3])
    whole = model.transform(grown)
    assert_allclose(model.transform(grown[[152, 150]]), whole[[152, 150]], atol=1e-4)
    assert_allclose(np.linalg.norm(whole, axis=1), 4, rtol=1e-4)
    assert len(model.get_feature_names_out()) == 20


def test_training_brings_linked_nodes_closer(data):
    def closeness(learning_rate):
        model = GraphEmbedding(learning_rate=learning_rate, random_state=0)
        vectors = model.fit_transform(data.X, adjacency=data.adjacency)
        products = vectors @ vectors.T
        return products[data.adjacency.nonzero()].mean() - products.mean()

    assert closeness(0.01) > 1.02 * closeness(1e-9)


def test_cora_is_embedded_and_its_links_are_found(cora):
    graph, known, hidden = Graph(cora.X, cora.adjacency), cora.train_masks[0], cora.test_masks[0]
    vectors = GraphEmbedding(random_state=0).fit_transform(graph)
    model = LogisticRegression().fit(vectors[known], cora.y[known])
    assert model.score(vectors[hidden], cora.y[hidden]) > 0.72
    rest, pairs, y = split_edges(graph, random_state=0)
    assert LinkPredictor(random_state=0).fit(rest).score(pairs, y) > 0.933


@given(st.integers(0, 2**16), st.integers(3, 25), st.floats(0.05, 0.9), st.floats(0.01, 0.99))
def test_split_edges_hides_both_directions_and_draws_true_non_edges(seed, size, density, share):
    matrix = sparse.random_array((size, size), density=density, random_state=seed).toarray()
    linked = np.triu(matrix + matrix.T, 1) > 0
    assume(2 <= linked.sum() < size * (size - 1) // 2)
    rest, pairs, y = split_edges(Graph(None, matrix), share, random_state=seed)
    assert_array_equal(linked[*pairs.T], y)
    assert (pairs[:, 0] < pairs[:, 1]).all()
    assert len(np.unique(pairs, axis=0)) == len(pairs)
    hidden = pairs[y == 1].T
    matrix[*hidden] = matrix[*hidden[::-1]] = 0
    assert_allclose(rest.adjacency.toarray(), matrix, rtol=1e-6)
    assert rest.adjacency.nnz == np.count_nonzero(matrix)


@given(st.integers(0, 2**16), st.floats(0, 1))
def test_shared_neighbors_equal_the_dense_product(seed, density):
    rng = np.random.default_rng(seed)
    edges = 1.0 * np.triu(rng.random((12, 12)) < density, 1)
    edges, weights, pairs = edges + edges.T, rng.random(12), rng.integers(12, size=(30, 2))
    found = shared_neighbors(sparse.csr_array(edges), pairs, weights)
    assert_allclose(found, (edges * weights @ edges)[*pairs.T])


@pytest.mark.parametrize("has_features", [True, False])
def test_recommendations_are_the_best_unlinked_pairs(data, adjacency, has_features):
    ids = np.array([f"n{row}" for row in range(150)], dtype=object)
    model = LinkPredictor(**BRIEF).fit(Graph(data.X if has_features else None, adjacency, ids=ids))
    linked = (adjacency + adjacency.T).toarray() + np.eye(150) > 0
    for row in (0, 77):
        free = ids[~linked[row]]
        pairs = pd.DataFrame({"a": ids[row], "b": free})
        chances = model.predict_proba(pairs)[:, 1]
        assert_allclose(
            model.predict_proba(pl.DataFrame(pairs[["b", "a"]].to_dict("list")))[:, 1], chances
        )
        offers = model.recommend([ids[row]], 5)
        assert_allclose(model.predict_proba(offers.iloc[:, :2])[:, 1], -np.sort(-chances)[:5], 1e-4)
        assert offers.probability.is_monotonic_decreasing
        assert set(model.recommend(ids[row], 1000).candidate) == set(free)


def test_tuples_are_ids_too(data):
    graph = Graph(data.X, data.adjacency, ids=[divmod(row, 10) for row in range(150)])
    model, plain = LinkPredictor(**BRIEF).fit(graph), train(LinkPredictor(**BRIEF), data)
    assert model.decision_function([[(0, 1), (2, 3)]]) == plain.decision_function([[1, 23]])
    assert model.recommend((0, 1), 2).equals(model.recommend(graph[[1]], 2))


def test_an_embedding_ignores_the_direction_of_edges(data):
    one_way = sparse.triu(data.adjacency)
    first, second = (
        GraphEmbedding(**BRIEF).fit_transform(Graph(data.X, edges))
        for edges in (one_way, one_way.T)
    )
    assert_allclose(first, second, atol=1e-4)


def test_graphs_far_larger_than_the_fitted_ones_keep_their_class():
    def ring(size, label):
        return Graph(np.full((size, 1), label), np.roll(np.eye(size), 1, axis=1))

    y = [0, 1] * 10
    model = GraphClassifier(random_state=0).fit([ring(15, label) for label in y], y)
    chances = model.predict_proba([ring(size, 1) for size in (15, 600, 3)])[:, 1]
    assert_allclose(chances, chances[0], atol=1e-4)


def test_categories_stay_categories_though_each_graph_has_its_own():
    codes = [pd.DataFrame({"atom": [6, 7 + n % 3, 6]}) for n in range(9)]
    by_kind = [
        GraphClassifier(**BRIEF).fit(graphs, np.arange(9) % 3 == 1).predict_proba(graphs)
        for kind in ("category", str)
        for graphs in [[Graph(table.astype(kind), np.eye(3, k=1)) for table in codes]]
    ]
    assert_allclose(*by_kind)


def test_bad_pairs_and_graphs_are_refused(data):
    model = train(LinkPredictor(**BRIEF), data)
    with pytest.raises(ValueError, match="unknown ids"):
        model.predict([[0, 150]])
    with pytest.raises(ValueError, match="transpose"):
        model.predict(np.zeros((2, 5), dtype=int))
    with pytest.raises(ValueError, match="not a mask"):
        model.recommend(data.label_mask)
    with pytest.raises(ValueError, match="split_edges"):
        model.fit(Graph(data.X, data.adjacency)[:9])
    with pytest.raises(ValueError, match="Graph with edges"):
        model.fit(data.X)
    with pytest.raises(ValueError, match="at least two linked"):
        model.fit(Graph(None, np.eye(5)))


def test_a_graphs_class_depends_neither_on_node_order_nor_on_the_other_graphs(data):
    graphs, order = pieces(data), np.random.default_rng(0).permutation(15)
    model = train(GraphClassifier(**BRIEF), data)
    shuffled = Graph(graphs[4].features[order], graphs[4].adjacency[order][:, order])
    alone = model.predict_proba([shuffled, Graph(data.X[:1], [[0]])])
    assert_allclose(alone[0], model.predict_proba(graphs)[4], atol=1e-5)


def test_graphs_take_every_kind_of_table_and_skip_missing_labels(data):
    y = ["a", "b", None] * 3 + ["a"]
    expected = GraphClassifier(**BRIEF).fit(pieces(data), y).predict_proba(pieces(data))
    frame = pd.DataFrame(data.X).add_prefix("x")
    for graphs in (pieces(data, frame), pieces(data, sparse.csr_array(data.X))):
        model = GraphClassifier(**BRIEF).fit(graphs, y)
        assert_allclose(model.predict_proba(graphs), expected, atol=1e-4)
    assert model.score(graphs, y) == np.mean((model.predict(graphs) == y)[pd.notna(y)])


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        (Graph(np.eye(2), np.eye(2)), "a list"),
        ([np.eye(2), np.eye(2)], "not a Graph"),
        ([Graph(np.eye(2), np.eye(2)), Graph(np.eye(3), np.eye(3))], r"X\[1\] have the columns"),
        ([Graph(np.eye(2), np.eye(2)), Graph(None, np.eye(2))], "has features"),
        ([Graph(None, np.eye(2)), Graph(None, np.eye(2))[:1]], "whole graph"),
    ],
)
def test_bad_lists_of_graphs_are_refused(graphs, message):
    with pytest.raises((ValueError, TypeError), match=message):
        GraphClassifier().fit(graphs, [0, 1])


def waves(n_times=120):
    return 50 + 10 * np.sin(np.arange(n_times)[:, None] / 3 + np.arange(6)) * np.arange(1, 7)


def test_several_steps_are_forecast_in_each_nodes_own_unit():
    series = waves()
    model = GraphForecaster(3, random_state=0).fit(series[:100], adjacency=np.eye(6, k=1))
    assert_allclose(model.predict(series[:110]), series[110:113], atol=1)


def test_a_forecast_reads_only_its_window_and_fitted_scales():
    series = waves()
    model = GraphForecaster(n_lags=4, **BRIEF).fit(series[:100], adjacency=np.eye(6, k=1))
    expected, changed = model.predict(series), series.copy()
    changed[:-5] *= 1000
    assert_array_equal(model.predict(changed), expected)
    assert_array_equal(model.predict(pl.DataFrame(series[-5:]).to_numpy()), expected)
    changed[-5:-2, 0], series[-5:-2, 0] = np.nan, changed[-6, 0]
    assert_array_equal(model.predict(changed), model.predict(series))
    assert np.isfinite(model.predict(series[-1:])).all()


def test_the_held_out_times_do_not_train_and_no_window_holds_its_target():
    def losses(series):
        model = GraphForecaster(2, n_lags=8, **BRIEF).fit(series, adjacency=np.eye(40, k=1))
        return [model.history_[:, name] for name in ("train_loss", "valid_loss")]

    noise = np.random.default_rng(0).standard_normal((200, 40))
    train_loss, valid_loss = losses(noise)
    assert min(valid_loss) > 0.9
    noise[160:] *= 1.001
    assert losses(noise)[0] == train_loss


def walks(n_nodes):
    return 1000 + 10 * np.random.default_rng(0).standard_normal((100, n_nodes)).cumsum(axis=0)


def test_random_walks_are_not_pulled_to_their_mean():
    series = walks(100)
    model = GraphForecaster(random_state=0).fit(series[:50], adjacency=np.eye(100, k=1))
    assert -model.score(series) < 1.05 * np.mean(np.diff(series[49:], axis=0) ** 2)


@pytest.mark.parametrize("before", [np.nan, 0, np.arange(80) % 2 * 1e-3])
def test_a_node_that_wakes_up_late_does_not_disturb_the_others(before):
    series, ring = walks(5), np.roll(np.eye(5), 1, axis=1)
    series[:80, 0] = before
    model = GraphForecaster(random_state=0).fit(series[:80], adjacency=ring + ring.T)
    for time in (82, 100):
        assert_allclose(model.predict(series[:time])[0, 1:], series[time - 1, 1:], atol=50)


def test_the_score_is_that_of_rolling_forecasts_and_serves_a_search():
    series = waves()
    search = GridSearchCV(GraphForecaster(**BRIEF), {"n_lags": [1, 8]}, cv=TimeSeriesSplit(2))
    assert search.fit(series, adjacency=np.eye(6, k=1)).best_params_ == {"n_lags": 8}
    series += np.random.default_rng(0).standard_normal(series.shape)
    forecasts = np.vstack([search.predict(series[:time]) for time in range(60, 120)])
    assert search.score(series) == pytest.approx(-np.mean((forecasts - series[60:]) ** 2), 1e-3)


def test_chickenpox(data_folder):
    data = load_npz(data_folder / "chickenpox.npz")
    series = data.X.toarray().T
    model = GraphForecaster(random_state=0).fit(series[:416], adjacency=data.adjacency)
    forecasts = np.vstack([model.predict(series[:time]) for time in range(416, 521)])
    assert np.mean(np.square(forecasts - series[416:])) < 0.725


@pytest.mark.parametrize(
    ("series", "message"),
    [
        (waves().T, "a column for each node"),
        (waves(4), "at least 6"),
        (waves()[:, 0], "reshape"),
        (pd.DataFrame(waves(), pd.date_range("2020", periods=121).delete(9)), "asfreq"),
        (pd.DataFrame(waves(), pd.date_range("2020", periods=120)[::-1]), "sort_index"),
        (pd.DataFrame(waves()[:, :5], pd.date_range("2020", periods=120)).reset_index(), "index"),
    ],
)
def test_bad_series_are_refused(series, message):
    with pytest.raises(ValueError, match=message):
        GraphForecaster().fit(series, adjacency=np.eye(6))
