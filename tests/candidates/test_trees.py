import pickle
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from sklearn_gsm import Graph, GraphClassifier, GSMGNNClassifier, GSMGNNRegressor
from sklearn_gsm.candidates._boosted_trees import MAX_LEAVES, BoostedTrees
from sklearn_gsm.datasets import make_node_classification

X = np.random.default_rng(0).standard_normal((1200, 50))
BRIEF = {"max_epochs": 20, "random_state": 0}


@settings(max_examples=10)
@given(
    st.integers(0, 2**16), st.integers(2, MAX_LEAVES), st.sampled_from([1, 20, 500]), st.booleans()
)
def test_plain_arrays_predict_as_scikit_learn_does(seed, n_leaves, leaf_size, is_classifier):
    rng = np.random.default_rng(seed)
    points = rng.integers(-20, 20, (400, 4)).astype(np.float32)
    y = points[:, 0] * points[:, 1] + rng.normal(0, 50, 400)
    kind = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
    model = kind(max_iter=8, max_leaf_nodes=n_leaves, min_samples_leaf=leaf_size)
    model.fit(points[:200], y[:200] > 0 if is_classifier else y[:200])
    expected = model.decision_function(points) if is_classifier else model.predict(points)
    assert_allclose(BoostedTrees.from_sklearn(model).predict(points.T), expected, atol=1e-4)


def test_a_threshold_on_one_of_50_columns_is_found_explained_and_saved_as_arrays():
    y = X[:, 7] > 0.3
    saved = pickle.dumps(GSMGNNClassifier(**BRIEF).fit(X[:200], y[:200]))
    clf = pickle.loads(saved)
    assert b"_hist_gradient_boosting" not in saved
    assert clf.score(X[200:], y[200:]) > 0.98
    assert clf.candidates_.share.idxmax() == "boosted trees"
    assert clf.embed(X[:2]).shape == (2, 64)
    row = 200 + X[200:, 7].argmax()
    features = clf.explain(X[[row]]).features
    assert features.index[0] == 7
    assert features.iloc[0] > 0.8 * features.abs().sum()


@pytest.mark.parametrize("kind", ["classes", "labels", "numbers"])
def test_trees_serve_every_target(kind):
    steps = np.digitize(X[:, 3], [-0.5, 0.5])
    y = {"classes": steps, "labels": np.c_[X[:, :2] > 1, X[:, 0] > 9], "numbers": steps % 2 * 5.0}[
        kind
    ]
    model = (GSMGNNRegressor if kind == "numbers" else GSMGNNClassifier)(**BRIEF)
    assert model.fit(X[:400], y[:400], np.arange(400) % 3 + 1).score(X[400:], y[400:]) > 0.93


def test_within_groups_no_label_reaches_its_own_prediction():
    """With leave-one-out means, a row's label could be read off its group's."""
    graph = Graph(X[:, :2], sparse.block_diag([sparse.csr_array(1 - np.eye(30))] * 40))
    y, known = np.random.default_rng(0).random(1200) < 0.5, np.arange(1200) % 3 > 0
    clf = GSMGNNClassifier(**BRIEF).fit(graph[known], y[known])
    table = clf.candidates_.loc[["boosted trees with labels", "labelled memory", "blend"]]
    assert (np.abs(table.auc - 0.5) < 2 / np.sqrt(table.n_held_out)).all()
    assert np.abs(clf.predict_proba(graph[~known]) - 0.5).mean() < 0.06


def test_copies_of_a_row_share_a_fold():
    """One draw of so few coin flips can be partly predictable by chance, so there are three."""
    copies, draws = X[:150, :4].repeat(3, axis=0), np.random.default_rng(0).random((3, 150)) < 0.5
    fits = [GSMGNNClassifier(**BRIEF).fit(copies, y.repeat(3)) for y in draws]
    assert np.mean([clf.candidates_.accuracy["blend"] for clf in fits]) < 0.65
    assert np.mean([clf.predict_proba(X[150:, :4]).max(axis=1) for clf in fits]) < 0.62


def test_trees_that_need_no_labels_serve_another_graph_too():
    first, second = (make_node_classification(300, random_state=seed).adjacency for seed in (0, 1))
    clf = GSMGNNClassifier(**BRIEF).fit(Graph(X[:300], first), X[:300, 0] > 0)
    assert clf.memory_.gate["labels"] < 0.1
    with warnings.catch_warnings(action="ignore"):
        assert clf.score(Graph(X[300:600], second), X[300:600, 0] > 0) > 0.98


def test_subtree_counts_find_a_rare_pattern_in_whole_graphs():
    rng = np.random.default_rng(0)
    atoms = rng.integers(6, size=(300, 12))
    y = np.array([(row[:-1] + row[1:] == 1).any() for row in atoms])  # Atom 0 is next to atom 1.
    graphs = [Graph(np.eye(6)[row], np.eye(12, k=1) + np.eye(12, k=-1)) for row in atoms]
    clf = pickle.loads(
        pickle.dumps(GraphClassifier(max_epochs=1, random_state=0).fit(graphs[:220], y[:220]))
    )
    assert clf.candidates_.share["subtree counts"] > 0.7
    assert clf.score(graphs[220:], y[220:]) > 0.75
    order = rng.permutation(12)
    shuffled = Graph(graphs[0].features[order], graphs[0].adjacency[order][:, order])
    assert_allclose(clf.predict_proba([shuffled]), clf.predict_proba(graphs)[:1], atol=1e-5)
