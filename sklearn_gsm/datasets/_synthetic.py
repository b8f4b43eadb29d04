"""Random graphs with planted classes."""

from numbers import Integral, Real

import numpy as np
from scipy import sparse
from sklearn.utils import Bunch, check_random_state, check_scalar


def make_node_classification(
    n_nodes: int = 1000,
    *,
    n_features: int = 32,
    n_classes: int = 4,
    mean_degree: float = 10.0,
    homophily: float = 0.8,
    label_rate: float = 0.05,
    degree_exponent: float | None = None,
    class_sep: float = 1.0,
    random_state: int | np.random.RandomState | None = None,
) -> Bunch:
    """Generate an undirected graph whose features and edges both hint at the class.

    Time and memory are linear in the edges and the feature values.

    Parameters
    ----------
    n_nodes, n_features, n_classes : int
        The sizes. The classes are equally large.
    mean_degree : float, default=10
        Edges a node. Repeated draws merge, so small or heavy-tailed graphs get slightly fewer.
    homophily : float, default=0.8
        The share of edges that stay inside a class.
    label_rate : float, default=0.05
        The share of each class under ``label_mask``; at least one node.
    degree_exponent : float or None, default=None
        The exponent of a power law of degrees, above 2; real networks have 2 to 3.
        None gives every node the same expected degree.
    class_sep : float, default=1
        The typical distance of a class's mean from the origin, in standard deviations of noise.
    random_state : int, RandomState or None, default=None
        The seed.

    Returns
    -------
    data : Bunch
        ``X``, ``y`` (the class of every node), ``adjacency`` and ``label_mask``.

    Examples
    --------
    >>> data = make_node_classification(200, label_rate=0.1, random_state=0)
    >>> data.X.shape, data.adjacency.shape, int(data.label_mask.sum())
    ((200, 32), (200, 200), 20)
    """
    check_scalar(n_classes, "n_classes", Integral, min_val=2)
    check_scalar(n_nodes, "n_nodes", Integral, min_val=n_classes)
    check_scalar(n_features, "n_features", Integral, min_val=1)
    check_scalar(mean_degree, "mean_degree", Real, min_val=0)
    check_scalar(homophily, "homophily", Real, min_val=0, max_val=1)
    check_scalar(label_rate, "label_rate", Real, min_val=0, max_val=1)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31))

    activity = np.ones(n_nodes)
    if degree_exponent is not None:
        check_scalar(
            degree_exponent, "degree_exponent", Real, min_val=2, include_boundaries="neither"
        )
        activity += rng.pareto(degree_exponent - 1, n_nodes)

    y = rng.permutation(n_nodes) % n_classes
    sources = rng.choice(n_nodes, round(n_nodes * mean_degree / 2), p=activity / activity.sum())
    leaves_class = rng.random(len(sources)) >= homophily
    target_class = (
        y[sources] + leaves_class * rng.integers(1, n_classes, len(sources))
    ) % n_classes
    targets = np.empty_like(sources)
    label_mask = np.zeros(n_nodes, dtype=bool)
    for label in range(n_classes):
        members, edges = np.flatnonzero(y == label), np.flatnonzero(target_class == label)
        chances = activity[members] / activity[members].sum()
        targets[edges] = rng.choice(members, len(edges), p=chances)
        n_labels = max(1, round(label_rate * len(members)))
        label_mask[rng.choice(members, n_labels, replace=False)] = True

    ends = np.stack([sources, targets])[:, sources != targets].astype(np.int32)
    one_way = sparse.csr_array((np.ones(ends.shape[1], bool), ends), shape=(n_nodes, n_nodes))
    means = rng.standard_normal((n_classes, n_features)) * class_sep / np.sqrt(n_features)
    X = rng.standard_normal((n_nodes, n_features), dtype=np.float32)
    X += means.astype(np.float32)[y]
    return Bunch(
        X=X, y=y, adjacency=(one_way + one_way.T).astype(np.float32), label_mask=label_mask
    )
