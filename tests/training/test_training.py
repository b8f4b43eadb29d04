import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import balanced_accuracy_score
from skorch.callbacks import Callback

from sklearn_gsm import Graph, GSMGNNClassifier
from sklearn_gsm.datasets import make_node_classification
from sklearn_gsm.selection import make_folds
from sklearn_gsm.targets import Classes, Labels


class Medoids(Callback):
    def on_epoch_end(self, net, **_):
        net.history.record("medoids", net.module_.memory.cells.centers.tolist())


def test_cells_refresh_every_100_epochs_and_return_with_the_best_weights(fit, data):
    def run(max_epochs):
        clf = GSMGNNClassifier.paper(
            max_epochs=max_epochs, patience=None, learning_rate=0.02, weight_decay=0, dropout=0
        )
        # Wrong training labels make the late epochs the bad ones.
        y = np.where(data.label_mask & (np.arange(150) % 3 == 0), (data.y + 1) % 3, data.y)
        clf.set_params(callbacks=[Medoids()], random_state=0)
        return fit(clf, y=y, validation_mask=~data.label_mask)

    clf = run(205)
    medoids = clf.history_[:, "medoids"]
    assert [epoch for epoch in range(1, 205) if medoids[epoch] != medoids[epoch - 1]] == [100, 200]
    best = max(row["epoch"] for row in clf.history_ if row["kept"])
    assert best < 100
    assert clf.memory_.medoids.tolist() == medoids[0]
    assert_array_equal(clf.predict_proba(data.X), run(best).predict_proba(data.X))


def test_patience_stops_training(fit, quick, data):
    clf = fit(quick(max_epochs=500, patience=5), validation_mask=~data.label_mask)
    assert clf.n_iter_ < 200
    assert min(clf.history_[-5:, "valid_brier"]) > min(clf.history_[:-5, "valid_brier"]) - 1e-4


def test_mini_batches_cover_the_labels_and_learn(fit, quick, data):
    clf = fit(quick(batch_size=16, memory_paths=("summary", "neighbors")))
    sizes = [batch.get("train_batch_size", 0) for batch in clf.history_[-1, "batches"]]
    assert (max(sizes), sum(sizes)) == (15, 45)
    assert clf.score(data.X, data.y) > 0.8


@given(st.lists(st.integers(0, 4), min_size=2, max_size=60), st.sampled_from([1, 200]))
def test_every_label_and_every_class_trains(classes, repeats):
    classes = np.repeat(classes, repeats)
    labels = Labels(np.arange(len(classes)), classes, np.ones(len(classes)), Classes(np.arange(5)))
    folds = make_folds(labels, np.random.default_rng(0))
    assert set().union(*(fold.train.rows for fold in folds)) == set(labels.rows)
    for train, held_out in folds:
        assert set(train.codes) == set(classes)
        assert sorted([*train.rows, *held_out.rows]) == labels.rows.tolist()


def fit_default(data, **parameters):
    clf = GSMGNNClassifier(random_state=0, **parameters)
    clf.fit(data.X, data.y, adjacency=data.adjacency, label_mask=data.label_mask)
    return clf, clf.score(data.X, data.y, label_mask=~data.label_mask)


def test_the_default_uses_edges_that_help():
    clf, accuracy = fit_default(make_node_classification(800, label_rate=0.1, random_state=0))
    assert accuracy > 0.9
    assert clf.choices_.edge_gain > 0.2
    assert clf.candidates_.share.sum() == pytest.approx(1)


def test_the_default_ignores_edges_that_are_noise():
    data = make_node_classification(
        800, homophily=0.25, class_sep=3, label_rate=0.1, random_state=0
    )
    clf, accuracy = fit_default(data)
    assert accuracy > 0.9
    assert clf.choices_.propagation == "none"
    assert clf.choices_.edge_gain < 0


