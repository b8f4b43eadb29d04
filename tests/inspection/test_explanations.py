import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logit
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from torch_geometric.nn import GraphConv

from sklearn_gsm import Graph, GSMGNNClassifier, NodeTransformer
from sklearn_gsm.datasets import make_node_classification
from sklearn_gsm.inspection import permutation_importance

BACKBONES = ["auto", "gcn", "sage", "gat", "ppr", "directed", "residual", GraphConv]
ALL_PATHS = ("summary", "neighbors", "votes")


def planted(n_nodes=600):
    """A mixed table in which "planted" alone decides the class, and edges that are noise."""
    data = make_node_classification(n_nodes, n_features=12, class_sep=0, random_state=0)
    frame = pd.DataFrame(data.X).add_prefix("x").rename(columns={"x7": "planted"})
    frame.insert(0, "city", np.random.default_rng(0).choice(list("abcde"), n_nodes))
    frame.loc[[3, 5], "city"], frame.loc[::9, "x2"] = ["rare", "rarer"], np.nan
    graph = Graph(frame, data.adjacency, ids=[f"n{row}" for row in range(n_nodes)])
    return graph, np.where(frame.planted > 0, "high", "low")


@pytest.mark.parametrize("has_edges", [True, False])
def test_a_planted_column_ranks_first(has_edges):
    graph, y = planted()
    graph = graph if has_edges else Graph(graph.features)
    clf = GSMGNNClassifier(max_epochs=60, random_state=0).fit(graph[:200], y[:200])
    clear_cut = 200 + np.flatnonzero(graph.features.planted[200:].abs() > 1)[:20]
    found = [clf.explain(graph[[row]]).features for row in clear_cut]
    assert set(found[0].index) == set(graph.feature_names)
    assert np.mean([f.index[0] == "planted" and f.iloc[0] > 0 for f in found]) >= 0.9


def test_a_category_is_one_column():
    graph, _ = planted()
    y = graph.features.city == "b"
    clf = GSMGNNClassifier("sage", max_epochs=60, random_state=0).fit(graph[:200], y[:200])
    assert clf.explain(graph[[int(y.argmax())]]).features.index[0] == "city"


@pytest.mark.parametrize("paths", [ALL_PATHS, "votes", "labels", "auto", "neighbors", ()])
@pytest.mark.parametrize("backbone", BACKBONES)
def test_an_explanation_is_the_models_repeats_and_changes_nothing(quick, data, backbone, paths):
    graph = Graph(data.X, sparse.triu(data.adjacency))
    clf = quick(backbone=backbone, memory_paths=paths, max_epochs=2, n_layers=2)
    clf.fit(graph[:40], data.y[:40])
    saved, grown = pickle.dumps(clf), graph.add_nodes(data.X[:1] + 1, graph.adjacency[[4]])
    first, second = (clf.explain(grown[[150]]) for _ in range(2))
    assert_allclose(first.probabilities, clf.predict_proba(grown[[150]])[0], atol=1e-6)
    assert (first.id, first.prediction) == (150, clf.predict(grown[[150]])[0])
    assert first.features.equals(second.features)
    assert first.features.abs().sum() > 0
    assert first.features.sum() == pytest.approx(first.sources.sum(), abs=1e-3)
    assert set(first.neighbors.index) == set(graph.adjacency[[4]].indices)
    assert (len(first.cells) > 0) == bool(paths)
    assert 0 <= first.memory_share <= (1 if paths else 1e-9)
    assert pickle.dumps(clf) == saved


@pytest.mark.parametrize("backbone", ["gcn", "sage", "gat", "residual", GraphConv])
def test_contributions_add_up_to_the_change_in_log_odds(fit, quick, data, backbone):
    clf = fit(quick(backbone=backbone, n_memories=0, preprocessing=None, n_layers=2))
    found = clf.explain(Graph(data.X, data.adjacency)[[9]])
    average = Graph(np.tile(data.X.mean(axis=0), (150, 1)), data.adjacency)[[9]]
    before = clf.predict_proba(average)[0, found.prediction]
    change = logit(found.probabilities.max()) - logit(before)
    assert found.features.sum() == pytest.approx(change, rel=0.05, abs=0.05)


def test_the_memorys_share_follows_the_votes(fit, quick, data):
    clf = fit(quick(n_memories=5, memory_paths="votes"))
    graph = Graph(data.X, data.adjacency)
    shares = [clf.explain(graph[[row]]).memory_share for row in range(10)]
    assert 0.3 < np.mean(shares) / clf.memory_.vote_share < 1.5
    assert clf.explain(graph[[0]]).cells.weight.sum() == pytest.approx(1, abs=0.04)


