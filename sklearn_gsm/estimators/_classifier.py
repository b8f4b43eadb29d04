"""The node classifier."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from sklearn_gsm.estimators._node_estimator import NodeEstimator
from sklearn_gsm.estimators._parameters import DEFAULT_N_NEIGHBORS
from sklearn_gsm.selection import Selection


class GSMGNNClassifier(ClassifierMixin, NodeEstimator):
    """Classify the nodes of a graph with a GNN that has a global memory of ego-graphs.

    By default it finds out from the labels what the graph needs. ``paper()`` gives the published
    GSM-GNN. A parameter left at "auto" gets a value that suits each backbone; a given value holds
    for all of them.

    y holds a class for each row. A y of two or more 0/1 columns gives each row several labels.

    Parameters
    ----------
    backbone : str or callable, default="auto"
        "gcn", "sage", "gat", "ppr", "directed", "residual", or a PyTorch Geometric layer class or
        factory ``(n_in, n_out) -> layer``: one network. "auto" blends several, and boosted trees.
    n_memories : int or "auto", default="auto"
        B, the number of memory cells. 0 switches the memory off, and no label is then stored.
    n_neighbors : int, default=20
        k, the number of nearest cells that a node reads. It is also the k of the cosine neighbour
        search for the paper's query, for a voting cell's key, and for the edges of a plain table.
    n_hops : {1, 2}, default=1
        The radius of the ego-graphs that the memory compares.
    memory_paths : collection of {"labels", "votes", "summary", "neighbors"} or "auto"
        How the memory is read. The default, "auto", is "labels" and, where labels are few,
        "votes". The last two are the paper's.
    clusterer : estimator or None, default=None
        Picks the medoids from a sample of the nodes, and must set ``medoid_indices_``. Its
        ``n_clusters`` is B unless ``n_memories`` is given. None is a built-in k-medoids.
    hidden_size, n_layers : int or "auto", default="auto"
        The width and depth of a network.
    dropout, learning_rate, weight_decay : float or "auto", default="auto"
        Dropout on hidden vectors, and Adam's settings.
    max_epochs : int or "auto", default="auto"
        The most epochs that one network trains.
    patience : int, None or "auto", default="auto"
        Stop after so many epochs without progress on held-out labels. None runs all epochs.
    max_time : float or None, default=None
        The seconds that ``fit`` should take at most. Networks then stop early, and candidates for
        which no time is left are skipped. With None, no result depends on the clock.
    preprocessing : "auto" or None, default="auto"
        "auto" fills gaps, reads dates, categories, lists and text, and chooses a scaling. None
        takes finite numbers as they are.
    class_weight : dict, "balanced" or None, default=None
        Weighs the loss, stopping and every choice. It needs a y with one class for each row.
    batch_size : int or None, default=None
        Labels for each step, on sampled neighbourhoods. None takes all labels at once, exactly,
        unless the graph is too large for that.
    device : str or torch.device, default="auto"
        "auto" takes a CUDA GPU if there is one that torch can run on.
    distributed : bool, default=False
        Share one fit among the ranks of ``torch.distributed``. Every rank passes the same data.
    callbacks : list of skorch callbacks or None, default=None
        They run for every network that is trained.
    random_state : int, RandomState or None, default=None
        The same seed gives the same result on a CPU.
    verbose : int, default=0
        Above 0, show a progress bar with the present step and the time left.

    Attributes
    ----------
    classes_ : ndarray
        The classes of the training labels. With several labels a row, the names of y's columns or,
        if they have none, their positions.
    transduction_ : ndarray
        The prediction for every node of the fitted graph.
    backbone_ : str or callable
        The backbone of the leading network, which has the largest share among the networks.
    candidates_ : DataFrame
        Each candidate's share of the blend, and its Brier score and accuracy on held-out labels.
        Two classes also get the ROC AUC, and several labels the average precision instead. It
        also shows which candidates ``max_time`` has ``skipped``.
    choices_ : Bunch
        The ``scaling``, ``propagation`` and ``direction`` that were chosen, and the shares of
        the held-out squared error that the edges and the memory removed:
        ``edge_gain`` and ``memory_gain``. With keys, kinds of edges or edge columns, ``relations``
        and ``edge_columns`` say how much each tells about the label, from 0 to 1.
    columns_ : DataFrame
        How each column was read, and whether it is empty, constant or all different.
    memory_ : sklearn_gsm.inspection.Memory or None
        Each cell's medoid, label and ego-graph by id, and the weights of the gate and the views.
    history_ : skorch History
        The losses of the leading network in each epoch.
    n_iter_ : int
        The number of epochs that the leading network trained.
    n_features_in_ : int
        The number of columns that ``fit`` was given.
    feature_names_in_ : ndarray
        The names of those columns, if they have any.

    Examples
    --------
    >>> from sklearn_gsm.datasets import make_node_classification
    >>> data = make_node_classification(400, random_state=0)
    >>> clf = GSMGNNClassifier(random_state=0)
    >>> clf = clf.fit(data.X, data.y, adjacency=data.adjacency, label_mask=data.label_mask)
    >>> clf.score(data.X, data.y, label_mask=~data.label_mask) > 0.8
    True
    """

    __metadata_request__predict_proba: ClassVar = {"adjacency": True}

    def __init__(
        self,
        backbone: Any = "auto",
        *,
        n_memories: int | str = "auto",
        n_neighbors: int = DEFAULT_N_NEIGHBORS,
        n_hops: int = 1,
        memory_paths: Any = "auto",
        clusterer: Any = None,
        hidden_size: int | str = "auto",
        n_layers: int | str = "auto",
        dropout: float | str = "auto",
        learning_rate: float | str = "auto",
        weight_decay: float | str = "auto",
        max_epochs: int | str = "auto",
        patience: int | str | None = "auto",
        max_time: float | None = None,
        preprocessing: str | None = "auto",
        class_weight: dict[Any, float] | str | None = None,
        batch_size: int | None = None,
        device: Any = "auto",
        distributed: bool = False,
        callbacks: list[Any] | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        super().__init__(
            backbone=backbone,
            n_memories=n_memories,
            n_neighbors=n_neighbors,
            n_hops=n_hops,
            memory_paths=memory_paths,
            clusterer=clusterer,
            hidden_size=hidden_size,
            n_layers=n_layers,
            dropout=dropout,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            max_epochs=max_epochs,
            patience=patience,
            max_time=max_time,
            preprocessing=preprocessing,
            batch_size=batch_size,
            device=device,
            distributed=distributed,
            callbacks=callbacks,
            random_state=random_state,
            verbose=verbose,
        )
        self.class_weight = class_weight

    score = NodeEstimator.score  # The mixin's would know nothing of masks and edges.

    def _keep(self, selection: Selection, *arguments: Any) -> None:
        super()._keep(selection, *arguments)
        self.classes_ = selection.model.target.names

    def predict_proba(self, X: Any, *, adjacency: Any = None) -> np.ndarray:
        """The probability of each of ``classes_`` for each row. X is as for ``predict``.

        The probabilities of classes sum to 1 in each row, and those of several labels need not.
        """
        return self._predict(X, adjacency)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
