"""The chances that recommendations state, and graphs with two sides."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_gsm import Graph, LinkPredictor, split_edges
from sklearn_gsm.datasets import make_node_classification


def stated_over_true(graph, share, k):
    rest, pairs, y = split_edges(graph, share, random_state=1)
    offers = LinkPredictor(random_state=0).fit(rest).recommend(graph, k, missing_share=share)
    hidden = set(map(frozenset, pairs[y == 1].tolist()))
    hits = [{a, b} in hidden for a, b in zip(offers.node, offers.candidate, strict=True)]
    return offers.probability.mean() / np.mean(hits)


@pytest.mark.parametrize(("share", "k"), [(0.1, 1), (0.1, 10), (0.3, 10)])
def test_recommendations_state_the_real_chance_on_cora(cora, share, k):
    assert 0.5 < stated_over_true(Graph(cora.X, cora.adjacency), share, k) < 2


@pytest.mark.parametrize("homophily", [0.05, 0.95])
def test_recommendations_state_the_real_chance(homophily):
    data = make_node_classification(1500, n_classes=20, homophily=homophily, random_state=0)
    assert 0.5 < stated_over_true(Graph(data.X, data.adjacency), 0.1, 20) < 2


def test_candidates_limit_the_offers_and_change_no_chance(data):
    graph = Graph(data.X, data.adjacency)
    model = LinkPredictor(max_epochs=2, random_state=0).fit(graph)
    everyone = model.recommend([3, 4], 150)
    expected = everyone[everyone.candidate >= 100].groupby("node").head(5).reset_index(drop=True)
    for candidates in (range(100, 150), graph[100:], set(range(100, 150))):
        assert_allclose(model.recommend([3, 4], 5, candidates=candidates), expected, rtol=1e-6)
    assert model.recommend([3], candidates=[]).empty
    for bad, message in [({"candidates": [150]}, "unknown ids"), ({"missing_share": 1}, "share")]:
        with pytest.raises(ValueError, match=message):
            model.recommend([3], **bad)
    for kind in (int, object):
        with pytest.raises(ValueError, match="not a mask"):
            model.recommend(data.label_mask.astype(kind))


def shop(form, n_tastes=1):
    """Each of the users 0 to 299 buys 8 of the items 300 to 399 that suit their taste."""
    rng = np.random.default_rng(0)
    items = [n_tastes * rng.choice(100 // n_tastes, 8, replace=False) for _ in range(300)]
    users = np.arange(300).repeat(8)
    edges = pd.DataFrame({"user": users, "item": 300 + np.ravel(items) + users % n_tastes})
    if form == "matrix":
        one_way = sparse.coo_array((np.ones(2400), edges.to_numpy().T), shape=(402, 402))
        return Graph(None, one_way + one_way.T)
    if form == "stray row":
        edges.loc[2400] = 0, 1
    ends = ("item", "user") if form == "items first" else ("user", "item")
    options = {"id": "id", "endpoints": ends, "features": None, "directed": form == "directed"}
    graph = Graph.from_tables(pd.DataFrame({"id": range(400)}), edges, **options)
    return graph.add_nodes(pd.DataFrame({"id": [400, 401]}))


@pytest.mark.parametrize("form", ["table", "items first", "directed", "matrix", "stray row"])
def test_random_purchases_cannot_be_predicted_and_offers_cross_the_sides(form):
    rest, pairs, y = split_edges(shop(form), random_state=0)
    assert ((pairs < 300).sum(axis=1) == 1).all()
    model = LinkPredictor(random_state=0).fit(rest)
    assert model.score(pairs, y) == pytest.approx(0.5, abs=0.07)
    offers = model.recommend(range(400))
    assert ((offers.node < 300) != (offers.candidate < 300)).all()
    assert offers.candidate.max() < 400
    assert model.recommend([0], candidates=[1, 401]).candidate.tolist() == [401]


@pytest.mark.parametrize(("n_items", "n_bought"), [(400, 8), (1000, 3)])
def test_nor_can_they_among_more_items_than_users(n_items, n_bought):
    rng = np.random.default_rng(0)
    bought = rng.random((300, n_items)).argsort(axis=1) < n_bought
    graph = Graph(None, np.pad(bought, [(0, n_items), (300, 0)]))
    rest, pairs, y = split_edges(graph, 0.2, random_state=0)
    assert LinkPredictor(random_state=0).fit(rest).score(pairs, y) == pytest.approx(0.5, abs=0.1)


def test_nodes_that_their_side_leaves_without_offers_are_named():
    model = LinkPredictor(max_epochs=1).fit(shop("table"))
    for nodes, candidates in [([401], None), ([7], [8, 9])]:
        with pytest.warns(UserWarning, match=f"such as {nodes[0]}, get no offers"):
            assert model.recommend(nodes, candidates=candidates).empty
    assert len(model.recommend([401], 3, candidates=range(300, 400))) == 3


def test_a_star_has_no_sides():
    star = Graph(None, np.pad(np.ones((1, 9)), [(0, 9), (1, 0)]))
    assert len(LinkPredictor(max_epochs=1).fit(star).recommend([1])) == 8


def test_tastes_are_found():
    rest, pairs, y = split_edges(shop("table", n_tastes=5), random_state=0)
    assert LinkPredictor(random_state=0).fit(rest).score(pairs, y) > 0.85


@given(st.integers(0, 2**16), st.integers(2, 9), st.integers(2, 9), st.floats(0.05, 0.95))
def test_pairs_across_two_sides_are_distinct_and_rightly_labelled(seed, height, width, share):
    bought = np.random.default_rng(seed).random((height, width)) < 0.5
    bought[0], bought[:, 0], bought[-1, -1] = True, True, False
    matrix = np.pad(bought, [(0, width), (height, 0)])
    _, pairs, y = split_edges(Graph(None, matrix), share, random_state=seed)
    assert 0 < (y == 0).sum() == min(y.sum(), (~bought).sum())
    assert (bought[pairs[:, 0], pairs[:, 1] - height] == y).all()
    assert len(np.unique(pairs, axis=0)) == len(pairs)
