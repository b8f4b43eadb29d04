"""One split of one graph, and how it is scored."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import roc_auc_score

from sklearn_gsm.datasets import load_npz, make_node_classification


@dataclass
class Task:
    X: np.ndarray | sparse.csr_array
    adjacency: sparse.csr_array
    y: np.ndarray
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    seed: int
    device: str = "cpu"
    notes: dict = field(default_factory=dict)  # further figures that a model reports

    def score(self, probabilities, mask):
        """ROC AUC for two classes, otherwise accuracy; in percent."""
        if probabilities.shape[1] == 2:
            return 100 * roc_auc_score(self.y[mask], probabilities[mask, 1])
        return 100 * np.mean(probabilities[mask].argmax(1) == self.y[mask])

    def calibration_error(self, probabilities):
        """On the test nodes, the mean gap between confidence and accuracy in ten equal bins."""
        confidence = probabilities[self.test].max(axis=1)
        correct = probabilities[self.test].argmax(axis=1) == self.y[self.test]
        gaps = np.bincount(np.minimum(confidence * 10, 9).astype(int), correct - confidence)
        return np.abs(gaps).sum() / len(confidence)

    def all_classes(self, classes, probabilities):
        """Add a zero column for each class that had no training label."""
        padded = np.zeros((len(probabilities), self.y.max() + 1))
        padded[:, classes] = probabilities
        return padded

    def remote(self):
        """Test nodes of degree 1 or less, or over two hops from every training label."""
        near = self.train
        for _ in range(2):
            near = near | (self.adjacency @ near > 0)
        return self.test & (~near | (np.diff(self.adjacency.indptr) <= 1))


def load_task(folder, graph, split):
    """A stored split of ``graph``.npz, or for ``generated-N`` a random graph of N nodes."""
    if graph.startswith("generated-"):
        return generated_task(int(graph.removeprefix("generated-")), split)
    data = load_npz(Path(folder) / f"{graph}.npz")
    masks = (data.train_masks[split], data.val_masks[split], data.test_masks[split])
    return Task(data.X, data.adjacency, data.y, *masks, seed=split)


def generated_task(n_nodes, seed):
    """Mean degree 20, 100 dense features, 1% of the labels to train and 1% to validate."""
    data = make_node_classification(
        n_nodes,
        n_features=100,
        n_classes=10,
        mean_degree=20,
        homophily=0.5,
        label_rate=0.02,
        random_state=seed,
    )
    train = data.label_mask & (np.cumsum(data.label_mask) % 2 == 0)
    masks = (train, data.label_mask & ~train, ~data.label_mask)
    return Task(data.X, data.adjacency, data.y, *masks, seed=seed)
