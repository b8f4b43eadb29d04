"""Edges with kinds and with columns."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from torch_geometric.nn import GraphConv

from sklearn_gsm import Graph, GraphEmbedding, GSMGNNClassifier
from sklearn_gsm.nn import BACKBONES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
N = 500
Y, KNOWN = np.arange(N) % 2, np.arange(N) < 300
NODES = pd.DataFrame({"x": Y + 1.5 * np.random.default_rng(1).normal(size=N)})


def random_log(n_edges=4000):
    rng = np.random.default_rng(0)
    log = pd.DataFrame(rng.integers(N, size=(n_edges, 2)), columns=["s", "t"])
    return log.assign(noise=rng.normal(size=n_edges)), rng


def build(log, nodes=NODES, **arguments):
    defaults = {"endpoints": ("s", "t"), "features": None if nodes is None else ["x"]}
    return Graph.from_tables(nodes, log, **defaults | arguments)


def default(graph, known=KNOWN, y=Y):
    return GSMGNNClassifier(max_epochs=30, random_state=0).fit(graph[known], y[known])


@pytest.fixture(scope="module")
def typed():
    """Calls join equal classes and letters different ones, so together they say nothing."""
    log, rng = random_log(6000)
    kinds = np.where(Y[log.s] == Y[log.t], "call", "letter")
    return log.assign(kind=np.where(rng.random(len(log)) < 0.3, "spam", kinds))


@pytest.mark.parametrize("kind", ["number", "date", "category", "gap"])
def test_a_column_of_the_incoming_edges_decides(kind):
    log, rng = random_log()
    is_set = (Y[log.t] == 1) == (rng.random(len(log)) < 0.95)
    days = pd.to_timedelta(200 * is_set + rng.integers(150, size=len(log)), "D")
    values = {
        "number": np.where(is_set, -5, 5) + rng.normal(size=len(log)),
        "date": (pd.Timestamp("2023") + days).strftime("%d-%b-%Y"),
        "category": np.where(is_set, "refund", "sale"),
        "gap": np.where(is_set, np.nan, rng.normal(size=len(log))),
    }[kind]
    log["value"] = pd.Series(values).where(rng.random(len(log)) > 0.1)
    graph = build(log, None, directed=True, edge_features=["noise", "value"])
    clf = default(graph)
    assert clf.score(graph[~KNOWN], Y[~KNOWN]) > 0.93
    assert clf.choices_.edge_columns["value"] > 0.4 > 0.05 > clf.choices_.edge_columns["noise"]
    assert clf.columns_.read_as["value"] == kind.replace("gap", "number")
    assert clf.explain(graph[[400]]).features.index[0] == "value (edges)"


def test_repeated_edges_all_count():
    log = pd.DataFrame({"s": np.arange(N), "t": (np.arange(N) + 2) % N, "amount": 1.0})
    log = pd.concat([log, log[Y == 1].assign(amount=-1.0)])
    graph = build(log, directed=True, edge_features=["amount"])
    assert default(graph).score(graph[~KNOWN], Y[~KNOWN]) == 1


def test_the_direction_that_matters_is_reported():
    log, rng = random_log()
    log = log[(Y[log.t] == 1) | (rng.random(len(log)) < 0.3)]
    gains = default(build(log, directed=True, edge_features=["noise"])).choices_.relations
    assert gains["edges, reversed"] > 0.3 > 0.1 > gains["edges"]


def test_kinds_of_edges_are_told_apart_also_with_few_labels(typed):
    graph, few = build(typed, edge_type="kind"), np.arange(N) < 40
    clf = default(graph, few)
    assert clf.score(graph[~few], Y[~few]) > 0.95
    gains = default(graph).choices_.relations
    assert min(gains["kind=call"], gains["kind=letter"]) > 0.5 > 0.05 > gains["kind=spam"]


@pytest.mark.parametrize("backbone", [*(each.name for each in BACKBONES), GraphConv])
def test_every_backbone_works_with_kinds_and_columns(quick, typed, backbone):
    graph = build(typed, edge_type="kind", edge_features=["noise"], directed=True)
    clf = quick(backbone=backbone).fit(graph[KNOWN], Y[KNOWN])
    assert clf.score(graph[~KNOWN], Y[~KNOWN]) > 0.95


def test_a_sign_that_turns_an_edges_sense_divides_the_edges():
    log, rng = random_log()
    log["rating"] = np.where(Y[log.s] == Y[log.t], 1, -1) * rng.uniform(1, 10, len(log))
    graph = build(log, edge_features=["noise", "rating"])
    clf = default(graph)
    assert clf.score(graph[~KNOWN], Y[~KNOWN]) > 0.97
    assert set(clf.choices_.relations) == {"rating < 0", "rating >= 0"}
    assert clf.choices_.edge_columns["rating"] > 0.5 > 0.05 > clf.choices_.edge_columns["noise"]


def test_on_coin_flips_nothing_is_found(typed):
    y = np.random.default_rng(3).integers(2, size=N)
    log = pd.concat([typed[:1500]] * 10)  # Repeats are no further evidence.
    clf = default(build(log, edge_features=["noise", "s", "t"]), np.ones(N, dtype=bool), y)
    assert list(clf.choices_.relations) == ["edges"]
    assert clf.candidates_.auc.between(0.33, 0.67).all()


def test_later_rows_and_edges_are_predicted_by_a_saved_model(typed):
    names = {"edge_type": "kind", "edge_features": ["noise"]}
    is_early = typed[["s", "t"]].max(axis=1) < 400
    early = build(typed[is_early], NODES[:400], **names)
    clf = pickle.loads(pickle.dumps(default(early, slice(None), Y[:400])))
    grown = clf.predict_proba(early.add_nodes(NODES[400:], typed[~is_early])[400:])
    assert np.mean(grown.argmax(axis=1) == Y[400:]) > 0.95
    untidy = typed.assign(kind=typed.kind.str.upper() + ". ").iloc[::-1, ::-1]
    rebuilt = build(untidy, edge_type="kind", edge_features=["noise"])
    assert_allclose(clf.predict_proba(rebuilt[400:]), grown, atol=1e-3)


def test_the_same_edges_with_other_kinds_or_values_get_another_answer(quick, typed):
    names = {"edge_type": "kind", "edge_features": ["noise"]}
    clf = quick(n_memories=0).fit(build(typed, **names)[KNOWN], Y[KNOWN])
    swapped = typed.replace({"call": "letter", "letter": "call"})
    for log in (swapped, typed.assign(noise=-typed.noise)):
        assert not np.allclose(*(clf.predict_proba(build(each, **names)) for each in (log, typed)))


def test_rare_kinds_share_a_relation(quick, typed):
    rare = typed.kind.where(typed.kind != "spam", (typed.index % 300).map("rare {}".format))
    graph = build(typed.assign(kind=rare), edge_type="kind")
    clf = quick().fit(graph[KNOWN], Y[KNOWN])
    assert len(clf.choices_.relations) == 12
    assert clf.score(graph[~KNOWN], Y[~KNOWN]) > 0.95


def test_an_empty_edge_type_is_named(quick, typed):
    with pytest.warns(UserWarning, match="edge_type 'kind' is empty"):
        quick().fit(build(typed.assign(kind=None), edge_type="kind"), Y)


def test_an_embedding_reads_edge_columns():
    log = random_log()[0]
    graph = build(log.assign(value=Y[log.t]), None, directed=True, edge_features=["value"])
    vectors = GraphEmbedding(16, random_state=0).fit_transform(graph)
    fitted = vectors @ np.linalg.lstsq(vectors, Y - 0.5, rcond=None)[0]
    assert np.mean((fitted > 0) == Y) > 0.9


def test_edges_that_differ_at_predict_are_named(quick, typed):
    names = {"edge_type": "kind", "edge_features": ["noise"]}
    clf = quick().fit(build(typed, **names), Y)
    for graph, message in [
        (build(typed, edge_type="kind"), r"edge columns \['noise'\], but this graph has none"),
        (build(typed, edge_features=["noise"]), "kind=call.*have no kinds"),
        (build(typed, **names, directed=True), "directed=False"),
        (build(typed[typed.kind != "letter"], **names), "'kind=letter' had 3.% of the fitted"),
        (build(typed.replace("call", "phone"), **names), r"'kind=call'.*unknown kinds \['phone'\]"),
        (build(typed.assign(noise=np.nan), **names), "'noise' is empty"),
        (NODES, "edge columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            clf.predict(graph)
    with pytest.warns(UserWarning, match=r"2 edge.*\['fax'\].*left out"):
        clf.predict(build(typed, **names).add_nodes(edges=typed[:2].assign(kind="fax")))
    with pytest.raises(ValueError, match="without kinds or columns"):
        quick().fit(build(typed), Y).predict(build(typed, **names))
