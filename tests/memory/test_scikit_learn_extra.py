"""Runs in tox's "extra" environment, which fails if these tests would skip."""

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import pairwise_distances

from sklearn_gsm import GSMGNNClassifier
from sklearn_gsm.memory import choose_medoids

extra = pytest.importorskip("sklearn_extra.cluster", exc_type=ImportError)


@pytest.mark.parametrize("name", ["KMedoids", "CLARA"])
def test_the_clusterers_medoids_become_the_cells(fit, data, name):
    clusterer = getattr(extra, name)(n_clusters=4, random_state=0)
    clf = fit(GSMGNNClassifier.paper(clusterer=clusterer, max_epochs=3, preprocessing=None))
    assert not hasattr(clusterer, "medoid_indices_")
    assert set(clf.memory_.medoids) == set(clusterer.fit(data.X).medoid_indices_)


@pytest.mark.parametrize("name", ["KMedoids", "CLARA"])
def test_n_memories_sets_the_number_of_clusters_also_at_a_refresh(fit, name):
    parameters = {"n_memories": 5, "max_epochs": 102, "patience": None, "random_state": 0}
    clf = fit(GSMGNNClassifier.paper(clusterer=getattr(extra, name)(), **parameters))
    assert len(clf.memory_.medoids) == 5


@pytest.mark.parametrize(
    "points", [load_digits().data[:400], make_blobs(400, 5, centers=20, random_state=0)[0]]
)
def test_built_in_medoids_cost_about_as_little_as_pam(points):
    def cost(medoids):
        return pairwise_distances(points, points[medoids]).min(axis=1).sum()

    ours = cost(choose_medoids(points, 10, np.random.default_rng(0)))
    assert ours <= 1.05 * cost(extra.KMedoids(10, method="pam").fit(points).medoid_indices_)
