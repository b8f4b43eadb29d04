"""Free text, lists, large sets of categories and dates, and the report of how they were read."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MultiLabelBinarizer

from sklearn_gsm import Graph, GSMGNNClassifier
from sklearn_gsm.preprocessing import Encoding

GENRES = ["Action", "Horror", "Science Fiction", "Drama", "War", "Crime", "Music", "Sport"]


def read(column):
    """The kind of the column, and its encoded values."""
    table = pd.DataFrame({"c": column})
    encoding = Encoding.fit(table, True)[0]
    return encoding.kinds()[0], encoding.transform(table)


@pytest.mark.parametrize(
    ("first", "letters", "space"),
    [
        (["refund", "thanks"], "abcdefghij", " "),
        (["возврат", "спасибо"], "жзийклмнпф", " "),
        (["किला", "केली"], "खगघचछजझटठड", " "),  # They differ only in their vowel signs.
        (["退款", "感谢"], "山水火木金土日月天地", ""),
    ],
)
def test_the_first_word_of_a_note_decides(first, letters, space):
    rng = np.random.default_rng(0)
    y, words = rng.integers(2, size=200), ["".join(rng.choice(list(letters), 3)) for _ in range(80)]
    notes = pd.DataFrame({"note": [space.join([first[c], *rng.choice(words, 6)]) for c in y]})
    notes.loc[::25, "note"] = None
    clf = GSMGNNClassifier(random_state=0).fit(notes[:100], y[:100])
    is_tested = notes.note.notna() & (notes.index >= 100)
    assert clf.columns_.read_as["note"] == "text"
    assert clf.score(notes[is_tested], y[is_tested]) > 0.95


@pytest.mark.parametrize("declared", [str, "category"])
def test_thousands_of_postcodes_decide(quick, declared):
    rng = np.random.default_rng(0)
    codes, classes = rng.integers(1500, size=5500), rng.integers(2, size=1500)
    table = pd.DataFrame({"postcode": [f"{n:05}" for n in codes], "x": rng.normal(size=5500)})
    table, y = table.astype({"postcode": declared}), classes[codes]
    assert quick().fit(table[:5000], y[:5000]).score(table[5000:], y[5000:]) > 0.95


@given(st.lists(st.sets(st.sampled_from(GENRES), min_size=2, max_size=4), min_size=2, max_size=9))
def test_a_list_gives_a_column_for_each_item_however_it_is_written(sets):
    lists = 2 * [*map(sorted, sets), *([each] for each in GENRES[:3]), *[sorted(GENRES)]]
    expected = MultiLabelBinarizer().fit_transform(lists)
    forms = [lists, map(tuple, lists), map(np.array, lists), map(str, lists), map("|".join, lists)]
    for form in [*forms, (" | ".join(each).upper() for each in lists)]:
        kind, encoded = read(list(form))
        assert kind == "list"
        assert_array_equal(encoded, expected)


@pytest.mark.parametrize("form", [list, "|".join, ", ".join, ";".join, "polars"])
def test_one_item_of_a_list_decides(quick, form):
    rng = np.random.default_rng(0)
    lists = [rng.choice(GENRES, rng.integers(1, 5), replace=False).tolist() for _ in range(200)]
    y = np.array(["Horror" in each for each in lists])
    cells = [*(lists if form == "polars" else map(form, lists)), None]
    table = (pl if form == "polars" else pd).DataFrame({"genres": cells})
    clf = quick().fit(Graph(table)[:100], y[:100])
    assert clf.columns_.loc["genres"].tolist() == ["nodes", "list", 8, ""]
    assert clf.score(table[100:200], y[100:]) > 0.95


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"Town{n % 40}, Land{n % 3}" for n in range(400)], "text"),
        (["New York", "Los Angeles", "Oslo"] * 9, "category"),
        ([f"AB-{n % 200}" for n in range(900)], "category"),
        ([f"{n % 3}.{n % 5}.{n % 7}" for n in range(9)] * 2, "category"),
        (["1.2.10", "1.3.10", "2.1.12"] * 2, "category"),
        (["10.15.17", "11.14.10", "12.16.11"] * 2, "category"),
        ([f"{n % 4},{n % 3}" for n in range(48)], "category"),
        (["1,5", "2,5", "5,1", "2"] * 3, "category"),
        (["[0, 10]", "[10, 20]"] * 3, "category"),
        ([f"{year}-{year % 100 + 1}" for year in range(2009, 2015)] * 2, "category"),
        ([f"{1000 + n} {chr(65 + n % 9)}B" for n in range(50)] * 2, "text"),
        ([[n, n + 1, n + 2] for n in range(40)], "list"),
        (["May", "June", "2023-01"] * 5, "category"),
        ([f"page {n} of the town" + " | news" * (n == 3) for n in range(50)], "text"),
    ],
)
def test_what_only_resembles_another_kind_of_column_is_told_apart(cells, kind):
    assert read(cells)[0] == kind


@pytest.mark.parametrize(
    "form",
    [
        "%d-%b-%Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%m/%d/%y",
        "%Y/%m/%d",
        "%d.%m.%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%Y-%m-%dT%H:%M:%SZ",
    ],
)
def test_dates_as_people_write_them(form):
    times = pd.Series(pd.date_range("2023-01-01", periods=90, freq="101h"))
    times = (times if "%M" in form else times.dt.normalize()).mask(times.index == 3)
    kind, encoded = read(times.dt.strftime(form))
    assert kind == "date"
    assert_allclose(encoded, read(times)[1], rtol=1e-12)


def test_later_dates_are_read_in_the_fitted_order(quick, data):
    times = pd.Series(pd.date_range("2023-01-01", periods=150, freq="2D"))
    clf = quick().fit(pd.DataFrame({"day": times.dt.strftime("%d/%m/%Y")}), times.dt.month > 5)
    for day in ("01/09/2023", "2023-09-01", pd.Timestamp("2023-09-01")):
        assert clf.predict(pd.DataFrame({"day": [day]})) == [True]
    with pytest.raises(ValueError, match="'day' should hold dates, but has '09/25/2023'"):
        clf.predict(pd.DataFrame({"day": ["09/25/2023"]}))


@pytest.mark.parametrize("cells", [["01/02/2023", "03/04/2023"], ["23/01/05", "23/02/17"]])
def test_an_unknown_order_of_day_and_month_is_named(cells):
    with pytest.raises(ValueError, match=r"'c' holds dates.*order of day and month.*could be"):
        read(cells * 3)


def test_lost_columns_are_listed_and_warned_of(quick, data):
    table = pd.DataFrame({"x": data.X[:, 0], "void": np.nan, "blank": " ", "one": 1, "same": "a"})
    table["serial"] = [f"SN-{n}" for n in range(150)]
    graph = Graph(table, data.adjacency)
    for _ in range(2):
        with pytest.warns(UserWarning, match="5 column.*'void' is empty.*'serial' is all diff"):
            clf = quick().fit(graph, data.y)
    flaws = ["", "empty", "empty", "constant", "constant", "all different"]
    assert clf.columns_.unusable.to_dict() == dict(zip(table, flaws, strict=True))


def test_many_columns_of_text_are_all_read(quick):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(["red", "green", "blue"], (60, 300))).add_prefix("c")
    clf = quick().fit(table, table.c299 == "red")
    assert clf.columns_.n_values.tolist() == [3] * 300
    assert len(clf.explain(table[:1]).features) == 300


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (lambda n: [n + 0.5, 1.5], "lists of measurements"),
        (lambda n: str([n + 0.5, -1.5, 2.0]), "lists of measurements"),
        (lambda n: [{"a": n}], "flat lists"),
        ("{}.5 kg".format, "numbers as text"),
        (lambda n: str(n or "00"), "numbers as text"),
    ],
)
def test_cells_that_are_no_items_are_named(cell, message):
    with pytest.raises((ValueError, TypeError), match=f"'c' holds.*{message}"):
        read([*map(cell, range(100))])


def test_months_times_and_durations_are_numbers():
    months = pd.Series(pd.period_range("2023-01", periods=14, freq="M"))
    spans = pd.Series(pd.to_timedelta(np.arange(14) * 97, "min"))
    clock = pd.Timestamp(0) + spans
    for column, expected in [
        (months, months.dt.to_timestamp()),
        (months.astype(str), months.dt.to_timestamp()),
        (months.dt.strftime("%B %Y"), months.dt.to_timestamp()),
        (spans.astype(str), spans),
        (clock.dt.time, spans),
        (clock.dt.strftime("%H:%M"), spans),
    ]:
        assert_allclose(read(column)[1], read(expected)[1])


def test_dates_that_were_all_in_may_are_followed_by_other_months(quick):
    days = pd.DataFrame({"day": [f"{n + 1:02}-May-2023" for n in range(30)]})
    clf = quick().fit(days, days.index > 15)
    assert clf.predict(pd.DataFrame({"day": ["01-Jun-2023"]})) == [True]


def test_a_table_whose_only_column_is_of_no_use_still_fits(quick):
    table = pd.DataFrame({"mail": [f"user{n}@host{n}" for n in range(60)]})
    with pytest.warns(UserWarning, match="'mail' is all different"):
        assert quick().fit(table, table.index % 4 == 0).predict(table[:2]).tolist() == [False] * 2
