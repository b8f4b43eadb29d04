"""Spellings, columns that arrive empty, and the less usual containers."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.preprocessing import OneHotEncoder

from sklearn_gsm import (
    Graph,
    GraphClassifier,
    GraphEmbedding,
    GraphForecaster,
    NodeTransformer,
    pagerank,
)

ELEMENTS = np.array(["CO", "Co", "N"])


@pytest.mark.parametrize("declare", [pd.Categorical, lambda v: pl.Series(v, dtype=pl.Categorical)])
@pytest.mark.filterwarnings("error::UserWarning")
def test_declared_categories_stay_apart(quick, data, declare):
    column = declare(ELEMENTS[data.y])
    X = (pd if isinstance(column, pd.Categorical) else pl).DataFrame({"element": column})
    clf = quick(backbone="ppr", max_epochs=30).fit(X, data.y)
    assert clf.predict(pd.DataFrame({"element": ["CO", "Co", " n"]})).tolist() == [0, 1, 2]


def test_merging_two_common_spellings_warns_in_every_fit(quick, data):
    for _ in range(2):
        with pytest.warns(UserWarning, match=r"'element'.*\['C[Oo]', 'C[Oo]'\].*category"):
            quick().fit(pd.DataFrame({"element": ELEMENTS[data.y]}), data.y)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "spelling", ["SÃO PAULO", "Sa\u0303o Paulo", "São\u00a0 Paulo", "\u200bSão Paulo"]
)
def test_a_rare_spelling_is_merged_quietly(quick, data, spelling):
    clean = pd.DataFrame({"city": np.array(["São Paulo", "Rome", "Lima"])[data.y]})
    typed = clean.copy()
    typed.loc[np.flatnonzero(data.y == 0)[:4], "city"] = spelling
    first, second = (quick().fit(X, data.y).predict_proba(clean) for X in (clean, typed))
    assert_array_equal(first, second)


@pytest.mark.parametrize("variant", ["café ", "Café", "cafe\u0301", "café\u00a0"])
def test_labels_that_differ_only_in_spelling_are_named(fit, data, variant):
    y = np.array(["café", "bar", "pub"], dtype=object)[data.y]
    clf, typed = fit(y=y), np.where((data.y == 0) & ~data.label_mask, variant, y)
    for call in [
        lambda: fit(y=typed, label_mask=None),
        lambda: fit(y=typed, validation_mask=~data.label_mask),
        lambda: clf.score(data.X, typed, label_mask=~data.label_mask),
    ]:
        with pytest.raises(ValueError, match="differ only in") as error:
            call()
        assert repr(variant) in str(error.value)


def test_declared_classes_may_differ_in_letter_case(fit, data):
    clf = fit(y=pd.Series(ELEMENTS[data.y], dtype="category"))
    assert clf.classes_.tolist() == ["CO", "Co", "N"]
    assert clf.score(data.X, ELEMENTS[data.y]) > 0.7


@pytest.fixture
def table(data):
    columns = {"spend": data.X[:, 0], "city": np.array(["Oslo", "Rome", "Lima"])[data.y]}
    return pd.DataFrame(columns).assign(day=pd.date_range("2020", periods=150))


@pytest.mark.parametrize(
    "emptied",
    [{"spend": np.nan}, {"spend": None}, {"city": " "}, {"city": np.nan}, {"day": pd.NaT}],
)
@pytest.mark.parametrize("has_edges", [True, False])
def test_a_column_that_arrives_empty_is_named(quick, data, table, emptied, has_edges):
    edges, empty = data.adjacency if has_edges else None, table.assign(**emptied)
    graph = Graph(table, edges)
    methods = [
        quick().fit(graph, data.y).predict,
        GraphEmbedding(max_epochs=1).fit(graph).transform,
    ]
    for method in methods:
        for asked in (Graph(empty, edges), graph.add_nodes(empty[:10])[150:]):
            with pytest.raises(ValueError, match=f"'{next(iter(emptied))}' is empty"):
                method(asked)
        assert len(method(graph.add_nodes(empty[:1])[150:])) == 1


def test_rows_may_be_chosen_for_a_gap_that_fit_saw(quick, data, table):
    table.loc[:9, "spend"] = np.nan
    assert len(quick().fit(table, data.y).predict(table[:10].assign(city="Oslo"))) == 10
    for edges in (None, data.adjacency):
        clf = quick().fit(table, data.y, adjacency=edges)
        with pytest.raises(ValueError, match="had 10 gap"):
            clf.predict(table.assign(spend=np.nan), adjacency=edges)


def test_a_step_names_an_empty_column_unless_it_drops_it(table):
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["city"]))
    step = NodeTransformer(encoder).fit(Graph(table))
    assert step.transform(Graph(table.assign(spend=np.nan))).shape == (150, 3)
    with pytest.raises(ValueError, match="'city' is empty"):
        step.transform(Graph(table.assign(city=None)))


@pytest.mark.parametrize("has_edges", [True, False])
def test_a_column_in_another_code_or_unit_warns(quick, data, table, has_edges):
    table, edges = table.assign(spend=table.spend + 9), data.adjacency if has_edges else None
    clf = quick().fit(table, data.y, adjacency=edges)
    for name, values in [("city", table.city.str[:2]), ("spend", 100 * table.spend)]:
        with pytest.warns(UserWarning, match=f"'{name}' has .*fit"):
            clf.predict(table.assign(**{name: values}), adjacency=edges)
    with warnings.catch_warnings(action="error"):
        clf.predict(table.assign(spend=table.spend + 1), adjacency=edges)


def test_the_other_estimators_name_an_empty_column_too(data):
    series = pd.DataFrame(data.X[:, :2], columns=["north", "south"])
    with pytest.raises(ValueError, match="'south' is empty"):
        GraphForecaster(max_epochs=1).fit(series).predict(series.assign(south=np.nan))
    graphs = [Graph(series[n : n + 8], np.eye(8, k=1)) for n in range(4)]
    clf = GraphClassifier(max_epochs=1).fit(graphs, [0, 1, 0, 1])
    with pytest.raises(ValueError, match="'south' is empty"):
        clf.predict([graphs[0].with_features(series[:8].assign(south=np.nan))])


@pytest.mark.parametrize("kind", [float, int])
def test_masked_values_are_gaps(fit, data, kind):
    values, is_masked = (10 * data.X).astype(kind), data.X > 1
    masked = np.ma.array(np.where(is_masked, -9999, values), mask=is_masked)
    gaps = np.where(is_masked, np.nan, values)
    for X in (masked, list(masked)):
        assert np.allclose(fit(X=X).predict_proba(X), fit(X=gaps).predict_proba(gaps), atol=1e-5)
    model = GraphForecaster(max_epochs=1, random_state=0)
    assert_array_equal(model.fit(masked).predict(masked), model.fit(gaps).predict(gaps))


@pytest.mark.parametrize("name", ["label_mask", "sample_weight", "adjacency"])
def test_masked_values_that_cannot_be_gaps_are_refused(fit, name):
    values = np.ma.ones((150, 150) if name == "adjacency" else 150)
    values[:75] = np.ma.masked
    with pytest.raises(ValueError, match=name):
        fit(**{name: values})


def test_a_polars_array_column_is_expanded(fit, data):
    X = pl.DataFrame({"first": data.X[:, 0], "vector": data.X[:, 1:]})
    clf = fit(X=X)
    assert clf.feature_names_in_[:3].tolist() == ["first", "vector_0", "vector_1"]
    assert np.allclose(clf.predict_proba(X), fit().predict_proba(data.X), atol=1e-5)
    with pytest.raises(ValueError, match="'vector' holds List"):
        fit(X=X.with_columns(pl.col("vector").arr.to_list()))


def test_a_lazy_frame_is_named(fit, data):
    lazy = pl.DataFrame(data.X).lazy()
    for call in [
        lambda: fit(X=lazy),
        lambda: fit(y=lazy),
        lambda: fit(sample_weight=lazy),
        lambda: pagerank(lazy),
        lambda: GraphForecaster().fit(lazy),
    ]:
        with pytest.raises(TypeError, match=r"collect\(\)"):
            call()
