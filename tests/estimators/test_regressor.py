import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from skorch.callbacks import EpochScoring
from torch_geometric.nn import GraphConv

from sklearn_gsm import Graph, GSMGNNClassifier, GSMGNNRegressor, NodeTransformer, inspection
from sklearn_gsm.datasets import make_node_classification
from sklearn_gsm.nn import BACKBONES

REPEATED_ROWS = "Repeating a row changes the graph, so it is not the same as weighting it."
DATA = make_node_classification(
    300, n_features=4, n_classes=3, class_sep=2, label_rate=0.3, random_state=0
)
GRAPH, KNOWN = Graph(DATA.X, DATA.adjacency), DATA.label_mask
# A sum over each node and its neighbours, which no model can know without the edges.
Y = (DATA.X + DATA.adjacency @ DATA.X) / (1 + DATA.adjacency.sum(axis=1))[:, None]
Y = Y[:, :2].astype(float)
y = Y[:, 0]


def regressor(backbone="auto", **parameters):
    return GSMGNNRegressor(
        backbone, **{"max_epochs": 30, "random_state": 0, "device": "cpu"} | parameters
    )


def predictions(values, model=None, **arguments):
    return (model or regressor()).fit(GRAPH[KNOWN], values[KNOWN], **arguments).predict(GRAPH)


