"""The paths that large graphs take, on small graphs with lowered thresholds."""

import multiprocessing
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from skorch.history import History

from sklearn_gsm import Graph, GSMGNNClassifier, clear_cache, nn
from sklearn_gsm.datasets import make_node_classification
from sklearn_gsm.graph import Sampler
from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.selection._folds import EvaluationRows
from sklearn_gsm.targets import Classes, Fold, Labels

BACKBONES = ["auto", *(each.name for each in nn.BACKBONES)]


@pytest.mark.parametrize("kind", ["narrow", "wide", "sparse"])
def test_the_approximate_index_finds_most_neighbors(kind):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((3000, 9))
    if kind != "narrow":
        points = points @ rng.standard_normal((9, 300))
    if kind == "sparse":
        points = sparse.csr_array(np.maximum(points - 4, 0))
    rows = np.arange(0, 3000, 7)
    found, true = (cosine_neighbors(points, 10, rows, exact=exact) for exact in (False, True))
    assert np.mean([np.isin(a, b).mean() for a, b in zip(found, true, strict=True)]) > 0.95
    assert not (found == rows[:, None]).any()


def test_the_approximate_index_copes_with_identical_rows():
    found = cosine_neighbors(np.repeat(np.eye(3, 4, -1), 400, axis=0), 5, exact=False)
    assert (found != np.arange(1200)[:, None]).all()
    assert_array_equal(found[400:] // 400, np.repeat([1, 2], 2000).reshape(-1, 5))


def test_the_index_is_built_apart_on_the_run_time_path_whatever_python_prints(tmp_path):
    """This Faiss is found only through sys.path, and reports what its process has imported."""
    (tmp_path / "sitecustomize.py").write_text("print('Welcome')")
    (tmp_path / "later").mkdir()
    (tmp_path / "later" / "faiss.py").write_text(
        "import sys\nraise ImportError(f'torch is loaded: {\"torch\" in sys.modules}')"
    )
    script = (
        "import sys, numpy; from sklearn_gsm.nn import cosine_neighbors as search\n"
        "points = numpy.random.default_rng(0).random((600, 4))\n"
        "print(search(points, 3, exact=False).shape, 'faiss' in sys.modules)\n"
        "sys.path.insert(0, 'later'); search(points + 1, 3, exact=False)"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    options = {"env": os.environ | {"PYTHONPATH": path}, "capture_output": True, "text": True}
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, **options)
    assert "(600, 3) False" in result.stdout
    assert "ImportError: torch is loaded: False" in result.stderr


def test_the_index_works_in_a_process_that_may_start_no_other(monkeypatch):
    points = np.random.default_rng(1).standard_normal((600, 4))
    expected = cosine_neighbors(points, 3, exact=False)
    clear_cache()
    monkeypatch.setattr(multiprocessing.current_process(), "_config", {"daemon": True})
    assert np.mean(cosine_neighbors(points, 3, exact=False) == expected) > 0.95


def test_one_node_past_the_limit_leaves_all_voters():
    labels = Labels(np.arange(2), np.arange(2), np.ones(2), Classes(np.arange(2)))
    drawn = EvaluationRows.draw([Fold(labels, labels)], 50_001, 50_000, np.random.default_rng(0))
    assert len(drawn.rows) >= 50_000


@given(st.integers(0, 2**16), st.integers(1, 12))
def test_sampled_edges_are_real_and_right_on_average(seed, fan_out):
    matrix = sparse.random_array((8, 20), density=0.5, random_state=seed, format="csr")
    sampler, rows = Sampler(np.random.default_rng(seed)), np.arange(8).repeat(1000)
    taken = sampler.take(matrix, rows, fan_out).toarray()
    assert_array_equal((taken > 0).sum(axis=1), np.minimum(np.diff(matrix.indptr), fan_out)[rows])
    assert not taken[matrix[rows].toarray() == 0].any()
    assert_allclose(taken.reshape(8, 1000, 20).mean(axis=1), matrix.toarray(), rtol=0.6)


@pytest.mark.parametrize("backbone", BACKBONES)
def test_a_heavy_graph_switches_to_batches_and_still_learns(monkeypatch, backbone):
    monkeypatch.setattr("sklearn_gsm.utils.thresholds.MAX_HIDDEN_VALUES", 1000)
    data = make_node_classification(1500, mean_degree=30, label_rate=0.8, random_state=0)
    clf = GSMGNNClassifier(backbone, max_epochs=10, n_layers=2, random_state=0)
    clf.fit(data.X, data.y, adjacency=data.adjacency, label_mask=data.label_mask)
    assert clf.history_[-1, "train_batch_count"] > 1
    assert clf.score(data.X, data.y, label_mask=~data.label_mask) > 0.9


@pytest.mark.parametrize("backbone", BACKBONES)
def test_features_read_in_blocks_give_the_same_prediction(fit, quick, data, monkeypatch, backbone):
    clf = fit(quick(backbone=backbone, memory_paths=("summary", "neighbors", "votes")))
    other = Graph(data.X[:140], data.adjacency[:140, :140])
    expected = clf.predict_proba(other)
    clear_cache()
    for limit in ("utils._blocks._BLOCK_ENTRIES", "utils.thresholds.MAX_COPIED"):
        monkeypatch.setattr(f"sklearn_gsm.{limit}", 100)
    assert_allclose(clf.predict_proba(other), expected, atol=1e-4)
    monkeypatch.setattr("sklearn_gsm.utils.thresholds.MAX_GATHERED", 100)
    monkeypatch.setattr("sklearn_gsm.utils.thresholds.FEW_ROWS_SHARE", 1)
    assert_allclose(clf.predict_proba(other[:9]), expected[:9], atol=1e-4)


def test_memory_mapped_features_are_not_copied_whole(tmp_path):
    data = make_node_classification(40_000, n_features=4, label_rate=0.005, random_state=0)
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (40_000, 2000))
    for start in range(0, 40_000, 1000):
        X[start : start + 1000] = np.tile(data.X[start : start + 1000], 500)
    clf = GSMGNNClassifier("gcn", n_memories=0, max_epochs=3, random_state=0)
    tracemalloc.start()
    clf.fit(X, data.y, adjacency=data.adjacency, label_mask=data.label_mask)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * X.nbytes
    assert clf.score(X, data.y) > 0.5


