"""One of two ranks for test_distributed.py: python rank_program.py SCENARIO RANK FOLDER"""

import os
import sys
import time
from pathlib import Path

import joblib
import numpy as np
from skorch.callbacks import Callback
from torch import distributed

from sklearn_gsm import GSMGNNClassifier
from sklearn_gsm.datasets import make_node_classification

MODELS = {
    # 45 labels in steps of 7 or 6, and in steps of 1, which leave a rank with nothing.
    "uneven": GSMGNNClassifier.paper(batch_size=7, max_epochs=3),
    "single": GSMGNNClassifier("sage", batch_size=1, max_epochs=2),
    "refreshed": GSMGNNClassifier.paper(max_epochs=105, patience=None),
    "default": GSMGNNClassifier(max_epochs=35),
    "exact": GSMGNNClassifier("gcn", dropout=0, max_epochs=10, random_state=0),
}


class Reports(Callback):
    """Notes this rank's own weights, before the end of a fit could make them agree."""

    def on_train_end(self, net, **_):
        numbers = [p.detach().numpy().ravel() for p in net.module_.parameters()]
        memory = net.module_.memory
        self.seen = np.concatenate(numbers), None if memory is None else memory.cells.nodes


class Fails(Callback):
    def __init__(self, how):
        self.how = how

    def on_epoch_end(self, net, **_):
        if self.how == "dies":
            os._exit(3)
        raise ZeroDivisionError


def fit(clf, y_shift=0):
    data = make_node_classification(150, n_features=8, n_classes=3, label_rate=0.3, random_state=0)
    y = np.roll(data.y, y_shift)
    clf.set_params(device="cpu").fit(
        data.X, y, adjacency=data.adjacency, label_mask=data.label_mask
    )
    return clf.predict_proba(data.X)


if __name__ == "__main__":
    scenario, rank, folder = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
    distributed.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    clf = GSMGNNClassifier("gcn", batch_size=8, distributed=True)
    if scenario == "agree":
        results = {"alone": fit(MODELS["exact"])}
        for name, model in MODELS.items():
            model.set_params(distributed=True, callbacks=[report := Reports()])
            results[name] = fit(model), *report.seen, model.memory_.medoids
        joblib.dump(results, folder / f"{rank}.joblib")
    elif scenario == "differ":
        fit(clf, y_shift=rank)
    elif rank == 0:
        fit(clf)
    else:
        try:
            fit(clf.set_params(callbacks=[Fails(scenario)]))
        except ZeroDivisionError:
            time.sleep(600)  # As in a notebook, the process lives on after the error.
