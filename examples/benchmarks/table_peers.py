"""What a data scientist would write in an afternoon for a table whose rows are linked."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize, quantile_transform


def boosting(task):
    """Boosted trees on a node's columns, its neighbours' means, and the labels around it."""
    numbers, categories, texts = split_columns(task)
    parts = [numbers.to_numpy(float)]
    for held in categories:
        parts.append(held[:, np.argsort(-held.sum(axis=0), kind="stable")[:30]].toarray())
    parts += [TruncatedSVD(64, random_state=0).fit_transform(words) for words in texts]
    own = np.column_stack(parts).astype(float)
    columns = [own]
    for edges in [*map(aslinearoperator, directions(task)), *map(shared_keys, held_keys(task))]:
        degrees = np.log1p(edges @ np.ones((len(own), 1)))
        columns += [
            degrees,
            mean_of_known(edges, np.hstack([own, degrees])),
            label_means(task, edges),
        ]
    X, y = np.hstack(columns), task.y[task.train]
    X = X[:, ~np.isnan(X[task.train]).all(axis=0)]
    settings = {
        "learning_rate": 0.06,
        "max_iter": 70 if y.ndim > 1 or (task.metric == "accuracy" and y.max() > 9) else 150,
        "max_leaf_nodes": 12,
        "max_features": 0.3,
        "l2_regularization": 1,
        "min_samples_leaf": int(np.clip(len(y) // 50, 5, 20)),
        "early_stopping": False,
        "random_state": task.seed,
    }
    regressor, classifier = HistGradientBoostingRegressor, HistGradientBoostingClassifier
    return fit_and_predict(task, X, regressor(**settings), classifier(**settings))


def linear(task):
    """Logistic or ridge regression on who a node's neighbours are, and on its columns."""
    numbers, categories, texts = split_columns(task)
    blocks = [normalize(edges + sparse.eye_array(len(task.nodes))) for edges in directions(task)]
    blocks += map(normalize, held_keys(task))
    blocks += [normalize(items) / 2 for items in [*categories, *texts]]
    if numbers.shape[1]:
        normal = quantile_transform(numbers, output_distribution="normal", random_state=0)
        blocks.append(
            sparse.csr_array(np.nan_to_num(normal).clip(-3, 3) / np.sqrt(normal.shape[1]))
        )
    X = sparse.hstack(blocks, format="csr")
    return fit_and_predict(task, X, Ridge(1), LogisticRegression(alpha=1 / 5, max_iter=1000))


def fit_and_predict(task, X, regressor, classifier):
    known, y = X[task.train], task.y[task.train]
    if task.metric == "r2":
        return regressor.fit(known, y).predict(X[task.test])
    model = OneVsRestClassifier(classifier) if y.ndim > 1 else classifier
    return model.fit(known, y).predict_proba(X[task.test])


def split_columns(task):
    """The numbers with the edge columns' summaries, categories and lists, and texts' TF-IDF."""
    table = task.nodes[task.features]
    numbers = table.select_dtypes(["number", "bool"]).astype(float)
    others = [table[name] for name in table if name not in numbers]
    is_text = [
        c.str.contains(" ").mean() > 0.3 > c.str.contains("|", regex=False).mean() for c in others
    ]
    categories = [
        one_hot(column.fillna("").to_frame())
        for column, text in zip(others, is_text, strict=True)
        if not text
    ]
    words = TfidfVectorizer(min_df=2, sublinear_tf=True)
    texts = [
        words.fit_transform(c.fillna("")) for c, text in zip(others, is_text, strict=True) if text
    ]
    return pd.concat([numbers, *edge_summaries(task)], axis=1), categories, texts


def one_hot(columns):
    """Which row holds which value in any of the columns. "a|b" is a list."""
    rows = columns.astype(object).to_numpy().tolist()
    items = ({i for cell in row if pd.notna(cell) for i in str(cell).split("|")} for row in rows)
    return sparse.csr_array(
        MultiLabelBinarizer(sparse_output=True).fit_transform(items), dtype=float
    )


def held_keys(task):
    return [one_hot(task.nodes[columns]) for columns in task.keys.values()]


def shared_keys(held):
    """The links between different rows that share a key, without a self-join."""
    held, own = aslinearoperator(held), aslinearoperator(sparse.diags_array(held.sum(axis=1)))
    return held @ held.T - own


def edge_summaries(task):
    for name in task.edge_features:
        values = task.edges[name]
        if values.dtype.kind not in "iuf":
            values = pd.to_datetime(values).astype("int64")
        for end in ("source", "target"):
            summary = values.groupby(task.edges[end]).agg(["mean", "min", "max"])
            yield (
                summary.reindex(task.nodes["id"])
                .set_axis(task.nodes.index)
                .add_prefix(f"{name} {end} ")
            )


def directions(task):
    """The adjacency and, if the graph is directed, its transpose."""
    if task.edges is None:
        return []
    ids = pd.Index(task.nodes["id"])
    ends = [ids.get_indexer(task.edges[end]) for end in ("source", "target")]
    listed = sparse.csr_array((np.ones(len(task.edges)), ends), shape=(len(ids),) * 2)
    matrices = [listed, listed.T.tocsr()] if task.directed else [listed + listed.T]
    return [(matrix > 0).astype(float) for matrix in matrices]


def mean_of_known(edges, values, n_steps=1):
    """The mean of the values that are not NaN, where random walks of that length end."""
    degrees = np.maximum(edges @ np.ones((len(values), 1)), 1)
    sums, counts = np.nan_to_num(values), (~np.isnan(values)).astype(float)
    for _ in range(n_steps):
        sums, counts = edges @ sums / degrees, edges @ counts / degrees
    return sums / np.where(counts > 1e-12, counts, np.nan)


def label_means(task, edges):
    """The mean label one and two steps away. A training row reads none from its own fold of ten."""
    y = task.y[task.train]
    if task.metric in ("accuracy", "auc"):
        y = y[:, None] == np.unique(y)
    labels = np.full((len(task.nodes), y.size // len(y)), np.nan)
    labels[task.train] = y.reshape(len(y), -1)

    def without(rows):
        visible = labels.copy()
        visible[rows] = np.nan
        return np.hstack([mean_of_known(edges, visible, n_steps) for n_steps in (1, 2)])

    means = without([])
    for fold in np.array_split(task.train, 10):
        means[fold] = without(fold)[fold]
    return means
