"""What a fit reports about itself."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score
from skorch.callbacks import EpochScoring

from sklearn_gsm import Graph, GraphForecaster, GSMGNNClassifier
from sklearn_gsm.datasets import make_node_classification

WITHOUT_LABELS = "blend without stored labels"


def test_edges_that_improve_only_the_ranking_show_a_gain():
    data = make_node_classification(
        4000, n_features=4, n_classes=7, homophily=0.3, class_sep=0.6, random_state=0
    )
    clf = GSMGNNClassifier(random_state=0)
    clf.fit(Graph(data.X, data.adjacency)[:2000], data.y[:2000] == 0)
    table = clf.candidates_
    assert np.ptp(table.accuracy) < 0.02
    assert table.auc["blend"] > table.auc["no edges"] + 0.03
    assert clf.choices_.edge_gain > 0.01


def test_gains_are_shares_of_the_held_out_squared_error(fit, quick, data):
    y = data.y == 0
    clf = fit(quick(backbone="auto", max_epochs=30), y=y, validation_mask=~data.label_mask)
    table, brier = clf.candidates_, clf.candidates_.brier
    best = brier[table.edge_gain.notna()].min()
    assert clf.choices_.edge_gain == pytest.approx(1 - best / brier["no edges"])
    assert clf.choices_.memory_gain == pytest.approx(1 - brier.iloc[-1] / brier[WITHOUT_LABELS])
    assert table.columns[:2].tolist() == ["accuracy", "auc"]
    held_out = ~data.label_mask
    expected = roc_auc_score(y[held_out], clf.predict_proba(data.X)[held_out, 1])
    assert table.auc.iloc[-1] == pytest.approx(expected)
    assert "auc" not in fit().candidates_


def test_callbacks_get_probabilities(fit, quick, data):
    callbacks = [EpochScoring(name, lower_is_better=False) for name in ("roc_auc", "neg_log_loss")]
    y, held_out = data.y == 0, ~data.label_mask
    clf = fit(quick(callbacks=callbacks, n_memories=0), y=y, validation_mask=held_out)
    kept = [row for row in clf.history_ if row["kept"]][-1]
    chances = clf.predict_proba(data.X)[held_out, 1]
    assert kept["roc_auc"] == pytest.approx(roc_auc_score(y[held_out], chances))
    assert -kept["neg_log_loss"] == pytest.approx(kept["valid_loss"], rel=1e-4)
    assert kept["valid_loss"] < log_loss(y[held_out], np.full(len(chances), 0.5))


def test_naming_the_number_of_cells_that_auto_chose_gives_the_same_model():
    data = make_node_classification(2000, n_features=8, class_sep=3, mean_degree=0, random_state=0)
    X, y, clf = data.X, data.X[:, 0] > 1, GSMGNNClassifier("gcn", max_epochs=60, random_state=0)
    expected = clf.fit(X, y, adjacency=data.adjacency).predict_proba(X)
    assert clf.memory_.vote_share < 0.05
    clf.set_params(n_memories=len(clf.memory_.medoids)).fit(X, y, adjacency=data.adjacency)
    assert_array_equal(clf.predict_proba(X), expected)


def test_naming_the_window_that_auto_chose_gives_the_same_model():
    noise = np.random.default_rng(0).standard_normal((150, 6))
    series, model = np.sin(np.arange(150))[:, None] + noise, GraphForecaster(random_state=0)
    expected = model.fit(series).predict(series)
    assert_array_equal(model.set_params(n_lags=model.n_lags_).fit(series).predict(series), expected)