def test_a_hub_stays_within_the_cap():
    leaves = np.arange(1, 5001)
    star = sparse.csr_array((np.ones(5000), (0 * leaves, leaves)), shape=(5001, 5001))
    X = np.random.default_rng(0).standard_normal((5001, 4))
    clf = GSMGNNClassifier.paper(n_hops=2, max_epochs=2, random_state=0)
    clf.fit(Graph(X, star + star.T)[:50], X[:50, 0] > 0)
    assert {len(members) for members in clf.memory_.members} == {128}


def test_sizes_past_the_indices_are_refused():
    with pytest.raises(ValueError, match="past the limit"):
        Graph(None, sparse.coo_array((2**31, 2**31)))


def test_a_fit_that_cannot_fit_in_memory_is_refused(fit, quick):
    with pytest.raises(MemoryError, match="fewer columns"):
        fit(quick(hidden_size=8192), X=sparse.csr_array((150, 10**9)))


def test_late_reads_give_the_same_model_and_read_nothing_between(fit, data, monkeypatch):
    """What a GPU does, on the CPU."""

    def run():
        clf = GSMGNNClassifier.paper(max_epochs=115, patience=None, random_state=0, device="cpu")
        return fit(clf, validation_mask=~data.label_mask)

    expected, reads, epoch, begin = run(), set(), [0], History.new_epoch
    monkeypatch.setattr("sklearn_gsm.training._trainer.epochs_between_reads", lambda *_, **__: 10)
    monkeypatch.setattr(History, "new_epoch", lambda self: begin(self) or epoch.append(len(self)))
    for name in ("item", "tolist", "numpy", "__bool__", "__float__", "__int__"):
        original = getattr(torch.Tensor, name)

        def noted(*arguments, original=original):
            reads.add(epoch[-1])
            return original(*arguments)

        monkeypatch.setattr(torch.Tensor, name, noted)
    late = run()
    # The first epoch puts the cells on the device, and the refresh before the 101st picks others.
    assert reads <= {0, 1, 101, 115, *range(10, 115, 10)}
    assert 50 in reads
    assert late.history_[:, "valid_brier"] == expected.history_[:, "valid_brier"]
    assert_array_equal(late.predict_proba(data.X), expected.predict_proba(data.X))
