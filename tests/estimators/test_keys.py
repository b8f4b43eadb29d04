"""Rows that are linked by shared keys."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch_geometric.nn import GraphConv

from sklearn_gsm import Graph, GraphEmbedding, GSMGNNClassifier, GSMGNNRegressor, NodeTransformer
from sklearn_gsm.nn import BACKBONES

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
KNOWN = np.arange(600) < 400


def orders(n_rows=600, seed=0):
    """The user decides the class, and shows it faintly in the amount. The shop means nothing."""
    rng = np.random.default_rng(seed)
    users = rng.integers(60, size=n_rows)
    columns = {"user": [f"u{n}" for n in users], "shop": rng.integers(25, size=n_rows)}
    return pd.DataFrame(columns | {"amount": users % 2 + rng.normal(size=n_rows)}), users % 2


def keyed(table, **arguments):
    return Graph.from_tables(
        table, **{"link_by": ["user", "shop"], "features": ["amount"]} | arguments
    )


TABLE, Y = orders()


@pytest.fixture(scope="module")
def fitted():
    return GSMGNNClassifier(max_epochs=30, random_state=0).fit(keyed(TABLE)[KNOWN], Y[KNOWN])


def test_the_default_finds_the_key_that_matters(fitted):
    assert fitted.score(keyed(TABLE)[~KNOWN], Y[~KNOWN]) > 0.97
    assert fitted.choices_.relations["user"] > 0.5 > 0.05 > fitted.choices_.relations["shop"]
    assert fitted.columns_.read_as.to_dict() == {"amount": "number", "user": "key", "shop": "key"}
    assert len(fitted.transduction_) == 600
    assert set(fitted.memory_.medoids) <= set(range(600))


@pytest.mark.parametrize("backbone", [*(each.name for each in BACKBONES), GraphConv])
@pytest.mark.parametrize(
    "memory",
    [{"n_memories": 0}, {"memory_paths": ("summary", "neighbors", "votes"), "batch_size": 200}],
)
def test_every_backbone_reads_the_rows_with_the_same_key(quick, backbone, memory):
    """The amount alone gives 0.69."""
    graph = keyed(TABLE, link_by="user")
    clf = quick(backbone=backbone, max_epochs=25, **memory).fit(graph[KNOWN], Y[KNOWN])
    assert clf.score(graph[~KNOWN], Y[~KNOWN]) > 0.8
    assert clf.embed(graph[:3]).shape[0] == 3


def test_the_trees_read_the_labels_of_a_key(fitted):
    table = fitted.candidates_
    assert table.accuracy["boosted trees with labels"] > 0.97


def test_a_key_alone_serves_numbers_too():
    graph, y = keyed(TABLE, features=None), TABLE.user.str[1:].astype(float)
    model = GSMGNNRegressor(max_epochs=10, random_state=0).fit(graph[KNOWN], y[KNOWN])
    assert model.score(graph[~KNOWN], y[~KNOWN]) > 0.95
    assert list(model.explain(graph[[0]]).features.index.sort_values()) == [
        "rows with the same shop",
        "rows with the same user",
    ]


def test_a_new_table_is_predicted_as_if_it_were_added(fitted):
    new, y = orders(80, seed=1)
    new.loc[:4, "user"] = ["new", "new", None, "U7 ", "u7|u9"]
    loaded = pickle.loads(pickle.dumps(fitted))
    added = loaded.predict_proba(keyed(TABLE).add_nodes(new)[600:])
    assert np.mean(added[5:].argmax(axis=1) == y[5:]) > 0.97
    assert added[3:5, 1].min() > 0.7
    assert_allclose(loaded.predict_proba(keyed(new)), added, atol=1e-4)
    joined = pd.concat([TABLE, new], ignore_index=True)
    assert_allclose(loaded.predict_proba(keyed(joined)[600:]), added, atol=1e-4)
    assert loaded.predict(keyed(new[7:8])) == y[7]


@pytest.mark.parametrize("keeps_index", [True, False])
def test_the_fitted_rows_in_another_order_count_once(fitted, keeps_index):
    order = np.random.default_rng(0).permutation(600)
    shuffled = TABLE.iloc[order] if keeps_index else TABLE.iloc[order].reset_index(drop=True)
    expected = fitted.predict_proba(keyed(TABLE))[order]
    assert_allclose(fitted.predict_proba(keyed(shuffled)), expected, atol=1e-4)


def test_a_stranger_in_a_fitted_rows_place_gets_none_of_its_label(quick):
    rng = np.random.default_rng(0)
    table, y = pd.DataFrame({"shop": np.arange(400) // 40}), rng.integers(2, size=400)
    graph = Graph.from_tables(table, link_by="shop", features=None)
    chances = quick(backbone="auto").fit(graph, y).predict_proba(graph)[:, 1]
    assert np.ptp(chances.reshape(10, 40), axis=1).max() < 1e-4


def test_held_out_scores_on_coin_flips_are_chance():
    table, y = orders(1500)[0], np.random.default_rng(5).integers(2, size=1500)
    table["note"] = [f"n{n % 300} m{n % 7} x" for n in range(1500)]
    graph = keyed(table, features=["amount", "note"])
    clf = GSMGNNClassifier(max_epochs=10, random_state=0).fit(graph[:1200], y[:1200])
    assert clf.candidates_.auc.between(0.4, 0.6).all()
    assert 0.4 < roc_auc_score(y[1200:], clf.predict_proba(graph[1200:])[:, 1]) < 0.6


def test_a_key_that_nearly_all_rows_share_drowns_no_other():
    table = TABLE.assign(country=np.where(np.arange(600) % 50, "NO", "SE"), planet="Earth")
    graph, few = keyed(table, link_by=["country", "planet", "user"]), np.arange(600) < 140
    clf = GSMGNNClassifier(max_epochs=30, random_state=0).fit(graph[few], Y[few])
    assert clf.score(graph[~few], Y[~few]) > 0.92


def test_a_key_cell_reads_the_same_however_it_is_written(quick):
    rng = np.random.default_rng(0)
    people = np.array([rng.choice(90, 3, replace=False) for _ in range(200)])
    y, lists = (people % 2).sum(axis=1) > 1, people.tolist()
    lists[0].pop()

    def predicted(table, link_by="cast"):
        graph = Graph.from_tables(table, link_by=link_by, features=None)
        return quick().fit(graph[:150], y[:150]).predict_proba(graph)

    expected = predicted(pd.DataFrame({"cast": lists}))
    assert np.mean(expected[150:].argmax(axis=1) == y[150:]) > 0.7
    for separator in ("|", " | ", "; ", ", "):
        texts = [separator.join(map(str, each)) for each in lists]
        assert_allclose(predicted(pd.DataFrame({"cast": texts})), expected, atol=1e-4)
    assert_allclose(predicted(pd.DataFrame({"cast": map(str, lists)})), expected, atol=1e-4)
    assert_allclose(predicted(pl.DataFrame({"cast": lists})), expected, atol=1e-4)
    pooled = pd.DataFrame(lists, columns=list("abc")).astype({"b": str})
    assert_allclose(predicted(pooled, {"cast": list("abc")}), expected, atol=1e-4)


def test_a_name_with_a_comma_is_one_key(quick):
    names = [f"Surname{n % 10}, Given{n % 7}" for n in range(600)]
    clf = quick().fit(keyed(TABLE.assign(user=names)), Y)
    assert clf.columns_.n_values["user"] == 70


def test_keys_and_an_edge_table_work_together(quick):
    """Half of the rows have no user, but an edge to a row of their class."""
    rng = np.random.default_rng(0)
    table = TABLE.assign(user=TABLE.user.where(np.arange(600) % 2 == 0))
    lone = np.arange(1, 600, 2).repeat(4)
    partners = [rng.choice(np.flatnonzero(Y[row] == Y)) for row in lone]
    edges, names = pd.DataFrame({"s": lone, "t": partners}), {"endpoints": ("s", "t")}
    graph = keyed(table, edges=edges, **names, directed=True)
    clf = quick(backbone="auto", max_epochs=20).fit(graph[KNOWN], Y[KNOWN])
    assert clf.score(graph[~KNOWN], Y[~KNOWN]) > 0.92
    new = pd.DataFrame({"user": ["u1", "u2"], "shop": 0, "amount": 0.5})
    assert clf.predict(graph.add_nodes(new)[600:]).tolist() == [1, 0]
    assert clf.predict(keyed(new, edges=edges[:0], **names, directed=True)).tolist() == [1, 0]
    with pytest.raises(ValueError, match="with an edge table, but this graph has none"):
        clf.predict(keyed(new))


def test_searches_pipelines_and_embeddings_keep_the_keys(quick):
    graph = keyed(TABLE)
    model = make_pipeline(NodeTransformer(StandardScaler()), quick())
    search = GridSearchCV(model, {"gsmgnnclassifier__n_hops": [1, 2]}, cv=2)
    assert search.fit(graph[KNOWN], Y[KNOWN]).score(graph[~KNOWN], Y[~KNOWN]) > 0.95
    vectors = GraphEmbedding(8, random_state=0).fit_transform(keyed(TABLE, link_by="user"))
    within = pd.DataFrame(vectors).groupby(TABLE.user).var().mean().sum()
    assert within < 0.7 * vectors.var(axis=0).sum()


def test_an_explanation_names_the_keys(fitted):
    explanation = fitted.explain(keyed(TABLE)[[500]])
    assert set(explanation.neighbors.index) == {
        f"user={TABLE.user[500]}",
        f"shop={TABLE.shop[500]}",
    }
    assert explanation.features.sum() == pytest.approx(explanation.sources.sum(), abs=1e-3)


@pytest.mark.parametrize(("values", "cause"), [(np.arange(600), "all different"), (None, "empty")])
def test_a_key_without_a_shared_value_is_named(quick, values, cause):
    with pytest.raises(ValueError, match=f"No two rows share.*'shop'.*{cause}"):
        quick().fit(keyed(TABLE.assign(shop=values)), Y)


def test_a_relation_that_is_missing_or_misread_at_predict_is_named(fitted, quick):
    new = orders(100, seed=1)[0]
    for graph, message in [
        (keyed(new, link_by="user"), r"by \['user', 'shop'\], but.*\['user'\]"),
        (TABLE[["amount"]], r"by \['user', 'shop'\], but.*no key"),
        (keyed(new, link_by={"user": ["user", "shop"], "shop": "shop"}), "fitted on the columns"),
        (keyed(TABLE).add_nodes(new.assign(user=None)), "'user' is empty in all 100 new rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            fitted.predict(graph)
    with pytest.warns(UserWarning, match="None of the .* values of the key 'user'"):
        fitted.predict(keyed(new.assign(user=new.user.str[1:])))
    with pytest.raises(ValueError, match=r"fitted without links.*links by"):
        quick().fit(TABLE[["amount"]], Y).predict(keyed(new))


def test_the_label_as_a_key_is_refused(quick):
    graph = keyed(TABLE.assign(spam=pd.Series(Y).where(KNOWN)), link_by=["user", "spam"])
    with pytest.raises(ValueError, match="'spam' is the label"):
        quick().fit(graph[KNOWN], Y[KNOWN])


def test_a_key_cannot_have_the_name_of_the_edges(quick):
    edges = pd.DataFrame({"s": [0, 1], "t": [1, 2]})
    with pytest.raises(ValueError, match="both called 'edges'"):
        quick().fit(keyed(TABLE, edges=edges, endpoints=("s", "t"), link_by={"edges": "user"}), Y)


@pytest.mark.parametrize(
    ("fitted_as", "given_as"),
    [
        (lambda n: n, lambda n: str(float(n))),
        (lambda n: pd.Timestamp(n, unit="D"), lambda n: str(pd.Timestamp(n, unit="D").date())),
        (
            lambda n: ", ".join([f"u{n}", f"u{n % 2}"][: 1 + (n % 3 > 0)]),
            lambda n: f"u{n}|u{n % 2}",
        ),
        (lambda n: f"{n // 8},{n % 8}", lambda n: f" {n // 8},{n % 8}"),
    ],
)
def test_a_key_is_recognised_in_another_form(quick, fitted_as, given_as):
    def graph(form, users):
        return keyed(pd.DataFrame({"user": [*map(form, users)]}), link_by="user", features=None)

    users = TABLE.user.str[1:].astype(int).tolist()
    clf = quick().fit(graph(fitted_as, users), Y)
    assert clf.columns_.n_values["user"] == 60
    assert clf.predict(graph(given_as, range(10, 18))).tolist() == [0, 1] * 4


def test_declared_keys_are_matched_exactly(quick):
    names = pd.Series([f"{'aA'[n % 2]}b{n // 2}" for n in TABLE.user.str[1:].astype(int)])
    table = pd.DataFrame({"p": names, "q": names.where(names != "ab0")}).astype("category")
    clf = quick().fit(keyed(table, link_by={"k": ["p", "q"]}, features=None), Y)
    new = pd.DataFrame({"p": ["ab1", "Ab1", "AB1", "other"], "q": None})
    chances = clf.predict_proba(keyed(new, link_by={"k": ["p", "q"]}, features=None))[:, 1]
    assert chances[0] < 0.1 < 0.9 < chances[1]
    assert chances[2] == pytest.approx(chances[3], abs=1e-4)


def test_new_rows_with_the_fitted_rows_keys_and_numbers_are_new(fitted):
    new = TABLE.assign(amount=np.random.default_rng(0).normal(size=600))
    for rows in (new, new[:60], new[:1]):
        added = fitted.predict_proba(keyed(TABLE).add_nodes(rows)[600:])
        assert_allclose(fitted.predict_proba(keyed(rows)), added, atol=1e-4)


def test_probabilities_do_not_drift_as_the_table_grows(quick):
    """Rare shops are risky. In a table five times as large, every shop is five times as common."""
    rng = np.random.default_rng(0)
    shops = np.where(
        rng.random(7500) < 0.5, rng.integers(100, size=7500), 100 + rng.integers(20, size=7500)
    )
    table, y = pd.DataFrame({"shop": shops}), shops < 100
    graph = keyed(table[:1500], link_by="shop", features=None)
    clf = quick(max_epochs=40, n_memories=0, backbone="sage").fit(graph, y[:1500])
    assert clf.score(graph.add_nodes(table[1500:])[1500:], y[1500:]) > 0.95


def test_a_value_that_no_other_row_holds_is_no_neighbor(fitted):
    explanation = fitted.explain(keyed(pd.DataFrame({"user": ["new"], "shop": 1, "amount": 3.0})))
    assert list(explanation.neighbors.index) == ["shop=1"]


def test_rows_may_be_named_by_several_columns(quick):
    table = TABLE.set_axis(pd.MultiIndex.from_product([range(30), range(20)]))
    clf = quick().fit(keyed(table[:400]), Y[:400])
    assert clf.score(keyed(table[400:]), Y[400:]) > 0.95
