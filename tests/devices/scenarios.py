"""Every estimator and backbone on one device: python scenarios.py simulated|cuda

It prints, as JSON, the error of each scenario, or null.
"""

import json
import pickle
import sys
import traceback
from contextlib import nullcontext
from functools import partial

import numpy as np
import pandas as pd
import torch
from numpy.testing import assert_allclose
from scipy import sparse
from skorch.callbacks import EpochScoring
from torch_geometric.nn import GATConv, GraphConv

from sklearn_gsm import (
    Graph,
    GraphClassifier,
    GraphEmbedding,
    GraphForecaster,
    GSMGNNClassifier,
    GSMGNNRegressor,
    LinkPredictor,
)
from sklearn_gsm.datasets import make_node_classification
from sklearn_gsm.nn import BACKBONES
from sklearn_gsm.utils import thresholds

DATA = make_node_classification(120, n_features=6, n_classes=3, label_rate=0.2, random_state=0)
X, A, y, KNOWN = DATA.X, DATA.adjacency, DATA.y, DATA.label_mask
WORDS = sparse.random_array((120, 200), density=0.05, random_state=0).tocsr()
# A GPU's losses are read every 10 epochs, so 12 give one full round and a part of one.
BRIEF = {"max_epochs": 12, "random_state": 0}
PATHS = ("summary", "neighbors", "votes", "labels")


def compare_with_cpu(model, ask):
    on_device = ask(model)
    on_cpu = ask(pickle.loads(pickle.dumps(model)).set_params(device="cpu"))
    for found, expected in zip(on_device, on_cpu, strict=True):
        assert_allclose(found, expected, atol=2e-3)
    assert all(type(row["valid_loss"]) is float for row in model.history_)


def nodes(
    device,
    features=X,
    edges=A,
    validates=True,
    y=y,
    kind=GSMGNNClassifier,
    max_exact=2000,
    **parameters,
):
    graph, thresholds.MAX_EXACT_LABELS = Graph(features, edges), max_exact
    clf = kind(device=device, **BRIEF | parameters)
    clf.fit(graph, y, label_mask=KNOWN, validation_mask=np.arange(120) < 30 if validates else None)
    new = 2 if features is None else features[:2] * 1.5
    grown = graph.add_nodes(new, None if edges is None else edges[:2])

    def ask(model):
        predict = getattr(model, "predict_proba", model.predict)
        return predict(grown), model.embed(grown), explained(model, grown[[121]])

    compare_with_cpu(clf, ask)


def relations(device):
    """Keys, kinds of edges, an edge column and text in one graph."""
    notes = [f"w{n % 50} v{n % 55} u{label}" for n, label in enumerate(y)]
    table = pd.DataFrame({"x": X[:, 0], "note": notes, "shop": np.arange(120) % 9})
    log = pd.DataFrame(dict(zip("st", A.nonzero(), strict=True)))
    log = log.assign(kind=log.index % 2, amount=X[log.s, 1])
    names = {"endpoints": ("s", "t"), "edge_type": "kind", "edge_features": "amount"}
    graph = Graph.from_tables(table, log, features=["x", "note"], link_by="shop", **names)
    clf, grown = GSMGNNClassifier(device=device, **BRIEF).fit(graph, y), graph.add_nodes(table[:2])
    compare_with_cpu(clf, lambda m: [m.predict_proba(grown), explained(m, grown[[121]])])


def explained(model, row):
    return model.explain(row).features.sort_index()


def embedding(device):
    model = GraphEmbedding(8, device=device, **BRIEF).fit(Graph(X, A))
    compare_with_cpu(model, lambda each: [each.transform(Graph(X + 1, A))])


def links(device):
    model = LinkPredictor(8, device=device, **BRIEF).fit(Graph(X, A))
    on_cpu = LinkPredictor(8, device="cpu", **BRIEF).fit(Graph(X, A))
    pairs = np.column_stack([np.arange(60), np.arange(60, 120)])
    assert np.corrcoef(*(each.decision_function(pairs) for each in (model, on_cpu)))[0, 1] > 0.9


def graphs(device):
    parts = [Graph(X[n : n + 12], A[n : n + 12, n : n + 12]) for n in range(0, 120, 12)]
    model = GraphClassifier(device=device, **BRIEF).fit(parts, [0, 1] * 5)
    compare_with_cpu(model, lambda each: [each.predict_proba(parts)])


def forecast(device):
    series = np.sin(np.arange(40)[:, None] + X[:, 0])
    model = GraphForecaster(2, device=device, **BRIEF).fit(series, adjacency=A)
    compare_with_cpu(model, lambda each: [each.predict(series), each.score(series)])


def callbacks(device):
    scoring = EpochScoring("roc_auc_ovr", lower_is_better=False)
    clf = GSMGNNClassifier("gcn", callbacks=[scoring], device=device, **BRIEF)
    assert clf.fit(Graph(X, A), y).history_[-1, "roc_auc_ovr"] > 0.8


def attention_with_dropout(n_inputs, n_outputs):
    return GATConv(n_inputs, n_outputs, dropout=0.3)


def random_state(device):
    """A layer of the user's own draws from no process-wide generator, on any device."""

    def state():
        states = [torch.get_rng_state(), *torch.cuda.get_rng_state_all()]
        return [each.tolist() for each in states]

    before = state()
    clf = GSMGNNClassifier(attention_with_dropout, device=device, **BRIEF)
    first, second = (clf.fit(Graph(X, A), y).predict_proba(X) for _ in range(2))
    assert_allclose(first, second, atol=1e-3)
    assert state() == before


def placement(device):
    """The device does refuse what the other scenarios must not do."""
    placed = torch.ones(2, device=device)
    for mistake in (lambda: placed + torch.ones(2), placed.numpy):
        np.testing.assert_raises((RuntimeError, TypeError), mistake)


SCENARIOS = {
    **{
        backbone.name: partial(nodes, backbone=backbone.name, memory_paths=PATHS)
        for backbone in BACKBONES
    },
    "own layer": partial(nodes, backbone=GraphConv, memory_paths=PATHS),
    "default": partial(nodes, max_epochs=22),  # Self-training starts after epoch 20.
    "several labels": partial(nodes, y=X[:, :3] > 0, max_epochs=22),
    "numbers": partial(nodes, y=X[:, :2], kind=GSMGNNRegressor, max_epochs=22),
    "many labels": partial(nodes, backbone="ppr", n_memories=9, max_exact=5),
    "refit": partial(nodes, backbone="gcn", validates=False),
    "batches": partial(nodes, backbone="sage", batch_size=8, memory_paths=PATHS),
    "sparse features": partial(nodes, backbone="gcn", features=WORDS, memory_paths=PATHS),
    "one-way edges": partial(nodes, backbone="directed", edges=sparse.triu(A, format="csr")),
    "no edges": partial(nodes, edges=None),
    "no features": partial(nodes, backbone="ppr", features=None),
    **{
        scenario.__name__: scenario
        for scenario in (
            relations,
            embedding,
            links,
            graphs,
            forecast,
            callbacks,
            random_state,
            placement,
        )
    },
}

if __name__ == "__main__":
    context = nullcontext(sys.argv[1])
    if sys.argv[1] == "simulated":
        from simulator import simulated_gpu

        context = simulated_gpu()
    errors = dict.fromkeys(SCENARIOS)
    with context as device:
        for name, scenario in SCENARIOS.items():
            try:
                scenario(device)
            except Exception:
                errors[name] = traceback.format_exc()
    print(json.dumps(errors))
