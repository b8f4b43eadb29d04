"""max_time, on a clock that advances by one second with each epoch and stands still otherwise."""

import pickle

import pytest
from numpy.testing import assert_array_equal
from skorch.callbacks import Callback

from sklearn_gsm import Graph, GSMGNNClassifier, GSMGNNRegressor
from sklearn_gsm.utils import thresholds


class Clock(Callback):
    seconds = 0

    def on_epoch_end(self, net, **arguments):
        self.seconds += 1


@pytest.fixture
def timed_fit(monkeypatch, data):
    def run(kind=GSMGNNClassifier, **parameters):
        clock = Clock()
        for module in ("utils._deadline", "selection._race"):
            monkeypatch.setattr(f"sklearn_gsm.{module}.monotonic", lambda: clock.seconds)
        model = kind(callbacks=[clock], random_state=0, **parameters)
        return model.fit(Graph(data.X, data.adjacency)[:50], data.y[:50]), clock.seconds

    return run


@pytest.mark.parametrize("kind", [GSMGNNClassifier, GSMGNNRegressor])
@pytest.mark.parametrize(("backbone", "limit"), [("auto", 250), ("gcn", 60)])
def test_a_fit_keeps_its_limit_and_still_has_its_memory(timed_fit, data, kind, backbone, limit):
    model, seconds = timed_fit(kind, backbone=backbone, max_time=limit, patience=None)
    assert limit / 3 < seconds <= 1.1 * limit
    assert not model.candidates_.skipped["labelled memory"]
    assert model.score(Graph(data.X, data.adjacency)[50:], data.y[50:]) > 0.6


def test_without_any_time_the_cheapest_model_is_whole(timed_fit, data):
    clf, seconds = timed_fit(max_time=1)
    table, graph = clf.candidates_, Graph(data.X + 0.01, data.adjacency)
    assert seconds == 5 * 10
    assert table.share["no edges"] == 1
    assert table.skipped[["gcn", "boosted trees", "labelled memory"]].all()
    assert table.accuracy[table.skipped].isna().all()
    loaded = pickle.loads(pickle.dumps(clf.set_params(callbacks=None)))
    assert loaded.score(graph[50:], data.y[50:]) > 0.6
    assert len(loaded.explain(graph[[0]]).features) == 8


def test_a_limit_that_is_not_reached_changes_nothing(timed_fit, data):
    fits = [timed_fit(max_time=limit, max_epochs=12)[0] for limit in (None, 1e6)]
    assert_array_equal(*(each.predict_proba(data.X) for each in fits))
    assert not fits[1].candidates_.skipped.any()


def test_trees_that_grow_in_stages_are_as_good(timed_fit, monkeypatch):
    whole = timed_fit(max_epochs=2)[0].candidates_.brier["boosted trees"]
    monkeypatch.setattr(thresholds, "MAX_TREE_VALUES_AT_ONCE", 0)
    staged = timed_fit(max_epochs=2, max_time=1e6)[0].candidates_.brier["boosted trees"]
    assert staged == pytest.approx(whole, abs=0.1)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"max_time": 0}, "seconds above 0"), ({"max_time": 5, "distributed": True}, "clocks")],
)
def test_a_limit_that_cannot_hold_is_refused(fit, quick, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(quick(**parameters))