def test_named_neighbours_matter_more_than_random_ones_on_cora(cora):
    graph, train = Graph(cora.X, cora.adjacency), cora.train_masks[0]
    clf = GSMGNNClassifier(random_state=0)
    clf.fit(graph, cora.y, label_mask=train, validation_mask=cora.val_masks[0])
    rng = np.random.default_rng(0)

    def change(found, removed):
        edges = cora.adjacency.tolil()
        edges[found.id, removed] = edges[removed, found.id] = 0
        after = clf.predict_proba(Graph(cora.X, edges)[[found.id]])[0, found.prediction]
        return abs(logit(after) - logit(found.probabilities.max()))

    changes = []
    for node in rng.choice(np.flatnonzero(np.diff(cora.adjacency.indptr) >= 6), 25, replace=False):
        found = clf.explain(graph[[node]])
        ranked = found.neighbors.index.to_numpy()
        changes.append([change(found, each[:2]) for each in (ranked, rng.permutation(ranked))])
    named, at_random = np.mean(changes, axis=0)
    assert named > 1.2 * at_random


def test_a_new_row_of_a_table_names_fitted_rows(quick, data):
    table = Graph(data.X, ids=[f"n{row}" for row in range(150)])
    found = quick(n_neighbors=4).fit(table, data.y).explain(data.X[[8]] + 0.01)
    assert len(found.neighbors) == 4
    assert "n8" in found.neighbors.index


def test_the_rows_of_a_dataframe_go_by_its_index(quick, data):
    table = pd.DataFrame(data.X, index=np.arange(150) + 1000)
    found = quick().fit(table[:100], data.y[:100]).explain(table.loc[[1120]])
    assert found.id == 1120
    assert {*found.neighbors.index, *found.cells.medoid} <= set(table.index[:100])


def test_permutation_importance_skips_unlabelled_rows(fit, data):
    graph, mask, options = Graph(data.X, data.adjacency), data.label_mask, {"random_state": 0}
    marked, selected = (
        permutation_importance(fit(), X, y, columns=[0], scoring="neg_log_loss", **options)
        for X, y in [(graph, np.where(mask, data.y, -1)), (graph[mask], data.y[mask])]
    )
    assert marked.importances.equals(selected.importances)


def test_a_graph_without_features_is_explained_by_its_structure(quick, data):
    graph, degrees = Graph(None, data.adjacency), data.adjacency.sum(axis=1)
    clf = quick(backbone="sage", max_epochs=40).fit(graph, degrees > 6)
    features = clf.explain(graph[[degrees.argmax()]]).features
    assert len(features) == 9
    assert features[["out-degree", "in-degree", "weighted degree"]].sum() > features.sum() / 3


def test_words_keep_their_names_through_a_pipeline(quick, data):
    texts = pd.DataFrame({"note": np.where(data.y == 0, "late reply", "early reply")})
    graph = Graph(texts, data.adjacency)
    model = make_pipeline(NodeTransformer(CountVectorizer()), quick()).fit(graph, data.y == 0)
    features = model[-1].explain(model[:-1].transform(graph[[0]])).features
    assert list(features.index)[-1] == "reply"


def test_users_text_stays_text_in_html(quick, data):
    tag = "<script>alert(1)</script>"
    frame = pd.DataFrame(data.X).add_prefix(tag)
    graph = Graph(frame, data.adjacency, ids=[f"{tag}{row}" for row in range(150)])
    html = quick().fit(graph, [f"{tag}{c}" for c in data.y]).explain(graph[[0]])._repr_html_()
    assert "<script" not in html
    assert html.count("&lt;script&gt;") > 10


def test_several_nodes_are_refused(fit, data):
    with pytest.raises(ValueError, match=r"explain\(graph\[\[i\]\]\)"):
        fit().explain(data.X)


@pytest.mark.parametrize("paths", [ALL_PATHS, "summary"])
def test_the_memory_as_a_table(quick, data, paths):
    graph = Graph(data.X[:30], data.adjacency[:30, :30], ids=np.arange(30) + 1000)
    clf = quick(n_memories=5, memory_paths=paths).fit(graph, np.array(list("abc"))[data.y[:30]])
    frame = pickle.loads(pickle.dumps(clf)).memory_.to_frame()
    favourites = [clf.explain(graph[[row]]).cells.index[0] for row in range(30)]
    assert_array_equal(frame.n_nodes, np.bincount(favourites, minlength=5))
    assert ("votes_b" in frame) == ("votes" in paths)
    for members, edges in zip(frame.members, clf.memory_.edges, strict=True):
        rows = np.array(members) - 1000
        assert_array_equal(edges.toarray(), data.adjacency[rows][:, rows].toarray())


@pytest.mark.parametrize("kind", [pd.DataFrame, np.asarray, sparse.csr_array])
def test_permutation_importance_finds_the_planted_column(quick, kind):
    graph, y = planted(300)
    graph = graph.with_features(kind(graph.features[["x0", "planted", "x1"]]))
    before = pickle.dumps(graph)
    clf = quick(backbone="sage", max_epochs=40).fit(graph[:150], y[:150])
    first, second = (
        permutation_importance(clf, graph[150:], y[150:], n_repeats=2, random_state=0)
        for _ in range(2)
    )
    assert first.importances.equals(second.importances)
    assert first.importances_mean.idxmax() == ("planted" if kind is pd.DataFrame else 1)
    assert_allclose(first.importances_mean, [0, 0.45, 0], atol=0.12)
    assert pickle.dumps(graph) == before
    with pytest.raises(ValueError, match="no column"):
        permutation_importance(clf, graph[150:], y[150:], columns=["Planted"])
