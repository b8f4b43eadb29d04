"""Labels that reach the features."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sklearn_gsm import Graph, GraphClassifier, NodeTransformer
from sklearn_gsm.datasets import make_node_classification

WORDS = np.array(["left", "stayed", "paused"], dtype=object)


@pytest.fixture(params=["gcn", "auto"])
def quick(quick, request):
    """Each test runs on one short network, and on a short fit of the default model."""
    return partial(quick, backbone=request.param)


@pytest.mark.parametrize("change", ["none", "grown", "reordered", "new values"])
def test_transform_remembers_the_labels_that_fit_read(quick, data, change):
    ids, y, known = np.arange(150) + 1000, data.y, data.label_mask
    graph = later = Graph(data.X, data.adjacency, ids=ids)
    if change == "grown":
        later = graph.add_nodes(data.X[:3], ids=[1, 2, 3])
    elif change == "reordered":
        later = Graph(data.X[::-1], data.adjacency[::-1, ::-1], ids=ids[::-1])
    elif change == "new values":
        later = graph.with_features(data.X + 1)
    leaky = NodeTransformer(SelectKBest(k=3)).fit(graph, y).transform(later)
    for selected in (leaky, leaky.add_nodes(data.X[:1, :3], ids=[9])):
        with pytest.raises(ValueError, match="supervised NodeTransformer has learnt from 105"):
            quick().fit(selected.loc[ids[known]], y[known])
    sound = NodeTransformer(SelectKBest(k=3)).fit(graph[known], y[known]).transform(later)
    clf = quick().fit(sound.loc[ids[known]], y[known])
    assert clf.score(sound.loc[ids[~known]], y[~known]) > 0.5


@pytest.mark.parametrize("n_labels", [150, 500])
def test_coin_flips_score_as_chance_on_held_out_labels(quick, n_labels):
    data = make_node_classification(800, n_features=8, random_state=0)
    graph, excess, confidence = Graph(data.X, data.adjacency), [], []
    for y in np.random.default_rng(0).permuted(np.tile([0, 1], (4, n_labels // 2)), axis=1):
        clf = quick(max_epochs=30, n_memories=200).fit(graph[:n_labels], y)
        table = clf.candidates_.iloc[-2:]
        excess.append((table.accuracy - 0.5) * 2 * np.sqrt(table.n_held_out))
        confidence.append(clf.predict_proba(graph[n_labels:]).max(axis=1).mean())
    assert np.median(confidence) < (0.6 if clf.backbone == "auto" else 0.65)  # One fold says less.
    # In standard errors. Choosing by these labels gains a little, and a leak would gain far more.
    assert (np.mean(excess, axis=0) < 2.5).all()


def test_a_step_fitted_on_another_graph_leaks_nothing(quick, data):
    other = make_node_classification(150, n_features=8, random_state=1)
    step = NodeTransformer(SelectKBest(k=7)).fit(Graph(other.X, other.adjacency), other.y)
    graph = step.transform(Graph(data.X, data.adjacency))
    assert quick().fit(graph, data.y, label_mask=data.label_mask).score(graph, data.y) > 0.5


COLUMNS = {
    "text": lambda y, known: np.where(known, WORDS[y], None),
    "blank text": lambda y, known: np.where(known, WORDS[y], " "),
    "placeholder": lambda y, known: np.where(known, WORDS[y], "unknown"),
    "categorical": lambda y, known: pd.Categorical(np.where(known, WORDS[y], None)),
    "codes": lambda y, known: pd.Series(y, dtype="Int64").where(known),
    "other code": lambda y, known: np.where(known, 10 * y, np.nan),
    "finer code": lambda y, known: np.where(known, 2 * y + np.arange(150) % 2, np.nan),
    "one row corrected": lambda y, known: np.where(known, WORDS[y - (np.arange(150) == 0)], None),
    "one row added": lambda y, known: np.where(known & (np.arange(150) != 3), WORDS[y], None),
    "minus one": lambda y, known: np.where(known, WORDS[y], "-1"),
}


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("has_edges", [True, False])
def test_the_label_column_is_refused_by_name(quick, data, column, has_edges):
    y, known = WORDS[data.y], np.arange(150) < 100
    frame = pd.DataFrame({"x": data.X[:, 0], "status": COLUMNS[column](data.y, known)})
    graph = Graph(frame, data.adjacency if has_edges else None)
    encoder = NodeTransformer(
        make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["status"]))
    )
    for call in [
        lambda: quick().fit(graph[known], y[known]),
        lambda: quick().fit(graph, np.where(known, y, None)),
        lambda: quick().fit(graph, y, label_mask=known, validation_mask=np.arange(150) < 20),
        lambda: quick().fit(graph[:70], y[:70]),  # As in a split: test rows have a label too.
        lambda: make_pipeline(encoder, quick()).fit(graph[known], y[known]),
    ]:
        with pytest.raises(ValueError, match="'status' is the label"):
            call()
    dropper = NodeTransformer(make_column_transformer((StandardScaler(), ["x"])))
    assert make_pipeline(dropper, quick()).fit(graph[known], y[known])[-1].n_features_in_ == 1


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("blank", [np.nan, -1, 0, -999])
def test_the_label_column_of_a_matrix_is_refused_by_number(fit, data, container, blank):
    X = np.column_stack([data.X, np.where(data.label_mask, data.y, blank)])
    with pytest.raises(ValueError, match="Column 8 is the label"):
        fit(X=container(X))


@pytest.mark.parametrize("options", [{}, {"dummy_na": True}, {"dtype": float}])
@pytest.mark.parametrize("n_training", [70, 100])
def test_one_hot_columns_of_the_label_are_refused(quick, data, options, n_training):
    frame = pd.DataFrame({"x": data.X[:, 0], "status": WORDS[data.y]})
    frame.loc[100:, "status"] = None
    graph = Graph(pd.get_dummies(frame, **options), data.adjacency)
    with pytest.raises(ValueError, match=r"'status_\w+' is the label"):
        quick().fit(graph[:n_training], frame.status[:n_training])


def test_the_label_column_is_refused_when_few_rows_lack_a_label(quick, data):
    graph = Graph(np.where(np.arange(150) < 140, data.y, np.nan)[:, None], data.adjacency)
    with pytest.raises(ValueError, match="is the label"):
        quick().fit(graph[:93], data.y[:93])


@pytest.mark.parametrize("shift", [0, -1])
def test_a_complete_column_may_show_a_class_that_has_no_label(fit, data, shift):
    clf = fit(X=(2 - data.y[:, None] + shift), label_mask=data.label_mask & (data.y < 2))
    assert clf.classes_.tolist() == [0, 1]


def test_the_label_column_of_whole_graphs_is_refused():
    y = ["a", "b", None] * 3
    graphs = [Graph(pd.DataFrame({"toxic": [label] * 3}), np.eye(3, k=1)) for label in y]
    with pytest.raises(ValueError, match="'toxic' is the label"):
        GraphClassifier().fit(graphs, y)


@pytest.mark.parametrize("gap_share", [0, 0.05])
def test_a_complete_column_may_predict_perfectly(fit, quick, data, gap_share):
    has_gap = ~data.label_mask & (np.random.default_rng(0).random(150) < gap_share)
    X = pd.DataFrame({"plan": np.where(has_gap, np.nan, data.y)}).astype("category")
    assert fit(quick(backbone="auto", max_epochs=30), X=X).score(X, data.y) > 0.95
