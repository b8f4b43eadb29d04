"""Every row that the benchmark can measure, by name."""

from functools import partial

import peers

import sklearn_gsm


def fit_and_predict(task, classifier):
    validation = task.validation if task.validation.any() else None
    classifier.set_params(device=task.device, random_state=task.seed).fit(
        task.X, task.y, adjacency=task.adjacency, label_mask=task.train, validation_mask=validation
    )
    if classifier.memory_ is not None and classifier.memory_.gate is not None:
        task.notes["local_gate"] = classifier.memory_.gate["local"]
    return task.all_classes(classifier.classes_, classifier.predict_proba(task.X))


def default(task, **parameters):
    return fit_and_predict(task, sklearn_gsm.GSMGNNClassifier(**parameters))


def users_call(task):
    """What the manual teaches: all known labels, and no validation_mask."""
    graph, known = sklearn_gsm.Graph(task.X, task.adjacency), task.train | task.validation
    classifier = sklearn_gsm.GSMGNNClassifier(device=task.device, random_state=task.seed)
    classifier.fit(graph[known], task.y[known])
    return task.all_classes(classifier.classes_, classifier.predict_proba(graph))


def paper(task, **parameters):
    return fit_and_predict(task, sklearn_gsm.GSMGNNClassifier.paper(**parameters))


MODELS = {
    "usual-pyg": peers.usual_pyg,
    "tuned-pyg": peers.tuned_pyg,
    "logistic": peers.logistic,
    "boosting": peers.boosting,
    "default": default,
    "default-no-memory": partial(default, n_memories=0),
    "default-one-mask": users_call,
    "paper": paper,
    "paper-200": partial(paper, max_epochs=200, patience=None),
    "paper-no-memory": partial(paper, n_memories=0),
    "paper-no-summary": partial(paper, memory_paths=("neighbors",)),
    "paper-no-neighbors": partial(paper, memory_paths=("summary",)),
    **{
        f"paper-{backbone}-labels": partial(
            paper, backbone=backbone, memory_paths="labels", n_memories="auto"
        )
        for backbone in ("gcn", "sage", "gat")
    },
    "paper-sage": partial(paper, backbone="sage"),
    "paper-sage-no-memory": partial(paper, backbone="sage", n_memories=0),
    "paper-gat": partial(paper, backbone="gat"),
    "paper-gat-no-memory": partial(paper, backbone="gat", n_memories=0),
}