@pytest.mark.parametrize("direction", ["out", "in"])
def test_the_useful_direction_is_found(direction):
    data = make_node_classification(500, n_features=8, label_rate=0.5, random_state=0)
    pointed_at = np.random.default_rng(0).integers(500, size=500)
    edges = sparse.csr_array((np.ones(500), (np.arange(500), pointed_at)), shape=(500, 500))
    data.y, data.adjacency = data.X[pointed_at, 0] > 0, edges if direction == "out" else edges.T
    clf, accuracy = fit_default(data, backbone="directed")
    assert clf.choices_.direction == direction
    assert accuracy > 0.9


def test_many_labels_find_a_column_that_the_reduction_drops():
    data = make_node_classification(
        1000, n_features=400, class_sep=0, label_rate=0.6, random_state=0
    )
    data.y = data.X[:, 0] > 0
    data.X[:, 0] = np.where(data.y, 0.7, -0.7)
    clf, accuracy = fit_default(data, max_epochs=40, n_memories=0)
    assert (
        clf.candidates_.accuracy["no edges, all columns"]
        > clf.candidates_.accuracy["no edges"] + 0.05
    )
    assert accuracy > 0.8


def test_votes_carry_labels_to_nodes_without_a_path():
    data = make_node_classification(
        1000, n_features=100, mean_degree=0, class_sep=3, random_state=0
    )
    (clf, accuracy), (_, without) = (
        fit_default(data, backbone="gcn", n_memories=n_memories) for n_memories in ("auto", 0)
    )
    assert clf.memory_.vote_share > 0.2
    assert accuracy > without + 0.02


def test_votes_that_know_nothing_cost_nothing():
    data = make_node_classification(
        1500, n_features=40, mean_degree=0, label_rate=0.5, random_state=0
    )
    data.y = data.X[:, 0] > 0
    (clf, accuracy), (_, without) = (
        fit_default(data, backbone="gcn", n_memories=n_memories) for n_memories in ("auto", 0)
    )
    assert clf.memory_.vote_share < 0.5
    assert accuracy > without - 0.015


def test_a_class_of_one_in_400_is_found_with_balanced_weights():
    rng = np.random.default_rng(0)
    y = np.arange(16_040) % 401 == 0
    X = rng.standard_normal((len(y), 10)) + y[:, None] * 1.2
    graph = Graph(X, make_node_classification(len(y), mean_degree=4, random_state=0).adjacency)
    clf = GSMGNNClassifier(class_weight="balanced", random_state=0)
    clf.fit(graph[:8020], y[:8020])
    assert balanced_accuracy_score(y[8020:], clf.predict(graph[8020:])) > 0.85


def test_class_weight_equals_the_same_sample_weight(fit, quick, data):
    by_class = fit(quick(backbone="auto", class_weight={0: 5, 1: 1, 2: 1})).predict_proba(data.X)
    by_row = fit(quick(backbone="auto"), sample_weight=np.where(data.y == 0, 5, 1))
    assert_allclose(by_class, by_row.predict_proba(data.X))
    assert by_class[:, 0].mean() > fit(quick(backbone="auto")).predict_proba(data.X)[:, 0].mean()


def test_a_weight_of_zero_equals_no_label(fit, quick, data):
    used = data.label_mask & ((data.y > 0) | (np.arange(150) < 60))
    weighted = fit(quick(class_weight="balanced"), label_mask=None, sample_weight=used)
    masked = fit(quick(class_weight="balanced"), label_mask=used)
    assert_array_equal(weighted.predict_proba(data.X), masked.predict_proba(data.X))


@pytest.mark.parametrize(
    ("clf", "floor"), [(GSMGNNClassifier(), 0.76), (GSMGNNClassifier.paper(), 0.7)]
)
def test_cora(cora, clf, floor):
    masks = {"label_mask": cora.train_masks[0], "validation_mask": cora.val_masks[0]}
    clf.set_params(random_state=0).fit(cora.X, cora.y, adjacency=cora.adjacency, **masks)
    assert clf.score(cora.X, cora.y, label_mask=cora.test_masks[0]) > floor