@parametrize_with_checks(
    [GSMGNNRegressor(max_epochs=12), GSMGNNRegressor.paper(max_epochs=12, learning_rate=0.05)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": REPEATED_ROWS,
        "check_sample_weight_equivalence_on_sparse_data": REPEATED_ROWS,
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_it_has_the_classifiers_parameters_less_class_weight():
    assert (
        GSMGNNRegressor().get_params() | {"class_weight": None} == GSMGNNClassifier().get_params()
    )


@pytest.mark.parametrize("backbone", ["auto", *(each.name for each in BACKBONES), GraphConv])
def test_every_backbone_learns_with_every_path_and_predicts_new_nodes_after_saving(backbone):
    model = regressor(backbone, memory_paths=("summary", "neighbors", "votes"))
    model.fit(Graph(DATA.X[:280], DATA.adjacency[:280, :280])[KNOWN[:280]], Y[:280][KNOWN[:280]])
    found = pickle.loads(pickle.dumps(model)).predict(GRAPH)
    assert_array_equal(found, model.predict(GRAPH))
    assert r2_score(Y[~KNOWN], found[~KNOWN]) > 0.5
    assert r2_score(Y[280:], found[280:]) > 0.4
    assert model.transduction_.shape == (280, 2)


def test_the_edges_help():
    model = regressor().fit(GRAPH[KNOWN], y[KNOWN])
    alone = regressor().fit(DATA.X[KNOWN], y[KNOWN]).score(DATA.X[~KNOWN], y[~KNOWN])
    assert model.score(GRAPH[~KNOWN], y[~KNOWN]) > max(alone + 0.2, 0.85)
    assert model.choices_.edge_gain > 0.5
    assert model.candidates_.columns[:2].tolist() == ["r2", "squared_error"]


@settings(max_examples=5)
@given(st.integers(-150, 150), st.floats(-1e4, 1e4))
def test_the_unit_and_the_offset_of_each_column_do_not_matter(exponent, offset):
    units = np.array([10.0**exponent, 3])
    found = predictions((Y + offset) * units, regressor(max_epochs=10)) / units - offset
    assert_allclose(found, predictions(Y, regressor(max_epochs=10)), atol=1e-3)


@pytest.mark.parametrize("wild", [-1e30, 9999])
@pytest.mark.parametrize("validates", [False, True])
def test_one_wild_value_does_not_ruin_the_fit(wild, validates, recwarn):
    spoilt, rows = y.copy(), np.flatnonzero(KNOWN)
    spoilt[rows[0]] = wild
    masks = {"validation_mask": np.arange(len(rows)) < 25} if validates else {}
    clean, found = (r2_score(y[~KNOWN], predictions(v, **masks)[~KNOWN]) for v in (y, spoilt))
    assert found > clean - 0.1
    assert validates or f"has the value {wild:g}" in str(recwarn.pop(UserWarning).message)


@pytest.mark.filterwarnings("error")
def test_a_long_tail_and_a_small_group_of_large_values_keep_their_size():
    is_large = np.isin(np.arange(300), [*np.flatnonzero(KNOWN)[:3], *np.flatnonzero(~KNOWN)[:3]])
    graph, values = GRAPH.with_features(np.column_stack([y, is_large])), y + 100 * is_large
    model = regressor().fit(graph[KNOWN], values[KNOWN])
    assert model.predict(graph[is_large & ~KNOWN]).mean() > 70
    tail = np.random.default_rng(0).lognormal(0, 2, 300)
    assert regressor("ppr").fit(np.zeros((300, 1)), tail).predict([[0]]) == pytest.approx(
        tail.mean(), rel=0.1
    )


def test_a_repeated_placeholder_is_pointed_out():
    with pytest.warns(UserWarning, match="-999 in 9 row.*a real value.*write NaN"):
        regressor("ppr").fit(GRAPH, np.where(np.arange(300) < 9, -999, y))


def test_validation_labels_beyond_the_training_range_count_as_they_are():
    is_late = np.arange(300) >= 250
    values = y + 500 * is_late
    model = regressor("ppr", n_memories=0).fit(GRAPH, values, validation_mask=is_late)
    assert model.candidates_.r2.iloc[-1] == pytest.approx(
        model.score(GRAPH, values, label_mask=is_late), rel=1e-3
    )


def test_a_constant_is_predicted_exactly():
    assert_array_equal(predictions(np.column_stack([y, np.full(300, 0.1)]))[:, 1], 0.1)


@pytest.mark.parametrize(
    "mark",
    [
        lambda values: np.where(KNOWN, values, np.nan),
        lambda values: np.where(KNOWN, values, None).tolist(),
        lambda values: np.ma.array(values, mask=~KNOWN),
        lambda values: pd.Series(values, dtype="Int64").where(KNOWN),
        lambda values: pl.Series(np.where(KNOWN, values, None).tolist()),
    ],
)
def test_only_gaps_are_unlabelled_and_minus_one_is_a_value(mark):
    values = np.array([-1, 4, 9])[DATA.y]
    model = regressor("ppr").fit(GRAPH, mark(values))
    assert_array_equal(model.predict(GRAPH), predictions(values, regressor("ppr")))
    assert model.predict(GRAPH)[values == -1].mean() < 0.5
    assert model.score(GRAPH, mark(values)) == pytest.approx(
        r2_score(values[KNOWN], model.predict(GRAPH[KNOWN]))
    )


def test_values_outside_the_mask_change_nothing():
    junk = np.where(KNOWN, y, np.resize(np.array(["x", np.inf, 1e9], dtype=object), 300))
    assert_array_equal(
        regressor().fit(GRAPH, junk, label_mask=KNOWN).predict(GRAPH), predictions(y)
    )


def test_pure_noise_is_not_learnt():
    noise = np.random.default_rng(0).standard_normal(300)
    model = regressor().fit(GRAPH[KNOWN], noise[KNOWN])
    assert model.predict(GRAPH[~KNOWN]).std() < 0.35
    assert model.candidates_.r2.iloc[-1] < 0.1


def test_weights_move_the_mean():
    X, values = np.zeros((40, 1)), np.tile([0.0, 10.0], 20)
    model = regressor().fit(X, values, sample_weight=np.tile([1, 3], 20))
    assert model.predict(X[:1]) == pytest.approx(7.5, abs=0.3)


def test_predictions_have_the_shape_of_y_and_scores_check_its_columns():
    frame = pd.DataFrame(Y, columns=["price", "size"])
    assert predictions(Y[:, :1], regressor("ppr")).shape == (300, 1)
    model = regressor("ppr").fit(GRAPH[KNOWN], frame[KNOWN])
    assert model.score(GRAPH, frame) == pytest.approx(r2_score(Y, model.predict(GRAPH)))
    for other in (frame[["size", "price"]], y):
        with pytest.raises(ValueError, match="Give the same ones, in that order"):
            model.score(GRAPH, other)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.where(y > 0, "high", "low"), "must hold numbers.*GSMGNNClassifier"),
        (pd.Series(["1.5"] * 299 + ["(2)"]), r"but has '\(2\)'"),
        (pd.Series(y).round(2).astype(str), "pandas.to_numeric"),
        (pd.Series(pd.date_range("2020", periods=300)), "number of days"),
        (pd.Series(pd.to_timedelta(y, "D")), "number of days"),
        (np.where(np.arange(300) == 5, np.inf, y), "infinity"),
        (np.where(np.arange(600).reshape(300, 2) == 11, np.nan, Y), "partly blank, first row 5"),
        (np.full(300, np.nan), "no label"),
    ],
)
def test_bad_values_are_refused(values, message):
    with pytest.raises(ValueError, match=message):
        regressor().fit(GRAPH, values)


