import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from sklearn_gsm import Graph, GSMGNNClassifier
from sklearn_gsm.datasets import make_node_classification


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMATS = [
    read_only,
    np.asfortranarray,
    np.ndarray.tolist,
    lambda X: X.astype(np.float32),
    lambda X: X.astype(np.uint8),
    sparse.csr_matrix,
    sparse.csc_array,
    sparse.coo_array,
    sparse.lil_array,
    pd.DataFrame,
    lambda X: pd.DataFrame(X).convert_dtypes(),
    lambda X: pl.DataFrame(X, orient="row"),
    lambda X: torch.tensor(X, requires_grad=True),
    lambda X: torch.tensor(X).to_sparse(),
]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("width", "rate"), [(8, 2), (150, 0.05)])
def test_every_format_gives_the_same_result(fit, tmp_path, width, rate):
    X = np.random.default_rng(0).poisson(rate, (150, width)).astype(float)
    original, expected = X.copy(), fit(X=X).predict_proba(X)
    np.save(tmp_path / "X.npy", X)
    for table in [np.load(tmp_path / "X.npy", mmap_mode="r"), *(convert(X) for convert in FORMATS)]:
        assert_allclose(fit(X=table).predict_proba(table), expected, atol=1e-6)
    assert_array_equal(X, original)


@pytest.fixture
def mixed(data):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "income": np.where(rng.random(150) < 0.2, np.nan, rng.lognormal(20, 3, 150)),
            "tiny": data.X[:, 0] * 1e-9,
            "member": pd.array(
                np.where(rng.random(150) < 0.2, None, rng.random(150) < 0.5), "boolean"
            ),
            "city": np.array(["Oslo", "Rome", None])[data.y],
            "plan": pd.Categorical(rng.integers(3, size=150)),
            "joined": pd.to_datetime(rng.integers(1e9, size=150), unit="s"),
            "empty": np.nan,
        }
    )


def test_mixed_columns_work_and_are_left_unchanged(fit, quick, data, mixed):
    original = mixed.copy()
    clf = fit(quick(backbone="auto", max_epochs=30), X=mixed, adjacency=sparse.eye_array(150))
    assert clf.score(mixed, data.y, label_mask=~data.label_mask) > 0.95
    pd.testing.assert_frame_equal(mixed, original)


def test_spelling_and_type_of_categories_do_not_matter(fit, mixed):
    retyped = mixed.assign(
        city=(" " + mixed.city.str.upper()).astype("category"),
        plan="0" + mixed.plan.astype(str),
        joined=mixed.joined.astype(str),
    )
    assert_array_equal(fit(X=retyped).predict_proba(mixed), fit(X=mixed).predict_proba(mixed))


def test_new_categories_and_new_gaps_at_predict(fit, data, mixed):
    later = mixed.assign(city="Lima")
    later.loc[:70, ["tiny", "plan"]] = np.nan
    assert_allclose(fit(X=mixed).predict_proba(later, adjacency=data.adjacency).sum(axis=1), 1)


def test_dates_that_turn_into_numbers_are_refused(fit, data, mixed):
    with pytest.raises(ValueError, match="'joined' should hold dates"):
        fit(X=mixed).predict(mixed.assign(joined=20200101), adjacency=data.adjacency)


def test_repeated_column_names_are_refused(fit, data):
    with pytest.raises(ValueError, match=r"\['x'\] are repeated"):
        fit(X=pd.DataFrame(data.X[:, :2], columns=["x", "x"]))


def test_polars_codes_are_categories(fit, data):
    codes = (np.arange(150) % 30).astype(str)
    polars = pl.DataFrame({"zip": codes}, schema={"zip": pl.Categorical})
    pandas = pd.DataFrame({"zip": pd.Categorical(codes)})
    assert_array_equal(fit(X=polars).predict_proba(polars), fit(X=pandas).predict_proba(pandas))


def test_a_small_column_counts_beside_many_categories(quick):
    rng = np.random.default_rng(0)
    y = rng.random(600) < 0.5
    X = pd.DataFrame({name: pd.Categorical(rng.integers(60, size=600)) for name in "ab"})
    X = X.assign(large=1e6 * rng.poisson(1, 600), small=1e-3 * y * rng.uniform(1, 2, 600))
    assert quick(backbone="ppr", max_epochs=30).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.95


def test_a_huge_vocabulary_stays_sparse(fit, quick, data):
    X = sparse.csr_array((np.ones(150), (np.arange(150), data.y * 1000)), shape=(150, 100_000))
    clf = fit(quick(n_memories=0, hidden_size=8, max_epochs=15, patience=None), X=X)
    assert clf.score(X, data.y) > 0.8


def test_a_gap_can_carry_the_signal(quick, data):
    X = np.where((data.y == 0)[:, None], np.nan, data.X[:, :1] * 0 + 1)
    assert quick(backbone="ppr", max_epochs=30).fit(X, data.y == 0).score(X, data.y == 0) == 1


def test_the_unit_of_a_column_does_not_matter(fit, data):
    X = data.X.astype(float)
    rescaled = X * 10.0 ** np.arange(-8, 8, 2) + np.eye(8)[-1] * 1e12
    assert_allclose(fit(X=rescaled).predict_proba(rescaled), fit(X=X).predict_proba(X), atol=1e-3)


