import copy
import random
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks
from skorch.callbacks import Callback, EarlyStopping, EpochScoring, LRScheduler
from torch_geometric.nn import GATv2Conv, GCNConv, GraphConv, SAGEConv

from sklearn_gsm import Graph, GSMGNNClassifier, nn

BACKBONES = ["auto", *(each.name for each in nn.BACKBONES), GraphConv]
ALL_PATHS = ("summary", "neighbors", "votes", "labels")
REPEATED_ROWS = "Repeating a row changes the graph, so it is not the same as weighting it."


@parametrize_with_checks(
    [GSMGNNClassifier(max_epochs=12), GSMGNNClassifier.paper(max_epochs=12, learning_rate=0.05)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": REPEATED_ROWS,
        "check_sample_weight_equivalence_on_sparse_data": REPEATED_ROWS,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_every_backbone_learns_with_every_path(fit, quick, data, backbone):
    clf = fit(quick(backbone=backbone, memory_paths=ALL_PATHS, max_epochs=25))
    assert clf.score(data.X, data.y, label_mask=~data.label_mask) > 0.75
    assert_array_equal(clf.transduction_, clf.predict(data.X))


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_prediction_depends_neither_on_node_order_nor_on_the_rows_asked_for(
    fit, quick, data, adjacency, backbone
):
    clf = fit(quick(backbone=backbone, memory_paths=ALL_PATHS, max_epochs=3), adjacency=adjacency)
    order = np.random.default_rng(0).permutation(150)
    shuffled, rows = Graph(data.X[order], adjacency[order][:, order]), [7, 3, 7, 120]
    assert_allclose(clf.predict_proba(shuffled), clf.predict_proba(data.X)[order], atol=1e-4)
    assert_allclose(clf.predict_proba(shuffled[rows]), clf.predict_proba(shuffled)[rows], atol=1e-5)
    assert_allclose(clf.embed(shuffled[rows]), clf.embed(data.X)[order][rows], atol=1e-4)


@pytest.mark.parametrize("n_layers", [1, 3])
@pytest.mark.parametrize("backbone", BACKBONES[1:])
def test_given_sizes_hold(fit, quick, data, backbone, n_layers):
    clf = quick(backbone=backbone, n_layers=n_layers, hidden_size=7, memory_paths=ALL_PATHS)
    clf = fit(clf.set_params(max_epochs=3, patience=None))
    assert (clf.embed(data.X).shape, clf.n_iter_) == ((150, 7), 3)


@pytest.mark.parametrize("backbone", BACKBONES)
@pytest.mark.parametrize("pair", [[[0, 1], [0, 0]], [[0, 3], [3, 0]]])
def test_a_separate_component_changes_no_prediction(fit, quick, data, adjacency, backbone, pair):
    clf = fit(quick(backbone=backbone, max_epochs=2), adjacency=adjacency)
    grown = Graph(np.vstack([data.X, data.X[:2]]), sparse.block_diag([adjacency, np.array(pair)]))
    assert_allclose(clf.predict_proba(grown[:150]), clf.predict_proba(data.X), atol=1e-4)


def test_both_calling_styles_give_the_same_model(fit, quick, data):
    graph, mask = Graph(data.X, data.adjacency), data.label_mask
    clf = quick().fit(graph[mask], data.y[mask])
    assert_array_equal(clf.predict_proba(graph[~mask]), fit().predict_proba(data.X)[~mask])


@pytest.mark.parametrize(
    "start", [{"memory_paths": "votes"}, {"backbone": "auto"}, {"memory_paths": ALL_PATHS[:2]}]
)
@pytest.mark.parametrize(
    "change", [{"n_memories": 0}, {"n_memories": 4}, {"n_neighbors": 3}, {"dropout": 0.1}]
)
def test_a_given_parameter_reaches_the_model(fit, quick, data, start, change):
    base, changed = (fit(quick(**({"n_memories": 9} | start | c))) for c in ({}, change))
    assert np.abs(base.predict_proba(data.X) - changed.predict_proba(data.X)).max() > 1e-5


def test_memory_describes_ego_graphs_by_id(quick, data):
    graph = Graph(data.X, data.adjacency, ids=np.arange(150) + 1000)
    memory = quick(n_memories=5, memory_paths=ALL_PATHS).fit(graph, data.y).memory_
    assert len(memory.medoids) == 5
    for medoid, members in zip(memory.medoids, memory.members, strict=True):
        assert set(members) == {medoid, *(data.adjacency[[medoid - 1000]].indices + 1000)}
    assert_allclose(memory.votes.sum(axis=1), 1, atol=1e-5)
    assert sum(memory.gate.values()) == pytest.approx(1)
    assert quick(n_memories=0).fit(graph, data.y).memory_ is None


@pytest.mark.parametrize(
    "change", [lambda X: X[::-1], lambda X: X[:9], lambda X: X[[1, 0, *range(2, 150)]]]
)
def test_other_rows_need_their_own_edges(fit, data, change):
    with pytest.raises(ValueError, match=r"predict\(X, adjacency=A\)"):
        fit().predict(change(data.X))


def test_changing_the_callers_objects_after_fit_does_not_change_the_model(fit, data):
    X, clf = data.X.copy(), fit()
    expected = clf.embed(X)
    data.X[:], data.adjacency.data[:] = 0, 5
    assert_array_equal(clf.embed(X), expected)


def test_other_columns_get_scikit_learns_errors(fit, data):
    frame = pd.DataFrame(data.X).add_prefix("x")
    clf = fit(X=frame)
    assert clf.feature_names_in_.tolist() == frame.columns.tolist()
    with pytest.raises(ValueError, match="same order"):
        clf.predict(frame.iloc[:, ::-1], adjacency=data.adjacency)
    with pytest.raises(ValueError, match="has 7 features"):
        fit().predict(data.X[:, 1:], adjacency=data.adjacency)


@pytest.mark.parametrize(
    "parameters",
    [
        {"backbone": "GCN"},
        {"backbone": GCNConv(2, 2)},
        {"n_memories": -1},
        {"n_neighbors": 0},
        {"n_hops": 3},
        {"memory_paths": ["vote"]},
        {"dropout": 1},
        {"max_epochs": 2.5},
        {"preprocessing": "standard"},
        {"class_weight": "equal"},
        {"device": "cuda:99"},
    ],
)
def test_bad_parameters_are_named(fit, quick, parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        fit(quick(**parameters))


def test_a_layer_without_edge_weights_is_refused_on_a_weighted_graph(fit, quick, data):
    with pytest.raises(ValueError, match="takes no edge_weight"):
        fit(quick(backbone=SAGEConv), adjacency=data.adjacency + sparse.triu(data.adjacency))


def test_a_layer_of_another_width_is_refused(fit, quick):
    with pytest.raises(ValueError, match="concat=False"):
        fit(quick(backbone=lambda n_in, n_out: GATv2Conv(n_in, n_out, heads=2)))


class Trouble(Callback):
    def __init__(self, error):
        self.error = error

    def on_epoch_end(self, net, **_):
        if len(net.history) == 2:
            raise self.error


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError])
def test_an_interrupted_fit_is_raised_and_leaves_the_estimator_as_it_was(fit, quick, data, error):
    fresh, fitted = quick(), fit()
    expected = fitted.predict_proba(data.X)
    for clf in (fresh, fitted):
        with pytest.raises(error):
            fit(clf.set_params(callbacks=[Trouble(error)]), X=data.X[:, :3], y=data.y % 2)
    with pytest.raises(NotFittedError):
        fresh.predict(data.X)
    assert not [name for name in vars(fresh) if name.endswith("_")]
    assert_array_equal(fitted.predict_proba(data.X), expected)


@pytest.mark.parametrize("rate", [1e6, 1e30])
def test_divergence_is_raised(fit, quick, rate):
    with pytest.raises(ValueError, match="diverged"):
        fit(quick(learning_rate=rate, memory_paths=ALL_PATHS))


def test_skorchs_own_callbacks_work(fit, quick):
    callbacks = [
        EpochScoring("accuracy", lower_is_better=False),
        LRScheduler("StepLR", step_size=1),
        EarlyStopping("valid_brier", patience=3, threshold=0.99, load_best=True, sink=len),
    ]
    clf = fit(quick(callbacks=callbacks, max_epochs=50, memory_paths=ALL_PATHS))
    assert clf.n_iter_ <= 4
    assert 0 < clf.history_[-1, "accuracy"] <= 1
    assert clf.history_[1, "event_lr"] == pytest.approx(0.001)


def test_only_verbose_prints(fit, quick, capsys):
    fit()
    assert capsys.readouterr() == ("", "")
    fit(quick(backbone="auto", verbose=1))
    (bar,) = capsys.readouterr().err.rstrip("\n").split("\n")
    percentages = list(map(int, re.findall(r"(\d+)%\|", bar)))
    assert percentages == sorted(percentages)
    assert re.search(r"100%.* left: done", bar.split("\r")[-1])


def test_a_seed_repeats_in_a_new_process():
    script = (
        "from sklearn_gsm import *; d = datasets.make_node_classification(120, random_state=0);"
        "clf = GSMGNNClassifier(max_epochs=4, device='cpu', random_state=3,"
        "memory_paths={'votes', 'summary', 'neighbors'});"
        "print(clf.fit(d.X, d.y, adjacency=d.adjacency).predict_proba(d.X).tolist())"
    )
    runs = [subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)]
    assert runs[0] == runs[1]


def test_global_state_is_neither_read_nor_changed(fit, quick, data):
    def state():
        numpy_state = np.random.get_state()[1:3]  # noqa: NPY002
        return str(
            (
                torch.get_rng_state().tolist(),
                *map(np.ndarray.tolist, map(np.array, numpy_state)),
                random.getstate(),
                torch.get_num_threads(),
            )
        )

    def run(seed):
        clf = fit(quick(backbone="auto", random_state=seed), X=np.round(data.X))
        return clf.predict_proba(data.X, adjacency=data.adjacency)

    before, expected = state(), run(0)
    assert state() == before
    torch.manual_seed(99)
    with torch.no_grad(), sklearn.config_context(transform_output="pandas"):
        assert_array_equal(run(0), expected)
    assert not np.array_equal(run(1), expected)


def test_fit_changes_no_parameter(fit, quick):
    clf = quick(memory_paths=["votes"], class_weight={0: 1, 1: 2, 2: 1})
    before = copy.deepcopy(clf.get_params())
    assert fit(clf).get_params() == before
