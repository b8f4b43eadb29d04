"""Plain scripts for the other graph tasks."""

from collections import Counter

import numpy as np
import torch
from peers import dense, edge_index
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from torch.nn import functional
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GAE, GCNConv, global_add_pool
from torch_geometric.nn.models import GCN, GIN, MLP


def adam(model, epochs, losses):
    """``losses()`` yields the loss of each step of an epoch."""
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(epochs):
        for loss in losses():
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    model.eval().requires_grad_(False)


def gae_vectors(graph, seed):
    """PyG's graph autoencoder: two GCN layers of 32 and 16 units, 200 epochs."""
    torch.manual_seed(seed)
    x, edges = torch.tensor(dense(graph.features)).float(), edge_index(graph.adjacency)
    model = GAE(GCN(x.shape[1], 32, 2, 16, cached=True))
    adam(model, 200, lambda: [model.recon_loss(model.encode(x, edges), edges)])
    return model.encode(x, edges).numpy()


def smoothed_tfidf(graph, seed):
    looped = graph.adjacency + sparse.eye_array(graph.n_nodes)
    scale = sparse.diags_array(looped.sum(axis=1) ** -0.5)
    step, words = scale @ looped @ scale, TfidfTransformer().fit_transform(graph.features)
    return sparse.csr_array(normalize(step @ (step @ words)))


def gin(train, y, test):
    """Three GIN layers of 32 units, sum pooling, batches of 128, 100 epochs."""

    def as_data(graph, label=0):
        return Data(torch.tensor(graph.features).float(), edge_index(graph.adjacency), y=int(label))

    torch.manual_seed(0)
    model = torch.nn.ModuleList(
        [
            GIN(train[0].shape[1], 32, 3),
            MLP([32, 32, int(y.max()) + 1], norm=None, dropout=0.5),
        ]
    )

    def scores(batch):
        return model[1](global_add_pool(model[0](batch.x, batch.edge_index).relu(), batch.batch))

    loader = DataLoader(list(map(as_data, train, y, strict=True)), 128, shuffle=True)
    adam(model, 100, lambda: (functional.cross_entropy(scores(b), b.y) for b in loader))
    return np.concatenate([scores(b).argmax(1) for b in DataLoader(list(map(as_data, test)), 128)])


def weisfeiler_lehman(train, y, test):
    """Counts of three rounds of colours, and a linear SVM whose C is cross-validated."""

    def counts(graph):
        around = np.split(graph.adjacency.indices, graph.adjacency.indptr[1:-1])
        colors = graph.features.argmax(axis=1).tolist()
        seen = Counter(colors)
        for _ in range(3):
            pairs = zip(colors, around, strict=True)
            seen.update(
                colors := [hash((c, *sorted(colors[n] for n in near))) for c, near in pairs]
            )
        return {str(color): count for color, count in seen.items()}

    vectorizer = DictVectorizer().fit(seen := list(map(counts, train)))
    known, new = (vectorizer.transform(part) for part in (seen, list(map(counts, test))))
    svm = GridSearchCV(SVC(kernel="precomputed"), {"C": [0.001, 0.01, 0.1, 1]}, cv=3)
    return svm.fit((known @ known.T).toarray(), y).predict((new @ known.T).toarray())


def windows_of(series):
    """Of shape (examples, nodes, 9): eight lags, and the value after them."""
    return np.lib.stride_tricks.sliding_window_view(series, 9, axis=0)


def ridge_forecasts(series, adjacency, split):
    """One autoregression on 8 lags for all nodes."""
    past, future = (w.reshape(-1, 9) for w in np.split(windows_of(series), [split - 8]))
    return Ridge().fit(past[:, :8], past[:, 8]).predict(future[:, :8]).reshape(-1, series.shape[1])


def pyg_forecasts(series, adjacency, split):
    """A convolution over 8 lags and a GCN layer beside it; 200 epochs on all times at once."""
    torch.manual_seed(0)
    windows, edges = torch.tensor(windows_of(series)).float(), edge_index(adjacency)
    layers = [torch.nn.Conv1d(1, 16, 3), GCNConv(96, 16, cached=True), torch.nn.Linear(112, 1)]

    def forecast(lags):
        own = layers[0](lags.reshape(-1, 1, 8)).relu().view(*lags.shape[:2], -1)
        return layers[2](torch.cat([own, layers[1](own, edges).relu()], 2))[..., 0]

    past, future = windows[: split - 8], windows[split - 8 :]
    adam(
        torch.nn.ModuleList(layers),
        200,
        lambda: [functional.mse_loss(forecast(past[..., :8]), past[..., 8])],
    )
    return forecast(future[..., :8]).numpy()
