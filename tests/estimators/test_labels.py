import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from numpy.testing import assert_array_equal

from sklearn_gsm import Graph

NAMES = np.array(["-1", "NA", "b"])


@pytest.mark.parametrize(
    ("convert", "classes"),
    [
        (lambda y: y * 7 + 3, [3, 10, 17]),
        (lambda y: y - 1, [-1, 0, 1]),
        (lambda y: y.astype(float), [0.0, 1.0, 2.0]),
        (lambda y: y.tolist(), [0, 1, 2]),
        (torch.tensor, [0, 1, 2]),
        (lambda y: NAMES[y], NAMES.tolist()),
        (lambda y: pd.Series(NAMES[y], dtype="category"), NAMES.tolist()),
        (lambda y: pd.Series(NAMES[y], dtype="string", index=np.arange(150)[::-1]), NAMES.tolist()),
        (lambda y: pl.Series(NAMES[y]), NAMES.tolist()),
    ],
)
def test_predictions_hold_the_users_own_values(fit, data, convert, classes):
    clf = fit(y=convert(data.y))
    assert [(type(c), c) for c in clf.classes_.tolist()] == [(type(c), c) for c in classes]
    assert_array_equal(clf.predict(data.X), np.array(classes)[fit().predict(data.X)])


def test_boolean_labels(fit, data):
    assert fit(y=data.y == 1).predict(data.X).dtype == bool


@pytest.mark.parametrize("backbone", ["gcn", "auto"])
@pytest.mark.parametrize("validate", [False, True])
def test_values_outside_the_masks_change_nothing(fit, quick, data, backbone, validate):
    validation = (np.arange(150) >= 130) if validate else None
    hidden = ~data.label_mask & ~(validation if validate else np.zeros(150, bool))
    scrambled, weights = data.y.astype(object), np.ones(150)
    scrambled[hidden] = np.resize(np.array(["x", None, -1, 0.5, 9], dtype=object), hidden.sum())
    weights[hidden] = np.nan
    clean = fit(quick(backbone=backbone), validation_mask=validation)
    dirty = fit(
        quick(backbone=backbone), y=scrambled, validation_mask=validation, sample_weight=weights
    )
    assert_array_equal(clean.predict_proba(data.X), dirty.predict_proba(data.X))


@pytest.mark.parametrize(
    "mark",
    [
        lambda y, mask: np.where(mask, y, -1),
        lambda y, mask: np.where(mask, y, np.nan),
        lambda y, mask: np.where(mask, y, None),
        lambda y, mask: np.where(mask, y.astype(str), " "),
        lambda y, mask: np.ma.array(y, mask=~mask),
        lambda y, mask: pd.Series(y, dtype="Int64").where(mask),
        lambda y, mask: pd.Series(y, dtype="category").where(mask),
        lambda y, mask: pl.Series(np.where(mask, y, None).tolist()),
        lambda y, mask: [str(v) if known else -1 for v, known in zip(y, mask, strict=True)],
    ],
)
def test_markers_equal_a_mask(fit, data, mark):
    marked = mark(data.y, data.label_mask)
    clf, masked = fit(y=marked, label_mask=None), fit()
    assert_array_equal(clf.predict_proba(data.X), masked.predict_proba(data.X))
    assert clf.score(data.X, marked) == masked.score(data.X, data.y, label_mask=data.label_mask)


def test_minus_one_and_one_are_two_classes(fit, data):
    y = np.where(data.y == 0, -1, 1)
    clf = fit(y=y, label_mask=None)
    assert clf.classes_.tolist() == [-1, 1]
    assert clf.score(data.X, y) == pytest.approx(np.mean(clf.predict(data.X) == y))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: {"y": d.y - 1, "label_mask": None}, r"label_mask=\(y != -1\).*np.ones"),
        (lambda d: {"y": d.y - 2, "label_mask": None}, "ambiguous"),
        (lambda d: {"y": d.y * 0}, "only one class"),
        (lambda d: {"label_mask": d.y < 0}, "no label"),
        (lambda d: {"label_mask": np.arange(150)}, "True or False"),
        (lambda d: {"label_mask": d.label_mask[1:]}, "each of the 150 rows"),
        (lambda d: {"y": np.where(d.y == 0, np.nan, d.y)}, "None, NaN or blank"),
        (lambda d: {"y": d.y + 0.5}, "Unknown label type"),
        (lambda d: {"y": d.y[1:]}, "149 entries.*150 rows"),
        (lambda d: {"y": [v or "a" for v in d.y.tolist()]}, "mixes text"),
        (lambda d: {"validation_mask": d.y < 0}, "validation_mask covers no label"),
        (lambda d: {"sample_weight": -np.ones(150)}, "not negative"),
        (lambda d: {"sample_weight": d.adjacency}, "adjacency=A"),
        (lambda d: {"y": "label"}, "labels themselves"),
    ],
)
def test_bad_labels_are_refused(fit, data, change, message):
    with pytest.raises(ValueError, match=message):
        fit(**change(data))


def test_part_of_a_graph_with_unlabelled_rows_is_refused(fit, quick, data):
    part, y = Graph(data.X, data.adjacency)[:100], np.where(data.label_mask, data.y, -1)[:100]
    for call in (quick().fit, fit().score):
        with pytest.raises(ValueError, match=r"graph\[mask\], y\[mask\]"):
            call(part, y)
        with pytest.raises(ValueError, match=r"graph\[mask\], y\[mask\]"):
            call(part, data.y[:100], label_mask=data.label_mask[:100])


def test_a_series_indexed_by_id_in_another_order_is_refused(quick, data):
    graph = Graph(data.X, data.adjacency, ids=[f"node {number}" for number in range(150)])
    y = pd.Series(data.y, index=graph.ids)
    assert quick().fit(graph, y).score(graph, y) > 0.7
    with pytest.raises(ValueError, match=r"graph.loc"):
        quick().fit(graph, y.sort_index())
    with pytest.raises(ValueError, match=r"graph.loc"):
        graph[y.sort_index() == 0]


def test_validation_labels_never_train(fit, quick, data):
    validation = data.label_mask & (np.arange(150) % 2 == 0)
    fits = [
        fit(quick(n_memories=0, patience=None, preprocessing=None), y=y, validation_mask=validation)
        for y in (data.y, np.where(validation, (data.y + 1) % 3, data.y))
    ]
    assert fits[0].history_[:, "train_loss"] == fits[1].history_[:, "train_loss"]
    assert fits[0].history_[:, "valid_loss"] != fits[1].history_[:, "valid_loss"]


@pytest.mark.parametrize("backbone", ["gcn", "auto"])
@pytest.mark.parametrize("counts", [(1, 1, 1), (2, 2, 2), (1, 12, 12)])
def test_tiny_classes_all_train(fit, quick, data, backbone, counts):
    rows = np.concatenate([np.flatnonzero(data.y == c)[:n] for c, n in enumerate(counts)])
    clf = fit(quick(backbone=backbone, max_epochs=40), label_mask=np.isin(np.arange(150), rows))
    assert set(clf.predict(data.X)) == {0, 1, 2}


def test_score_is_weighted_and_counts_an_unknown_class_as_wrong(fit, data):
    clf = fit()
    y, weights = clf.predict(data.X), np.ones(150)
    y[0], weights[0] = 99, 149
    assert clf.score(data.X, y, sample_weight=weights) == pytest.approx(0.5)
