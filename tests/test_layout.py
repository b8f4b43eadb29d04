"""The package's layers and seams, as docs/contributing.md describes them."""

import ast
import pickle
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import sklearn_gsm
from sklearn_gsm import Graph, GSMGNNClassifier, GSMGNNRegressor, candidates, nn
from sklearn_gsm.graph import Relation
from sklearn_gsm.preprocessing import PreparedGraph
from sklearn_gsm.utils import from_plain, saved, to_plain

PACKAGE = Path(sklearn_gsm.__file__).parent
GUIDE = (Path(__file__).parent.parent / "docs" / "contributing.md").read_text("utf-8")


def test_a_package_imports_only_the_exports_of_those_above_it():
    order = re.findall(r"^\| `(\w+)/` \|", GUIDE, re.MULTILINE)
    assert set(order) == {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    for path in PACKAGE.glob("*/**/*.py"):
        own = path.relative_to(PACKAGE).parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("sklearn_gsm."):
                _, other, *inner = node.module.split(".")
                is_exported = not inner and order.index(other) < order.index(own)
                assert other == own or is_exported, f"{path} imports {node.module}"


@pytest.fixture
def guide():
    """The classes and functions that the guide writes."""
    names = {"__name__": "guide"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)), names)
    return names


@pytest.mark.parametrize("kind", ["classes", "labels", "numbers"])
def test_the_guides_candidate_needs_one_entry_and_can_lead(guide, monkeypatch, data, kind):
    proposals = [guide["ridge_regression"], candidates.shallow_network]
    monkeypatch.setattr(candidates, "DEFAULT_CANDIDATES", proposals)
    y = {"classes": data.y, "labels": data.y[:, None] > [0, 1], "numbers": data.X[:, 0]}[kind]
    # Networks that cannot learn leave the blend to the new candidate.
    model = (GSMGNNRegressor if kind == "numbers" else GSMGNNClassifier)(
        max_epochs=1, learning_rate=1e-9, n_memories=0, random_state=0
    )
    graph, other = Graph(data.X, data.adjacency), Graph(data.X[::-1], data.adjacency[::-1, ::-1])
    model = pickle.loads(pickle.dumps(model.fit(graph, y)))
    assert model.candidates_.share.idxmax() == "ridge"
    assert model.score(other, y[::-1]) > 0.7
    assert_allclose(model.predict(other)[::-1], model.transduction_, atol=1e-4)
    assert model.embed(other).shape == (150, 64)
    assert len(model.explain(other[[0]]).features) == 8


def test_the_guides_backbone_needs_one_entry(guide, monkeypatch, fit, quick, data):
    with pytest.raises(ValueError, match="backbone"):
        fit(quick(backbone="sum"))
    backbones = [*nn.BACKBONES, guide["SumAggregation"]]
    for module in ("nn.backbones", "estimators._parameters"):
        monkeypatch.setattr(f"sklearn_gsm.{module}.BACKBONES", backbones)
    clf = fit(quick(backbone="sum", memory_paths=("summary", "neighbors", "votes"), max_epochs=25))
    assert (
        pickle.loads(pickle.dumps(clf)).score(data.X + 0.01, data.y, adjacency=data.adjacency) > 0.8
    )


@pytest.mark.parametrize("backbone", nn.BACKBONES)
def test_a_network_reads_every_relation(data, backbone):
    config = nn.NetworkConfig(
        "test", backbone.name, direction="both", paths=["summary"], n_neighbors=3
    )

    def scores(*matrices):
        graph = PreparedGraph(data.X, [Relation(each) for each in matrices], torch.device("cpu"))
        with nn.seeded(0):
            network = nn.GSMNetwork(config, graph, 3).eval()
        torch.manual_seed(0)
        network.memory.refresh(torch.tensor(data.X), torch.zeros(2, 0, dtype=torch.long))
        return network(nn.ReceptiveFields(config, graph).cut(np.arange(20))).detach()

    first, second = data.adjacency, data.adjacency[::-1, ::-1]
    both = scores(first, second)
    assert both.shape == (20, 3)
    for changed in (scores(first, first), scores(second, second)):
        assert torch.allclose(both, changed) != backbone.reads_edges


def test_renaming_a_field_does_not_change_the_saved_form():
    @saved("test example", "offset")
    @dataclass
    class Before:
        offset: np.ndarray

    plain = to_plain([Before(np.arange(3))])

    @dataclass
    class After:
        shift: np.ndarray

    with pytest.raises(TypeError, match="keep its saved name"):
        saved("test example", "offset")(After)
    saved("test example", offset="shift")(After)
    assert_array_equal(from_plain(plain)[0].shift, [0, 1, 2])
    assert to_plain(from_plain(plain))[0].keys() == plain[0].keys()
