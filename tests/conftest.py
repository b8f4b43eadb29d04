import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from matplotlib import pyplot
from scipy import sparse

from sklearn_gsm import GSMGNNClassifier
from sklearn_gsm.datasets import load_npz, make_node_classification

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

os.environ["MPLBACKEND"] = "Agg"  # for the examples' own processes
pyplot.switch_backend("Agg")
ROOT = Path(__file__).parent.parent


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def data_folder():
    """Real graphs. Tests that need them skip, unless SKLEARN_GSM_DATA says where they must be."""
    if named := os.environ.get("SKLEARN_GSM_DATA"):
        assert Path(named, "cora.npz").exists(), f"SKLEARN_GSM_DATA={named} has no cora.npz"
        return Path(named)
    folder = ROOT.parent / "shared" / "data"
    if not folder.exists():
        pytest.skip("set SKLEARN_GSM_DATA to a folder of real graphs")
    return folder


@pytest.fixture(scope="session")
def cora(data_folder):
    return load_npz(data_folder / "cora.npz")


@pytest.fixture
def data():
    return make_node_classification(
        150, n_features=8, n_classes=3, mean_degree=6, label_rate=0.3, class_sep=2, random_state=0
    )


@pytest.fixture
def quick():
    """Makes a classifier that trains one short network."""

    def make(**parameters):
        brief = {"backbone": "gcn", "max_epochs": 8, "random_state": 0, "device": "cpu"}
        return GSMGNNClassifier(**(brief | parameters))

    return make


@pytest.fixture
def fit(data, quick):
    """Fits a quick classifier, or the given one, on ``data`` with any argument replaced."""

    def run(classifier=None, **replaced):
        arguments = {"X": data.X, "y": data.y, "adjacency": data.adjacency}
        arguments |= {"label_mask": data.label_mask} | replaced
        return (quick() if classifier is None else classifier).fit(**arguments)

    return run


@pytest.fixture(params=["undirected", "directed", "weighted"])
def adjacency(request, data):
    """The edges of ``data``; in part one-way; and with weights and self-loops too."""
    if request.param == "undirected":
        return data.adjacency
    rng = np.random.default_rng(0)
    matrix = data.adjacency.toarray() * (rng.random(data.adjacency.shape) < 0.5)
    if request.param == "weighted":
        matrix[np.arange(20), np.arange(20)] = 1
        matrix *= rng.uniform(0.2, 3, matrix.shape)
    return sparse.csr_array(matrix)
