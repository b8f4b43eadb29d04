"""Accuracy on plain tables, beside scikit-learn's models: python examples/benchmarks/tables.py"""

import numpy as np
import pandas as pd
from report import print_table
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

from sklearn_gsm import Graph, GSMGNNClassifier

MODELS = {
    "default": GSMGNNClassifier(random_state=0),
    "random forest": RandomForestClassifier(random_state=0),
    "boosting": HistGradientBoostingClassifier(random_state=0),
    "logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
}


def all_labels(X, y):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return {name: cross_val_score(model, X, y, cv=folds).mean() for name, model in MODELS.items()}


def few_labels(X, y):
    """Five draws of 2.5% of the labels. The default and label spreading see the other rows."""
    draws = list(StratifiedShuffleSplit(5, train_size=0.025, random_state=0).split(X, y))
    scores = {
        name: cross_val_score(model, Graph(X) if name == "default" else X, y, cv=draws).mean()
        for name, model in MODELS.items()
    }
    for name, alpha in [("spreading", 0.2), ("spreading, alpha 0.9", 0.9)]:
        model, accuracies = LabelSpreading("knn", alpha=alpha, max_iter=1000), []
        for _, hidden in draws:
            marked = y.copy()
            marked[hidden] = -1
            accuracies.append(np.mean(model.fit(X, marked).transduction_[hidden] == y[hidden]))
        scores[name] = np.mean(accuracies)
    return scores


if __name__ == "__main__":
    rows = {
        name: all_labels(*getattr(datasets, f"load_{name}")(return_X_y=True))
        for name in ("digits", "wine", "breast_cancer", "iris")
    }
    rows["digits, 2.5% of the labels"] = few_labels(*datasets.load_digits(return_X_y=True))
    table = pd.DataFrame.from_dict(rows, orient="index")
    print_table("Accuracy in %", table.map(lambda x: "" if np.isnan(x) else f"{100 * x:.1f}"))