@pytest.mark.parametrize(
    ("change", "preprocessing", "message"),
    [
        ({"tiny": np.inf}, "auto", "'tiny' contains infinity"),
        ({"tiny": [f"{n},5" for n in range(150)]}, "auto", "'tiny' holds numbers as text"),
        *(
            ({"tiny": [form.format(n) for n in range(150)]}, "auto", "'tiny' holds numbers as text")
            for form in ("\u2212{}", "({})", "{}-", "-${}", "1\u00a0{:03}")
        ),
        ({"tiny": ["?", *map(str, range(149))]}, "auto", "'tiny' holds numbers as text"),
        ({"tiny": [f"1/2/{1850 + n}" for n in range(150)]}, "auto", "'tiny' holds dates as text"),
        ({"joined": ["soon", *["2020-01-01"] * 149]}, "auto", "'joined' should hold dates.*soon"),
        ({}, None, "'city' holds text"),
        ({"city": 1, "plan": 1}, None, "contains NaN"),
    ],
)
def test_bad_columns_are_named(fit, quick, mixed, change, preprocessing, message):
    with pytest.raises(ValueError, match=message):
        fit(quick(preprocessing=preprocessing), X=mixed.assign(**change))


@pytest.mark.parametrize(
    "parameters", [{"backbone": "auto"}, {"backbone": "directed"}, {"memory_paths": "summary"}]
)
def test_a_new_row_of_a_table_is_predicted_by_itself(quick, data, parameters):
    X, X_new, y, _ = train_test_split(data.X, data.y, random_state=0)
    clf = quick(**parameters).fit(X, y)
    together = clf.predict_proba(np.vstack([X_new, X]))
    alone = np.vstack([clf.predict_proba(row[None]) for row in X_new[:5]])
    assert_allclose(alone, together[:5], atol=1e-9)
    assert_array_equal(together[len(X_new) :].argmax(axis=1), clf.transduction_)
    with pytest.raises(ValueError, match="fitted without edges"):
        clf.predict(data.X, adjacency=data.adjacency)


def test_unlabelled_rows_of_a_table_help():
    X, y = load_digits(n_class=6, return_X_y=True)
    known, clf = np.arange(len(y)) < 18, GSMGNNClassifier(random_state=0)
    alone = clf.fit(X[known], y[known]).score(X[~known], y[~known])
    assert clf.fit(X, np.where(known, y, None)).score(X[~known], y[~known]) > alone + 0.03


def test_structure_alone_finds_communities_also_for_new_nodes(quick):
    data = make_node_classification(400, homophily=0.9, label_rate=0.2, random_state=0)
    graph, mask = Graph(None, data.adjacency[:350, :350]), data.label_mask[:350]
    clf = quick(backbone="auto", max_epochs=30).fit(graph[mask], data.y[:350][mask])
    grown = graph.add_nodes(50, data.adjacency[350:])
    assert clf.score(grown[350:], data.y[350:]) > 0.9
    assert_allclose(clf.predict_proba(grown[350:]), clf.predict_proba(grown)[350:], atol=1e-5)


def test_structure_alone_finds_roles_also_in_another_graph(quick):
    def hubs(seed):
        A = make_node_classification(400, degree_exponent=2.3, random_state=seed).adjacency
        return Graph(None, A), A.sum(axis=1) > 8

    clf = quick(backbone="auto", max_epochs=40).fit(*hubs(0))
    with pytest.warns(UserWarning, match="roles alone"):
        assert clf.score(*hubs(1)) > 0.85


@st.composite
def odd_graphs(draw):
    n = draw(st.integers(2, 12))
    pairs = st.tuples(st.integers(0, n - 1), st.integers(0, n - 1))
    edges = draw(st.sampled_from([[], [(0, i) for i in range(n)]]) | st.lists(pairs, max_size=30))
    weight = draw(st.sampled_from([0, 1e-20, 1, 1e4]))
    ends = np.array(edges, dtype=int).reshape(-1, 2).T
    A = sparse.coo_array((np.full(len(edges), float(weight)), tuple(ends)), shape=(n, n))
    width, seed = draw(st.sampled_from([1, 3, 120])), draw(st.integers(0, 99))
    X = np.random.default_rng(seed).poisson(draw(st.sampled_from([0, 0.05, 3])), (n, width))
    X = draw(st.sampled_from([X, X[[0] * n]])).astype(float)
    X = draw(st.sampled_from(FORMATS))(X)
    A = draw(st.sampled_from([A, A.toarray(), A.tocsc(), torch.tensor(A.toarray()).to_sparse()]))
    y = [0, 1, *draw(st.lists(st.sampled_from([0, 1, 2, None]), min_size=n - 2, max_size=n - 2))]
    return Graph(*draw(st.sampled_from([(X, A), (X, A), (X, None), (None, A)]))), y


@settings(max_examples=100)
@given(
    odd_graphs(),
    st.sampled_from(["auto", "gcn", "sage", "gat", "ppr", "directed", "residual"]),
    st.sampled_from(["auto", ("summary", "neighbors", "votes")]),
    st.sampled_from(["auto", None]),
)
def test_odd_graphs_give_sound_probabilities(case, backbone, paths, preprocessing):
    graph, y = case
    clf = GSMGNNClassifier(
        backbone, memory_paths=paths, preprocessing=preprocessing, max_epochs=2, random_state=0
    ).fit(graph, y)
    newcomer = 1 if graph.features is None else np.ones((1, graph.shape[1]))
    for asked in (graph, graph.add_nodes(newcomer)):
        probabilities = clf.predict_proba(asked)
        assert probabilities.min() >= 0
        assert_allclose(probabilities.sum(axis=1), 1)
