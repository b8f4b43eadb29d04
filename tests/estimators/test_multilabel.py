"""A classifier with a 0/1 column for each label."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from skorch.callbacks import EpochScoring

from sklearn_gsm import Graph, GraphClassifier, inspection
from sklearn_gsm.nn import BACKBONES

NAMES = ["first", "not last", "large"]


@pytest.fixture
def Y(data):
    return np.column_stack([data.y == 0, data.y < 2, data.y > 0]).astype(int)


@pytest.mark.parametrize("backbone", ["auto", *(each.name for each in BACKBONES)])
def test_every_backbone_learns_all_labels_in_one_fit(fit, quick, data, Y, backbone):
    paths = ("summary", "neighbors", "votes")
    clf = fit(quick(backbone=backbone, memory_paths=paths, max_epochs=25), y=Y)
    clf, other = pickle.loads(pickle.dumps(clf)), Graph(data.X[::-1], data.adjacency[::-1, ::-1])
    probabilities = clf.predict_proba(other)[::-1]
    assert roc_auc_score(Y[~data.label_mask], probabilities[~data.label_mask]) > 0.85
    assert_array_equal(clf.predict(data.X), clf.predict_proba(data.X) > 0.5)
    assert_array_equal(clf.predict(data.X), clf.transduction_)
    assert clf.score(data.X, Y) == pytest.approx(accuracy_score(Y, clf.predict(data.X)))


@pytest.mark.parametrize(
    "convert",
    [
        lambda Y: Y.astype(bool),
        np.ndarray.tolist,
        torch.tensor,
        sparse.csr_array,
        lambda Y: pd.DataFrame(Y, columns=NAMES).astype({"first": bool, "large": "Int8"}),
        lambda Y: pl.DataFrame(Y, schema=NAMES),
    ],
)
def test_any_container_gives_the_same_model(fit, data, Y, convert):
    clf = fit(y=convert(Y))
    assert_array_equal(clf.predict_proba(data.X), fit(y=Y).predict_proba(data.X))
    assert clf.classes_.tolist() == (NAMES if hasattr(convert(Y), "columns") else [0, 1, 2])


@pytest.mark.parametrize(
    "mark",
    [
        lambda Y, known: np.where(known, Y, np.nan),
        lambda Y, known: np.where(known, Y, None).tolist(),
        lambda Y, known: pd.DataFrame(Y, dtype="boolean").where(known.repeat(3, axis=1)),
        lambda Y, known: np.ma.array(Y, mask=~known.repeat(3, axis=1)),
        lambda Y, known: pl.DataFrame(np.where(known, Y == 1, None).tolist(), orient="row"),
    ],
)
def test_a_wholly_blank_row_is_unlabelled(fit, data, Y, mark):
    marked = mark(Y, data.label_mask[:, None])
    clf, masked = fit(y=marked, label_mask=None), fit(y=Y)
    assert_array_equal(clf.predict_proba(data.X), masked.predict_proba(data.X))
    assert clf.score(data.X, marked) == masked.score(data.X, Y, label_mask=data.label_mask)


def test_a_label_may_have_no_positive_row_and_a_row_no_label(fit, quick, data):
    Y = np.column_stack([data.y == 0, np.zeros(150), np.ones(150)])
    for columns in (Y, Y[:, :2]):
        probabilities = fit(quick(backbone="auto", max_epochs=30), y=columns).predict_proba(data.X)
        assert probabilities[:, 1].max() < 0.05
        assert_allclose(probabilities.mean(axis=0), columns.mean(axis=0), atol=0.06)


def test_coin_flips_leave_each_label_near_its_frequency(fit, quick, data):
    Y = np.random.default_rng(0).random((150, 3)) < [0.1, 0.5, 0.8]
    clf = fit(quick(backbone="auto", max_epochs=40), y=Y, label_mask=np.arange(150) < 100)
    assert np.abs(clf.predict_proba(data.X)[100:] - Y[:100].mean(axis=0)).mean() < 0.06


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda Y: np.where(np.arange(450).reshape(150, 3) == 13, np.nan, Y),
            "partly blank, first row 4",
        ),
        (lambda Y: 2 * Y, "only 0 and 1.*MultiOutputClassifier"),
        (lambda Y: 2 * Y - 1, "only 0 and 1.*wholly blank"),
        (lambda Y: Y + 0.25, "GSMGNNRegressor"),
        (lambda Y: np.where(Y, "yes", "no"), "only 0 and 1"),
        (lambda Y: [np.flatnonzero(row).tolist() for row in Y], "MultiLabelBinarizer"),
        (lambda Y: pd.Series([set(np.array(NAMES)[row == 1]) for row in Y]), "MultiLabelBinarizer"),
        (lambda Y: pd.Series(map(np.flatnonzero, Y)), "MultiLabelBinarizer"),
        (lambda Y: pl.Series([np.flatnonzero(row).tolist() for row in Y]), "MultiLabelBinarizer"),
        (lambda Y: [["a"] if row[0] else "b" for row in Y], "MultiLabelBinarizer"),
        (lambda Y: [["a", "b"]] * 150, "MultiLabelBinarizer"),
        (lambda Y: Y[:, 0] + 0.5, "continuous.*GSMGNNRegressor"),
        (lambda Y: np.append(np.linspace(-3, 3, 149), -1), "continuous.*GSMGNNRegressor"),
    ],
)
def test_other_forms_are_refused_with_the_way_forward(fit, Y, change, message):
    with pytest.raises(ValueError, match=message):
        fit(y=change(Y), label_mask=None)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csr_array.toarray])
def test_the_adjacency_in_the_place_of_y_is_no_table_of_labels(quick, data, container):
    with pytest.raises(ValueError, match="adjacency=A"):
        quick().fit(data.X, container(data.adjacency), data.y)


def test_class_weight_is_refused(fit, quick, Y):
    with pytest.raises(ValueError, match="sample_weight"):
        fit(quick(class_weight="balanced"), y=Y)


def test_a_label_among_the_features_is_refused(fit, data, Y):
    X = pd.DataFrame({"x": data.X[:, 0], "copy": np.where(data.label_mask, Y[:, 2], np.nan)})
    with pytest.raises(ValueError, match="'copy' is the label"):
        fit(X=X, y=Y)


def test_a_copy_of_a_rare_label_among_many_is_refused_and_an_innocent_column_is_not(quick):
    rng, known = np.random.default_rng(0), np.arange(2000) < 1000
    Y = np.column_stack([rng.random((2000, 24)) < 0.3, np.arange(2000) % 333 == 1])
    codes = pd.Series(rng.integers(40, size=2000), dtype=float).mask(
        ~known & (rng.random(2000) < 0.1)
    )
    graph = Graph(pd.DataFrame({"code": codes}))
    assert quick(max_epochs=1).fit(graph[known], Y[known, -2:]).n_features_in_ == 1
    graph = Graph(pd.DataFrame({"copy": np.where(known, Y[:, -1], np.nan)}))
    with pytest.raises(ValueError, match="'copy' is the label"):
        quick().fit(graph[known], Y[known])


def test_searches_callbacks_and_inspection_take_several_labels(quick, data, Y):
    graph, known = Graph(data.X, data.adjacency), data.label_mask
    frame = pd.DataFrame(Y, columns=NAMES)
    clf = quick(backbone="auto", callbacks=[EpochScoring("f1_micro", lower_is_better=False)])
    search = GridSearchCV(clf, {"n_memories": [0, 5]}, scoring="average_precision", cv=2)
    best = search.fit(graph[known], frame[known]).best_estimator_
    assert search.best_score_ > 0.85
    assert best.history_[-1, "f1_micro"] > 0.7
    assert best.candidates_.average_precision.iloc[-1] > 0.85
    found = cross_val_predict(quick(), graph[known], Y[known], cv=2, method="predict_proba")
    assert roc_auc_score(Y[known], found) > 0.85
    explanation = best.explain(graph[[7]], output="large")
    assert explanation.value == pytest.approx(best.predict_proba(graph[[7]])[0, 2], abs=1e-5)
    assert "has a probability of" in repr(explanation)
    drops = inspection.permutation_importance(search, graph[~known], frame[~known], n_repeats=1)
    assert drops.importances_mean.max() > 0


def test_whole_graphs_take_several_labels_too():
    graphs = [Graph(None, edges) for n in range(4, 14) for edges in (np.eye(n, k=1), 1 - np.eye(n))]
    Y = np.column_stack([np.tile([0, 1], 10), np.arange(20) >= 10])
    assert GraphClassifier(random_state=0).fit(graphs, Y).score(graphs, Y) > 0.7
