"""The probe, the blend and the votes, against their formulas in plain NumPy."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit, softmax
from sklearn.preprocessing import normalize

from sklearn_gsm import Graph, GSMGNNClassifier, GSMGNNRegressor
from sklearn_gsm.graph import Relation
from sklearn_gsm.memory import VoteTable
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.selection import Probe
from sklearn_gsm.selection._blend import best_share
from sklearn_gsm.targets import Classes, Fold, Labels, MultiLabel, Numbers
from sklearn_gsm.training import ProcessGroup, Trainer

CPU = torch.device("cpu")
seeds, kinds = st.integers(0, 2**16), st.sampled_from([Classes, MultiLabel, Numbers])


def random_labels(kind, size, rng):
    values = {
        Classes: rng.permutation(size) % 3,
        MultiLabel: rng.integers(2, size=(size, 3)),
        Numbers: rng.standard_normal((size, 3)),
    }[kind]
    weights = rng.uniform(0.5, 2, size)
    target = kind.fit(values, weights, values)
    return Labels(np.arange(size), target.encode(values, values), weights, target)


@given(seeds, kinds, st.booleans())
def test_the_probes_left_out_predictions_equal_refits(seed, kind, is_sparse):
    rng = np.random.default_rng(seed)
    labels, X = random_labels(kind, 16, rng), rng.standard_normal((16, 5)) + 1
    train = labels[:12]
    probe = Probe(train, labels[12:], Trainer(CPU, rng, False, ProcessGroup()))
    found = probe.predict(probe.kernel(sparse.csr_array(X) if is_sparse else X))

    X = X - X[:12].mean(axis=0)
    X /= np.sqrt(np.square(X).sum(axis=1).mean())
    X /= np.sqrt(np.square(X).sum(axis=1, keepdims=True) + 0.25)
    prior = train.shares @ train.matrix
    for row in range(16):
        weighted = X[:12].T * 12 * train.shares * (np.arange(12) != row)
        slopes = np.linalg.solve(weighted @ X[:12] + np.eye(5), weighted @ (train.matrix - prior))
        assert_allclose(found[row], prior + X[row] @ slopes, atol=1e-4)


def plain_matches(descriptors, keys):
    pairs = zip(descriptors.values(), keys, strict=False)
    return np.hstack([softmax(10 * normalize(view) @ key.T, axis=1) for view, key in pairs]) / 2


@given(seeds, kinds)
def test_votes_are_the_cells_means_of_training_labels_and_of_other_predictions(seed, kind):
    rng = np.random.default_rng(seed)
    views = {name: rng.standard_normal((30, 4), dtype=np.float32) for name in ("own", "diffused")}
    graph = PreparedGraph(views["own"], [Relation(sparse.csr_array((30, 30)))], CPU)
    labels, centers, P = random_labels(kind, 10, rng), np.array([3, 17]), rng.random((2, 30, 3))
    folds = [Fold(labels[:6], labels[6:]), Fold(labels[4:], labels[:4])]
    table = VoteTable(graph.with_descriptors(views), np.arange(30), centers, 5)
    found = table.tally(torch.tensor(P).float(), folds)

    groups = [np.argsort(-normalize(v)[centers] @ normalize(v).T)[:, :6] for v in views.values()]
    keys = [normalize(v[g].mean(axis=1)) for v, g in zip(views.values(), groups, strict=True)]
    S = plain_matches(views, keys)
    for votes, fold, tallies in zip(P, folds, found, strict=True):
        votes[fold.train.rows] = fold.train.matrix
        assert_allclose(tallies, S.T @ votes / S.sum(axis=0)[:, None], atol=1e-4)


@pytest.mark.parametrize("kind", [Classes, MultiLabel, Numbers])
def test_a_prediction_is_the_calibrated_blend_of_members_and_votes(data, kind):
    y = {Classes: data.y, MultiLabel: data.y[:, None] > [0, 1], Numbers: data.y * 10.0}[kind]
    estimator = (GSMGNNRegressor if kind is Numbers else GSMGNNClassifier)(
        max_epochs=6, memory_paths=("labels", "votes"), random_state=0
    )
    fitted = Graph(data.X, data.adjacency)
    model = estimator.fit(fitted[data.label_mask], y[data.label_mask])._model
    # The formula must hold for any shares, so none is left at 0 or 1.
    model.votes.share, target = 0.3, model.target
    assert len(model.members) > 1
    link, inverse = {
        Classes: (lambda scores: softmax(scores, axis=1), np.log),
        MultiLabel: (
            lambda s: expit(s + target.prior_logits),
            lambda p: logit(p) - target.prior_logits,
        ),
        Numbers: (np.asarray, np.asarray),
    }[kind]

    other, rows = fitted.with_features(data.X + 0.01), np.arange(150)
    graph = model.prepare(estimator._transform(other, None).prepare(), rows, model.members, True)
    blend = 0
    for member in model.members:
        scores = member.candidate.predict(member.states, graph, rows, target)
        by_fold = [link(each.numpy() / member.temperature) for each in scores]
        blend += member.share * np.mean(by_fold, axis=0)
    votes = plain_matches(graph.descriptors, model.votes.keys) @ model.votes.tallies
    expected = link(inverse(0.7 * blend + 0.3 * votes) / model.temperature)
    if kind is Numbers:
        expected = y[data.label_mask].mean() + y[data.label_mask].std() * expected[:, 0]
    assert_allclose(
        getattr(estimator, "predict_proba", estimator.predict)(other), expected, atol=1e-4
    )


def test_the_best_share_weighs_independent_errors_by_their_precision():
    rng = np.random.default_rng(0)
    labels = random_labels(Numbers, 3000, rng)
    base, addition = (
        torch.tensor(labels.matrix + rng.normal(0, size, (3000, 3))) for size in (0.1, 0.2)
    )
    assert best_share(base, addition, labels, rng) == pytest.approx(0.2, abs=0.02)
    assert best_share(base, 2 * base - torch.tensor(labels.matrix), labels, rng) == 0


@pytest.mark.parametrize("kind", [Classes, MultiLabel, Numbers])
def test_the_temperature_undoes_overconfidence(kind):
    rng = np.random.default_rng(0)
    target, scores = random_labels(kind, 50, rng).target, torch.tensor(rng.normal(0, 1, (5000, 3)))
    means = target.link(scores).numpy()
    codes = {
        Classes: lambda: rng.multinomial(1, means).argmax(axis=1),
        MultiLabel: lambda: rng.binomial(1, means),
        Numbers: lambda: target.in_units(rng.normal(means, 0.5)),
    }[kind]()
    labels = Labels(np.arange(5000), codes, np.ones(5000), target)
    assert target.fit_temperature(3 * scores, labels) == pytest.approx(3, rel=0.06)
