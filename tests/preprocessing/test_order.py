"""The order of a table's rows says nothing, and that of a series' rows is checked."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_gsm import GraphEmbedding, GraphForecaster, GSMGNNClassifier
from sklearn_gsm.preprocessing._linking import link_rows

RATES = np.array([0.1, 0.3, 0.7, 0.9])
GROUP = np.arange(400) // 100
TRUTH = np.arange(400) % 100 < 100 * RATES[GROUP]
ORDERS = {
    "sorted": np.arange(400),
    "reversed": np.arange(400)[::-1],
    "shuffled": np.random.default_rng(0).permutation(400),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("rows", [np.eye(4), np.arange(4.0)[:, None]], ids=["flags", "number"])
def test_equal_rows_get_the_share_of_their_labels(order, rows):
    clf = GSMGNNClassifier(random_state=0)
    clf.fit(rows[GROUP[ORDERS[order]]], TRUTH[ORDERS[order]])
    assert_allclose(clf.predict_proba(rows)[:, 1], RATES, atol=0.05)


def test_a_table_of_two_distinct_rows_is_not_smoothed_into_one():
    y = GROUP > 1
    assert GSMGNNClassifier("gcn", n_memories=0).fit(y[:, None], y).score(y[:, None], y) == 1


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_order_of_rows_breaks_no_tie_among_neighbours(container):
    X = np.eye(120)[np.arange(200) % 120]
    order = np.random.default_rng(0).permutation(200)
    first, second = (
        GraphEmbedding(8, max_epochs=1, random_state=0).fit(container(rows)).transform(X)
        for rows in (X, X[order])
    )
    assert_allclose(first, second, atol=1e-3)


@given(st.integers(0, 2**16), st.integers(1, 8))
def test_a_row_with_copies_is_linked_as_its_copies_would_be(seed, k):
    rng = np.random.default_rng(seed)
    rows, counts = rng.random((6, 3)), rng.integers(1, 5, 6)
    nodes = np.arange(6).repeat(counts)
    units = (rows / np.linalg.norm(rows, axis=1, keepdims=True))[nodes]
    gathered = np.zeros((6, 6))
    for node in range(6):
        row = np.flatnonzero(nodes == node)[0]
        ranked = [other for other in np.argsort(-units @ units[row]) if other != row][:k]
        np.add.at(gathered[node], nodes[ranked], 1 / np.arange(1, len(ranked) + 1))
    totals = gathered * counts[:, None]
    found = link_rows(sparse.csr_array(rows), counts, k, torch.device("cpu"))
    assert_allclose(found.toarray(), np.maximum(totals, totals.T) / counts[:, None], atol=1e-5)


def test_alternating_rows_do_not_hide_a_column_from_the_scaling(quick):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2400, 1100))
    X[:, 0] = np.arange(2400) % 2 * rng.uniform(1e6, 2e6, 2400)
    clf = quick(n_memories=0).fit(X, X[:, 1] > 0, adjacency=sparse.eye_array(2400))
    assert clf.score(X, X[:, 1] > 0) > 0.8


DAYS = pd.date_range("2024-03-01", periods=60)
TIMES = {
    "timestamps": DAYS,
    "ISO text": DAYS.strftime("%Y-%m-%d"),
    "with offsets": DAYS.tz_localize("Europe/Oslo").astype(str),
    "day first": DAYS.strftime("%d/%m/%Y"),
    "month first": DAYS.strftime("%m/%d/%Y"),
    "month names": DAYS.strftime("%d %b %Y"),
    "date objects": pd.Index(DAYS.date),
    "categories": pd.CategoricalIndex(DAYS.strftime("%Y-%m-%d")),
    "periods": DAYS.to_period(),
    "durations": DAYS - DAYS[0],
    "mid-month": pd.date_range("2019", periods=60, freq="MS") + pd.Timedelta(days=14),
    "half-months": pd.date_range("2019", periods=60, freq="SMS").strftime("%Y-%m-%d"),
    "working days": pd.bdate_range("2019", periods=60).strftime("%Y-%m-%d"),
    "years as Jan-19": pd.date_range("2019", periods=60, freq="MS").strftime("%b-%y"),
    "years as 01/19": pd.date_range("2019", periods=60, freq="MS").strftime("%m/%y"),
    "years and weeks": pd.date_range("2019", periods=60, freq="W").strftime("%G-W%V"),
    "years and quarters": pd.period_range("2005", periods=60, freq="Q").strftime("Q%q %Y"),
    "years": pd.Index(np.arange(1950, 2010)),
    "years and months": pd.MultiIndex.from_product([range(2020, 2025), range(1, 13)]),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("kind", TIMES)
def test_a_series_with_the_newest_row_first_is_refused(kind):
    series = pd.DataFrame(np.sin(np.arange(120)).reshape(60, 2), TIMES[kind])
    model = GraphForecaster(max_epochs=1).fit(series)
    assert_array_equal(model.predict(series), model.predict(series.to_numpy()))
    for method in (model.fit, model.predict, model.score):
        with pytest.raises(ValueError, match="sort_index"):
            method(series.iloc[::-1])
    if not kind.startswith("year"):
        with pytest.raises(ValueError, match="asfreq"):
            model.predict(series.drop(series.index[50]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s.rename({"2024-04-29": "Total"}), "'Total' among its times"),
        (lambda s: s.rename({"2024-04-29": "2024-04-28"}), "'2024-04-28' is repeated"),
        (lambda s: s.iloc[::7], "7 days.*1 days"),
    ],
)
def test_other_faults_of_the_times_are_named(change, message):
    series = pd.DataFrame(np.sin(np.arange(120)).reshape(60, 2), TIMES["ISO text"])
    with pytest.raises(ValueError, match=message):
        GraphForecaster(max_epochs=1).fit(series).predict(change(series))


@pytest.mark.parametrize("index", [np.arange(100, 40, -1), [f"t{n}" for n in range(60)]])
def test_an_index_without_times_says_nothing(index):
    series = np.sin(np.arange(120)).reshape(60, 2)
    model = GraphForecaster(max_epochs=1).fit(series)
    assert_array_equal(model.predict(pd.DataFrame(series, index)), model.predict(series))
