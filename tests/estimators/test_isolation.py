"""An estimator and the rest of the process leave each other alone."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback
from torch.utils.checkpoint import checkpoint
from torch_geometric.nn import GATConv

from sklearn_gsm import (
    Graph,
    GraphClassifier,
    GraphEmbedding,
    GraphForecaster,
    GSMGNNClassifier,
    LinkPredictor,
    clear_cache,
)

BRIEF = {"max_epochs": 4, "random_state": 0, "device": "cpu"}


class NoisyLayer(GATConv):
    """It draws when it is built, when it first runs, in dropout, and by itself."""

    def __init__(self, n_inputs, n_outputs):
        super().__init__(-1, n_outputs, dropout=0.3)

    def forward(self, x, edge_index):
        noise = torch.randn_like(x) + torch.rand(x.shape) + torch.poisson(torch.ones(1))
        return super().forward(x + 0.01 * noise * self.training, edge_index)


def classify(**parameters):
    def run(data):
        clf = GSMGNNClassifier(**BRIEF | parameters).fit(data.X, data.y, adjacency=data.adjacency)
        other = Graph(data.X + 1, data.adjacency)
        return np.append(clf.predict_proba(other), clf.explain(other[[0]]).features)

    return run


def whole_graphs(data):
    parts = [Graph(data.X[n : n + 9], np.eye(9, k=1)) for n in range(10)]
    return GraphClassifier(**BRIEF).fit(parts, [0, 1] * 5).predict_proba(parts)


JOBS = {
    "default": classify(),
    "residual": classify(backbone="residual", memory_paths=("summary", "neighbors")),
    "own layer": classify(backbone=NoisyLayer),
    "embedding": lambda d: GraphEmbedding(**BRIEF).fit_transform(d.X, adjacency=d.adjacency),
    "links": lambda d: LinkPredictor(**BRIEF).fit(Graph(d.X, d.adjacency)).recommend([0]),
    "graphs": whole_graphs,
    "forecast": lambda d: GraphForecaster(**BRIEF).fit(d.X).predict(d.X),
}


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_fits_in_threads_repeat_and_leave_another_threads_draws_alone(data, job):
    expected, draws = job(data), []
    torch.manual_seed(5)
    with ThreadPoolExecutor(2) as pool:
        futures = [pool.submit(job, data) for _ in range(2)]
        while not all(future.done() for future in futures):
            draws.append(torch.randint(2**62, ()).item())
            threading.Event().wait(0.001)
    generator = torch.Generator().manual_seed(5)
    assert draws == [torch.randint(2**62, (), generator=generator).item() for _ in draws]
    assert len(draws) > 3
    for future in futures:
        assert_array_equal(future.result(), expected)


@pytest.mark.parametrize("name", JOBS)
def test_inference_mode_and_the_default_type_change_nothing(data, name):
    expected = (job := JOBS[name])(data)
    clear_cache()
    # A layer of the user's own is built in the user's default type.
    torch.set_default_dtype(torch.float32 if name == "own layer" else torch.float64)
    try:
        with torch.inference_mode():
            found = job(data)
            assert torch.is_inference_mode_enabled()
    finally:
        torch.set_default_dtype(torch.float32)
    assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpointed_layer_repeats_its_dropout(fit, quick, reentrant):
    masks = []

    def drop(x):
        masks.append(torch.nn.functional.dropout(torch.ones_like(x)))
        return x * masks[-1]

    class Checkpointed(GATConv):
        def forward(self, x, edge_index):
            x = super().forward(x, edge_index)
            return checkpoint(drop, x, use_reentrant=reentrant) if self.training else x

    fit(quick(backbone=Checkpointed, n_layers=1, max_epochs=1))
    assert torch.equal(masks[0], masks[1])


class CountsThreads(Callback):
    def on_epoch_end(self, net, **_):
        with ThreadPoolExecutor(1) as pool:
            net.history.record("n_threads", pool.submit(torch.get_num_threads).result())


def test_a_thread_that_starts_during_a_fit_gets_the_users_number_of_threads(fit, quick):
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        assert set(fit(quick(callbacks=[CountsThreads()])).history_[:, "n_threads"]) == {2}
    finally:
        torch.set_num_threads(before)
