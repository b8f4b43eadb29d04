import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from sklearn_gsm.memory import MAX_CELL_SIZE, choose_medoids, cut_cells

rng = np.random.default_rng


def test_each_blob_gets_its_most_central_point():
    points, blob = make_blobs(200, centers=[[0, 0], [50, 0], [0, 50]], random_state=0)
    distances = np.linalg.norm(points[:, None] - points, axis=2) * (blob[:, None] == blob)
    central = [np.where(blob == b, distances.sum(axis=1), np.inf).argmin() for b in range(3)]
    assert choose_medoids(points, 3, rng(0)).tolist() == sorted(central)


def test_identical_points_give_distinct_medoids():
    assert len(set(choose_medoids(np.ones((30, 2)), 5, rng(0)))) == 5


def test_a_clusterer_without_medoids_is_refused(fit, quick):
    with pytest.raises(TypeError, match="medoid_indices_"):
        fit(quick(clusterer=KMeans()))


@pytest.mark.parametrize(("n_hops", "expected"), [(1, [2, 3]), (2, [2, 3, 4])])
def test_an_ego_graph_follows_outgoing_edges(n_hops, expected):
    path = sparse.eye_array(6, k=1, format="csr")
    cells = cut_cells(np.arange(6.0)[:, None], path, np.array([2]), n_hops, rng(0))
    assert cells.features.ravel().tolist() == expected
    np.testing.assert_array_equal(cells.adjacency.toarray(), np.eye(len(expected), k=1))


def test_a_hubs_ego_graph_is_capped():
    spokes = sparse.csr_array((np.ones(999), (np.zeros(999), np.arange(1, 1000))), (1000, 1000))
    cells = cut_cells(np.ones((1000, 1)), spokes + spokes.T, np.array([0, 5]), 2, rng(0))
    assert np.diff(cells.offsets).tolist() == [MAX_CELL_SIZE] * 2
    assert cells.nodes[MAX_CELL_SIZE:][:2].tolist() == [5, 0]
