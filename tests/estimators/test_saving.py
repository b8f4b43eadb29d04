import copy
import inspect
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from torch_geometric.nn import GraphConv

import sklearn_gsm
from sklearn_gsm import Graph, GSMGNNClassifier

FIXTURES = sorted((Path(__file__).parent.parent / "fixtures").glob("format-?.joblib"))


class Inspector(pickle.Unpickler):
    """Loads a pickle and notes the classes that it names."""

    def __init__(self, saved):
        super().__init__(io.BytesIO(saved))
        self.names = set()

    def find_class(self, module, name):
        self.names.add(f"{module}.{name}")
        return super().find_class(module, name)


@pytest.mark.parametrize("backbone", ["auto", "gat", "residual", GraphConv])
@pytest.mark.parametrize("kind", ["edges", "table", "structure"])
def test_a_saved_model_is_whole_and_names_no_private_class(quick, data, backbone, kind):
    def graph(rows):
        frame = (
            pd.DataFrame(data.X[rows]).add_prefix("x").assign(kind=list("abc") * (len(rows) // 3))
        )
        edges = None if kind == "table" else data.adjacency[rows][:, rows]
        return Graph(None if kind == "structure" else frame, edges)

    fitted, grown = graph(np.arange(120)), graph(np.arange(150))
    clf = quick(backbone=backbone, max_epochs=2, memory_paths=("summary", "neighbors", "votes"))
    clf.fit(fitted, data.y[:120])
    inspector = Inspector(pickle.dumps(clf))
    loaded = inspector.load()
    ours = {name for name in inspector.names if name.startswith(("sklearn_gsm", "torch."))}
    assert ours == {"sklearn_gsm.new_instance"}
    for asked in (fitted, grown):
        assert_array_equal(loaded.predict_proba(asked), clf.predict_proba(asked))
    assert vars(loaded).keys() == vars(clf).keys()


class Subclass(GSMGNNClassifier):
    pass


@pytest.mark.parametrize("name", [name for name in sklearn_gsm.__all__ if name[0].isupper()])
def test_public_classes_show_their_source(name):
    assert inspect.getsource(getattr(sklearn_gsm, name)).startswith(f"class {name}(")


def test_copies_keep_their_class():
    for clf in (GSMGNNClassifier("gat"), Subclass("gat")):
        for copied in (copy.copy(clf), copy.deepcopy(clf)):
            assert (type(copied), copied.backbone) == (type(clf), "gat")


def test_a_newer_format_is_refused(fit):
    state = fit().__getstate__() | {"format": 999}
    with pytest.raises(ValueError, match=r"format 999.*Upgrade"):
        GSMGNNClassifier().__setstate__(state)


def test_every_format_has_a_fixture():
    newest = GSMGNNClassifier().__getstate__()["format"]
    assert {path.stem for path in FIXTURES} == {f"format-{n + 1}" for n in range(newest)}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_models_of_earlier_versions_predict_as_they_did(path):
    for model, method, X, expected in joblib.load(path):
        if isinstance(X, tuple):
            X = Graph(pd.DataFrame(X[0]) if isinstance(X[0], dict) else X[0], X[1])
        for loaded in (model, pickle.loads(pickle.dumps(model))):
            assert_allclose(getattr(loaded, method)(X), expected, atol=1e-4)
