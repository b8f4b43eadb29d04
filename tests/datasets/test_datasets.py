import numpy as np
import pytest

from sklearn_gsm.datasets import load_npz, make_node_classification


@pytest.mark.parametrize("homophily", [0.1, 0.9])
def test_a_generated_graph_has_the_properties_asked_for(homophily):
    data = make_node_classification(
        4000, mean_degree=12, homophily=homophily, label_rate=0.1, random_state=0
    )
    sources, targets = data.adjacency.nonzero()
    assert np.mean(data.y[sources] == data.y[targets]) == pytest.approx(homophily, abs=0.02)
    assert len(sources) / 4000 == pytest.approx(12, abs=0.2)
    assert np.bincount(data.y[data.label_mask]).tolist() == [100] * 4
    assert (data.adjacency != data.adjacency.T).nnz == 0
    assert not data.adjacency.diagonal().any()


def test_degrees_can_be_heavy_tailed():
    plain, heavy = (
        make_node_classification(4000, degree_exponent=exponent, random_state=0).adjacency.sum(1)
        for exponent in (None, 2.3)
    )
    assert heavy.max() > 10 * plain.max()


def test_npz_round_trip(tmp_path, data):
    parts = {
        f"{name}_{part}": getattr(data.adjacency, part)
        for name in ("adj", "attr")
        for part in ("data", "indices", "indptr", "shape")
    }
    np.savez(tmp_path / "graph.npz", labels=data.y, **parts)
    loaded = load_npz(tmp_path / "graph.npz")
    assert (loaded.adjacency != data.adjacency).nnz == 0
    np.testing.assert_array_equal(loaded.y, data.y)
    assert loaded.train_masks is None


def test_another_npz_is_refused(tmp_path):
    np.savez(tmp_path / "other.npz", x=np.ones(3))
    with pytest.raises(ValueError, match=r"lacks.*adj_data"):
        load_npz(tmp_path / "other.npz")


def test_cora_has_its_published_sizes(cora):
    assert (cora.X.shape, cora.adjacency.nnz) == ((2708, 1433), 10556)
    assert cora.train_masks.shape == (5, 2708)
