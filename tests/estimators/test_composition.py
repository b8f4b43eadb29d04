"""Graph and NodeTransformer inside scikit-learn's tools."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import NMF, PCA, TruncatedSVD
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
    learning_curve,
    train_test_split,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, TargetEncoder

from sklearn_gsm import Graph, GraphForecaster, LinkPredictor, NodeTransformer


@pytest.fixture(params=["gcn", "auto"])
def quick(quick, request):
    """Each test runs on one short network, and on a short fit of the default model."""
    return partial(quick, backbone=request.param)


@pytest.fixture
def graph(data):
    return Graph(data.X, data.adjacency)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda clf: GridSearchCV(clf, {"n_memories": [0, 5]}, cv=2, scoring="neg_log_loss"),
        lambda clf: GridSearchCV(
            make_pipeline(NodeTransformer(MaxAbsScaler()), clf),
            {"gsmgnnclassifier__backbone": ["gcn", "gat"]},
            cv=2,
            scoring="f1_macro",
            n_jobs=2,
            error_score="raise",
        ),
        lambda clf: HalvingGridSearchCV(clf, {"n_hops": [1, 2]}, cv=2, random_state=0),
        lambda clf: CalibratedClassifierCV(clf, cv=2),
        lambda clf: TunedThresholdClassifierCV(clf, cv=2),
        lambda clf: VotingClassifier([("a", clf), ("b", clf)], voting="soft"),
        lambda clf: StackingClassifier([("a", clf)], cv=2),
        OneVsRestClassifier,
    ],
)
def test_meta_estimators_take_a_graph(quick, data, graph, wrap):
    mask, y = data.label_mask, np.where(data.y == 0, "yes", "no")
    model = wrap(quick(max_epochs=20)).fit(graph[mask], y[mask])
    assert np.mean(model.predict(graph[~mask]) == y[~mask]) > 0.8


def test_splitting_functions_take_a_graph(quick, data, graph):
    part, y = graph[data.label_mask], data.y[data.label_mask]
    train, test, y_train, _ = train_test_split(part, y, random_state=0)
    assert_array_equal(data.y[train.rows], y_train)
    assert sorted([*train.rows, *test.rows]) == part.rows.tolist()
    assert np.mean(cross_val_predict(quick(), part, y, cv=2) == y) > 0.7
    assert learning_curve(quick(), part, y, cv=2, train_sizes=[0.7, 1.0])[2].min() > 0.6
    assert cross_val_score(quick(), Graph(data.X)[data.label_mask], y, cv=2).min() > 0.6


def test_tools_that_would_drop_the_edges_fail_with_the_fix(quick, data, graph):
    for model in (make_pipeline(StandardScaler(), quick()), BaggingClassifier(quick())):
        with pytest.raises(TypeError, match="NodeTransformer"):
            model.fit(graph, data.y)
    with pytest.raises(ValueError, match=r"graph\[mask\], y\[mask\]"):
        cross_val_score(quick(), data.X, data.y, params={"adjacency": data.adjacency})


def test_a_plain_pipeline_by_prefix_or_by_routing(quick, data):
    edges = {"adjacency": data.adjacency, "label_mask": data.label_mask}
    prefixed = make_pipeline(PCA(4), quick())
    prefixed.fit(data.X, data.y, **{f"gsmgnnclassifier__{k}": v for k, v in edges.items()})
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(PCA(4), quick()).fit(data.X, data.y, **edges)
        probabilities = routed.predict_proba(data.X, adjacency=data.adjacency)
        assert routed.score(data.X, data.y, label_mask=~data.label_mask) > 0.7
    assert_allclose(prefixed.predict_proba(data.X), probabilities)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "step",
    [
        PCA(64, svd_solver="randomized", random_state=0),
        TruncatedSVD(32, random_state=0),
        NMF(16, max_iter=60, random_state=0),
    ],
)
def test_the_fitted_rows_are_recognised_after_an_inexact_transform(quick, cora, step):
    X, mask = cora.X.toarray(), cora.train_masks[0]
    model = make_pipeline(step, quick()).fit(
        X, cora.y, gsmgnnclassifier__adjacency=cora.adjacency, gsmgnnclassifier__label_mask=mask
    )
    assert np.mean(model.predict(X) == model[-1].transduction_) > 0.9


def test_an_unsupervised_step_is_fitted_on_all_nodes(data, graph):
    view = NodeTransformer(StandardScaler()).fit_transform(graph[:5], data.y[:5])
    assert_allclose(view.features, StandardScaler().fit_transform(data.X))
    assert view.rows.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("marked", [False, True])
def test_a_supervised_step_is_fitted_on_the_labelled_rows_in_view(data, graph, marked):
    mask = data.label_mask
    arguments = (graph, np.where(mask, data.y, -1)) if marked else (graph[mask], data.y[mask])
    step = NodeTransformer(make_pipeline(MaxAbsScaler(), SelectKBest(k=3)))
    expected = sklearn.clone(step.transformer).fit(data.X[mask], data.y[mask]).transform(data.X)
    assert_allclose(step.fit_transform(*arguments).features, expected)


def test_a_supervised_step_that_has_seen_masked_labels_is_refused(quick, data, graph):
    model = make_pipeline(NodeTransformer(SelectKBest(k=3)), NodeTransformer(PCA(2)), quick())
    with pytest.raises(ValueError, match=r"supervised NodeTransformer.*graph\[mask\]"):
        model.fit(graph, data.y, gsmgnnclassifier__label_mask=data.label_mask)


def test_target_encoding_hides_a_rows_own_label(data):
    frame = pd.DataFrame({"customer": np.arange(150).astype(str), "size": data.X[:, 0]})
    graph, y = Graph(frame, data.adjacency), data.y % 2
    step = NodeTransformer(
        make_column_transformer((TargetEncoder(), ["customer"]), remainder="passthrough")
    )
    encoded = step.fit_transform(graph[:100], y[:100]).features
    assert encoded.columns.tolist() == ["targetencoder__customer", "remainder__size"]
    assert_allclose(encoded.iloc[:, 0], y[:100].mean(), atol=0.05)
    assert_allclose(encoded.iloc[:, 1], frame["size"])


@pytest.mark.parametrize("in_columns", [False, True])
def test_text_is_vectorised_and_keeps_its_words(quick, data, in_columns):
    texts = pd.Series(np.array(["red wine", "green tea", "black tea"])[data.y], name="note")
    step = make_column_transformer((TfidfVectorizer(), "note")) if in_columns else TfidfVectorizer()
    graph, mask = Graph(texts, data.adjacency), data.label_mask
    model = make_pipeline(NodeTransformer(step), quick(backbone="ppr")).fit(
        graph[mask], data.y[mask]
    )
    assert model[-1].feature_names_in_[-1].endswith("wine")
    assert model.score(graph[~mask], data.y[~mask]) > 0.9


def test_every_estimator_requests_its_edges_under_routing(data):
    series, brief = data.X[:, :6], {"max_epochs": 1, "random_state": 0}
    cases = [
        (GraphForecaster(**brief), series, np.eye(6, k=1), lambda model: model.predict(series)),
        (LinkPredictor(**brief), data.X, data.adjacency, lambda m: m.predict_proba([[0, 1]])),
    ]
    for model, X, edges, ask in cases:
        expected = ask(sklearn.clone(model).fit(X, adjacency=edges))
        with sklearn.config_context(enable_metadata_routing=True):
            assert_array_equal(ask(make_pipeline(model).fit(X, adjacency=edges)), expected)


@pytest.mark.parametrize("step", [PCA(2), SelectKBest(k=2)])
def test_set_output_gives_frames(data, graph, step):
    frame = pd.DataFrame(data.X, index=np.arange(150)[::-1]).add_prefix("x")
    wrapped = sklearn.clone(NodeTransformer(step).set_output(transform="pandas"))
    expected = sklearn.clone(step).set_output(transform="pandas").fit_transform(frame, data.y)
    for found in (wrapped.fit_transform(frame, data.y), wrapped.transform(frame)):
        pd.testing.assert_frame_equal(found, expected, atol=1e-4)
    assert isinstance(wrapped.set_output(transform="polars").transform(frame), pl.DataFrame)
    assert wrapped.fit_transform(graph, data.y).features.columns.equals(expected.columns)
