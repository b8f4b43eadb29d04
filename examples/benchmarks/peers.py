"""What people would use otherwise. Each takes a task and returns every node's probabilities."""

import warnings

import numpy as np
import torch
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, normalize
from torch.nn import functional
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

WIDE = 100  # More columns than this are words in every graph that we measure.


class GCN(torch.nn.Module):
    def __init__(self, n_features, n_classes, **layer_options):
        super().__init__()
        self.first = GCNConv(n_features, 64, **layer_options)
        self.second = GCNConv(64, n_classes, **layer_options)

    def forward(self, x, edges):
        hidden = functional.dropout(self.first(x, edges).relu(), 0.5, self.training)
        return self.second(hidden, edges)


def train_gcn(task, x, edges, **layer_options):
    """Adam for 200 epochs, validated after each; the best epoch's probabilities."""
    torch.manual_seed(task.seed)
    model = GCN(x.shape[1], int(task.y.max()) + 1, **layer_options).to(task.device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    y, train = torch.tensor(task.y).long(), torch.tensor(task.train)
    x, edges, y, train = (tensor.to(task.device) for tensor in (x, edges, y, train))
    best_score, best_scores = -1.0, None
    for _ in range(200):
        model.train()
        optimizer.zero_grad()
        functional.cross_entropy(model(x, edges)[train], y[train]).backward()
        optimizer.step()
        model.eval()
        with torch.no_grad():
            scores = model(x, edges)
        score = task.score(scores.softmax(1).cpu().numpy(), task.validation)
        if score > best_score:
            best_score, best_scores = score, scores
    return best_scores.softmax(1).cpu().numpy()


def edge_index(adjacency):
    # Row i gathers from its entries, and PyG's messages flow from source to target.
    entries = adjacency.tocoo()
    return torch.tensor(np.stack([entries.col, entries.row])).long()


def torch_csr(matrix):
    parts = (matrix.indptr, matrix.indices, matrix.data.astype(np.float32))
    return torch.sparse_csr_tensor(*map(torch.tensor, parts), matrix.shape)


def dense(X):
    return X.astype(np.float32).toarray() if sparse.issparse(X) else X


def usual_pyg(task):
    """The tutorial's script: dense features, edge_index and cached=True."""
    return train_gcn(task, torch.from_numpy(dense(task.X)), edge_index(task.adjacency), cached=True)


def tuned_pyg(task):
    """A normalised CSR adjacency, and CSR features where under 5% of them are non-zero."""
    X, shape = task.X, task.adjacency.shape
    (columns, rows), weights = gcn_norm(edge_index(task.adjacency), num_nodes=shape[0])
    entries = (rows.int().numpy(), columns.int().numpy())
    adjacency = torch_csr(sparse.csr_array((weights.numpy(), entries), shape=shape))
    is_sparse = sparse.issparse(X) and X.nnz < 0.05 * np.prod(X.shape)
    x = torch_csr(X) if is_sparse else torch.from_numpy(dense(X))
    return train_gcn(task, x, adjacency, normalize=False)


def scaled(X):
    if X.shape[1] > WIDE:
        return TfidfTransformer(sublinear_tf=True).fit_transform(X)
    return StandardScaler().fit_transform(dense(X))


def best_on_validation(task, X, models):
    fitted = (model.fit(X[task.train], task.y[task.train]) for model in models)
    candidates = [task.all_classes(model.classes_, model.predict_proba(X)) for model in fitted]
    return max(candidates, key=lambda probabilities: task.score(probabilities, task.validation))


def logistic(task):
    """Logistic regression without the graph; C is chosen on validation labels."""
    models = [LogisticRegression(alpha=1 / C, max_iter=300) for C in (0.1, 1, 10, 100)]
    return best_on_validation(task, scaled(task.X), models)


def boosting(task):
    """Gradient boosting on features and neighbour means; wide features as 64 SVD components."""
    X = scaled(task.X)
    if X.shape[1] > WIDE:
        X = TruncatedSVD(64, random_state=task.seed).fit_transform(X)
    neighbor_means = normalize(task.adjacency, norm="l1") @ X
    models = [
        HistGradientBoostingClassifier(
            min_samples_leaf=leaf, max_features=0.3, l2_regularization=1, random_state=task.seed
        )
        for leaf in (3, 20)
    ]
    return best_on_validation(task, np.hstack([X, neighbor_means]), models)