@pytest.mark.parametrize(
    "copy",
    [
        lambda values: values,
        np.exp,
        lambda values: np.round(4 * values),
        lambda values: -100 * values,
    ],
)
@pytest.mark.parametrize("blank", [np.nan, 0])
@pytest.mark.parametrize("values", [y, Y[:, ::-1]])
def test_the_target_among_the_features_is_refused(copy, blank, values):
    frame = pd.DataFrame({"x": DATA.X[:, 0], "price": np.where(KNOWN, copy(y), blank)})
    scaler = NodeTransformer(StandardScaler())
    for model in (regressor(), make_pipeline(scaler, regressor())):
        with pytest.raises(ValueError, match="'price' is the label"):
            model.fit(Graph(frame, DATA.adjacency)[KNOWN], values[KNOWN])


def test_a_complete_column_may_predict_perfectly():
    assert regressor().fit(Graph(Y, DATA.adjacency)[KNOWN], y[KNOWN]).score(Y, y) > 0.9


@pytest.mark.parametrize(
    ("wrap", "values"),
    [
        (
            lambda model: GridSearchCV(
                model, {"n_memories": [0, 5]}, cv=2, scoring="neg_mean_absolute_error"
            ),
            Y,
        ),
        (lambda model: make_pipeline(NodeTransformer(SelectKBest(f_regression, k=4)), model), y),
        (
            lambda model: make_pipeline(
                NodeTransformer(make_column_transformer((StandardScaler(), [0, 1]))), model
            ),
            Y,
        ),
        (lambda model: TransformedTargetRegressor(model, func=np.arcsinh, inverse_func=np.sinh), y),
        (lambda model: VotingRegressor([("a", model)]), y),
        (lambda model: StackingRegressor([("a", model)], cv=2), y),
        (MultiOutputRegressor, Y),
    ],
)
def test_meta_estimators_take_a_graph(wrap, values):
    found = predictions(values, wrap(regressor(max_epochs=15)))
    assert r2_score(values[~KNOWN], found[~KNOWN]) > 0.7


def test_cross_validation_predicts_several_targets():
    found = cross_val_predict(regressor("ppr"), GRAPH[KNOWN], Y[KNOWN], cv=2)
    assert r2_score(Y[KNOWN], found) > 0.7


@pytest.mark.parametrize("lowest", [-1, -9])
def test_a_supervised_step_reads_minus_one_as_a_value(lowest):
    values = np.where(KNOWN, np.round(3 * y).clip(lowest), np.nan)
    step = NodeTransformer(SelectKBest(f_regression, k=2)).fit(GRAPH, values)
    assert_allclose(step.transformer_.scores_, f_regression(DATA.X[KNOWN], values[KNOWN])[0])


def test_callbacks_and_the_memory_speak_in_the_unit_of_y():
    scoring = EpochScoring("neg_mean_absolute_error", lower_is_better=False, name="error")
    model = regressor("gcn", callbacks=[scoring]).fit(GRAPH[KNOWN], 5000 + 100 * y[KNOWN])
    assert 1 < -model.history_[-1, "error"] < 50
    assert_allclose(model.memory_.to_frame()["votes_0"], 5000, atol=300)
    assert np.ptp(model.memory_.votes) > 30


def test_an_explanation_adds_up_in_the_unit_of_the_chosen_target():
    frame = pd.DataFrame(Y * [1, 1000], columns=["price", "size"])
    model = regressor("gcn", n_memories=0, preprocessing=None).fit(GRAPH[KNOWN], frame[KNOWN])
    found = model.explain(GRAPH[[7]], output="size")
    average = model.predict(GRAPH.with_features(np.tile(DATA.X.mean(axis=0), (300, 1)))[[7]])
    assert found.prediction == pytest.approx(model.predict(GRAPH[[7]])[0])
    assert found.sources.sum() == pytest.approx(found.value - average[0, 1], rel=0.03)
    assert found.features.index[0] == 1
    assert "predicted size" in repr(found)
    with pytest.raises(ValueError, match="output must be one of"):
        model.explain(GRAPH[[7]], output="cost")


def test_inspection_takes_a_regressor():
    model = regressor().fit(GRAPH[KNOWN], y[KNOWN])
    result = inspection.permutation_importance(
        model, GRAPH, np.where(KNOWN, np.nan, y), n_repeats=1
    )
    assert result.importances_mean.idxmax() == 0
    assert (
        inspection.ExplanationDisplay.from_estimator(model, GRAPH[[7]]).axes_[0].get_xlabel()
        == "prediction"
    )
    assert "labelled" in inspection.MemoryDisplay.from_estimator(model).ax_.texts[0].get_text()
    assert len(inspection.TrainingCurveDisplay.from_estimator(model).ax_.lines) == 4
    with pytest.raises(ValueError, match="needs a GSMGNNClassifier"):
        inspection.ReachDisplay.from_estimator(
            model, GRAPH[KNOWN], y[KNOWN], GRAPH[~KNOWN], y[~KNOWN]
        )
