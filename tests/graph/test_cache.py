import enum

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from sklearn_gsm import Graph, GraphEmbedding, GSMGNNClassifier, cache_info, clear_cache
from sklearn_gsm.nn import cosine_neighbors
from sklearn_gsm.utils import cached


@pytest.fixture(autouse=True)
def _cold():
    clear_cache()
    yield
    clear_cache()


def test_a_search_does_the_work_on_the_graph_once(data):
    grid = {"n_memories": [5, 10], "n_neighbors": [20, 30], "backbone": ["gcn", "sage"]}
    search = GridSearchCV(GSMGNNClassifier.paper(max_epochs=2, random_state=0), grid, cv=2)
    search.fit(Graph(data.X, data.adjacency)[data.label_mask], data.y[data.label_mask])
    info = cache_info()
    # The labels of each fold choose one of two scalings.
    assert info.misses["find_neighbors"] <= 2
    assert info.misses["find_neighbors"] + info.hits["find_neighbors"] == 17
    assert (info.misses["Encoding.fit"], info.misses["backbone_terms"]) == (1, 2)


@pytest.mark.parametrize("part", ["X", "adjacency"])
def test_data_changed_in_place_is_never_served_stale(fit, quick, data, part):
    def probabilities():
        clf = quick(backbone="auto", max_epochs=3, memory_paths=("summary", "votes"))
        return fit(clf).predict_proba(data.X)

    before = probabilities()
    assert_array_equal(probabilities(), before)
    assert cache_info().hits
    (data.X if part == "X" else data.adjacency.data)[77] += 1
    after = probabilities()
    clear_cache()
    assert_array_equal(probabilities(), after)
    assert not np.array_equal(after, before)


def test_changing_a_result_does_not_change_the_next(data):
    expected = cosine_neighbors(data.X, 5).copy()
    for _ in range(2):
        cosine_neighbors(data.X, 5)[:] = 0
    assert_array_equal(cosine_neighbors(data.X, 5), expected)


def test_a_strided_view_is_keyed_by_its_content(data):
    before = cosine_neighbors(view := data.X[:, 1:], 5)
    data.X[:, 3] *= 9
    assert not np.array_equal(cosine_neighbors(view, 5), before)


def test_low_precision_results_are_kept_apart(data):
    expected = cosine_neighbors(data.X, 20)
    clear_cache()
    with torch.autocast("cpu"):
        cosine_neighbors(data.X, 20)
    assert_array_equal(cosine_neighbors(data.X, 20), expected)


def test_values_that_cannot_be_pickled_pass_the_cache_by(fit, data):
    kinds = list(enum.Enum("Local", "a b c"))
    frame = pd.DataFrame({"kind": pd.Categorical([kinds[label] for label in data.y])})
    assert fit(X=frame).score(frame, data.y) > 0.8


@pytest.mark.parametrize("has_edges", [True, False])
@pytest.mark.parametrize("paths", ["votes", "summary"])
def test_serving_adds_nothing_to_the_cache(quick, data, has_edges, paths):
    graph = Graph(data.X, data.adjacency if has_edges else None)
    clf = quick(backbone="auto", max_epochs=2, memory_paths=paths).fit(graph, data.y)
    embedding = GraphEmbedding(4, max_epochs=1).fit(graph)
    before = cache_info().n_bytes
    for row in range(3):
        graph = graph.add_nodes(data.X[[row]] + 1, np.eye(1, len(graph)) if has_edges else None)
        for serve in (repr, clf.predict, clf.embed, clf.explain, embedding.transform):
            serve(graph[-1:])
    assert cache_info().n_bytes == before > 0


def test_a_loaded_model_builds_the_index_of_its_table_once(quick, monkeypatch):
    monkeypatch.setattr("sklearn_gsm.utils.thresholds.MAX_EXACT_SEARCH", 100)
    X = np.random.default_rng(0).standard_normal((602, 4))
    clf = quick().fit(X[:600], X[:600, 0] > 0)
    clear_cache()
    sizes = [clf.predict(X[[row]]).size and cache_info().n_bytes for row in (600, 601)]
    assert (cache_info().misses["_build"], sizes[0]) == (1, sizes[1])


def test_the_cache_is_bounded():
    @cached
    def large(number):
        return np.zeros(cache_info().max_bytes // 9, dtype=np.uint8)

    for number in range(10):
        large(number)
    assert cache_info().max_bytes / 2 < cache_info().n_bytes <= cache_info().max_bytes
