"""What all the estimators share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from sklearn_gsm.estimators._format_1 import upgrade_format_1
from sklearn_gsm.estimators._format_2 import upgrade_format_2
from sklearn_gsm.estimators._isolation import draw_seed, isolated
from sklearn_gsm.estimators._parameters import check_parameters
from sklearn_gsm.graph import Graph
from sklearn_gsm.nn import TUNABLE, NetworkConfig
from sklearn_gsm.preprocessing import Preprocessor, describe_columns
from sklearn_gsm.training import Progress, Trainer, join_processes
from sklearn_gsm.utils import (
    PickledByPublicName,
    check_same_columns,
    column_labels,
    from_plain,
    time_limit,
    to_plain,
)

FORMAT_VERSION = 3
# The saved names of the attributes that are ours alone. Parameters, public attributes and those of
# scikit-learn are saved under their own names, which are promised anyway.
_SAVED_NAMES = {
    "_model": "model",
    "_preprocessor": "preprocessor",
    "_predictions": "predictions",
    "_candidates": "candidates",
    "_column_labels": "column_labels",
    "_ids": "ids",
    "_profile": "profile",
    "_step": "step",
    "memory_": "memory",
}


class GraphEstimator(PickledByPublicName, BaseEstimator):
    """An estimator that trains networks. It is fitted once it has a ``_model``."""

    _tunes_networks: ClassVar = False  # Whether the settings of its networks may be "auto".

    @contextmanager
    def _fitting(self) -> Iterator[Trainer]:
        """Check the parameters, and give a fit its device, processes and random state."""
        given = self.get_params(deep=False)
        check_parameters(given, self._tunes_networks)
        with join_processes(given.get("distributed", False)) as processes:
            seed = processes.broadcast(draw_seed(given["random_state"]))
            with (
                time_limit(given.get("max_time") or np.inf),
                isolated(given["device"], seed) as device,
                closing(Progress(bool(given["verbose"]))) as progress,
            ):
                rng, callbacks = np.random.default_rng(seed), given.get("callbacks") or ()
                yield Trainer(device, rng, progress, processes, callbacks)
                progress.finish()

    def _network_config(self, name: str, **settings: Any) -> NetworkConfig:
        """The ``settings``, with those that are parameters of this estimator."""
        given = {key: value for key, value in self.get_params(deep=False).items() if key in TUNABLE}
        return NetworkConfig(name, **given, **settings)

    def _check_columns(self, graph: Graph, reset: bool) -> None:
        """Record the number and the names of the columns or, unless ``reset``, compare them."""
        header = np.empty((1, graph.shape[1]))
        if graph.feature_names is not None:
            header = pd.DataFrame(header, columns=graph.feature_names)
        validate_data(self, header, reset=reset, skip_check_array=True)
        labels = column_labels(graph.features)
        if reset:
            self._column_labels = None if labels is None else labels.tolist()
        else:
            check_same_columns(labels, self._column_labels)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = getattr(self, "preprocessing", "auto") is not None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        attributes = dict(vars(self))
        names = [name for name in _SAVED_NAMES if name in attributes]
        fitted = {_SAVED_NAMES[name]: to_plain(attributes.pop(name)) for name in names}
        return {"format": FORMAT_VERSION, "attributes": attributes, "fitted": fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {state['format']}, but this version of "
                f"sklearn-gsm reads formats up to {FORMAT_VERSION}. Upgrade sklearn-gsm to load it."
            )
        for upgrade in [upgrade_format_1, upgrade_format_2][state["format"] - 1 :]:
            state = upgrade(state)
        self.__dict__.update(state["attributes"])
        for name, key in _SAVED_NAMES.items():
            if key in state["fitted"]:
                setattr(self, name, from_plain(state["fitted"][key]))


class CandidatesMixin:
    """For estimators that choose among candidates. The table is saved as plain rows."""

    _candidates: list[dict[str, Any]]

    @property
    def candidates_(self) -> pd.DataFrame:
        """What was tried, and how it did on held-out labels."""
        check_is_fitted(self)
        return pd.DataFrame(self._candidates).set_index("candidate")


class ColumnsMixin:
    """For estimators that keep their preprocessor."""

    _preprocessor: Preprocessor
    _column_labels: list[Any] | None
    n_features_in_: int

    @property
    def columns_(self) -> pd.DataFrame:
        """How each column was read, and why it is of no use if it is not."""
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", self._column_labels)
        return describe_columns(
            self._preprocessor, range(self.n_features_in_) if names is None else names
        )


def finite(values: np.ndarray) -> np.ndarray:
    """The outputs of a network, if none has overflowed."""
    if not np.isfinite(values).all():
        raise ValueError(
            "The network overflowed on these rows: some feature is far outside the range seen in "
            "fit. Check the columns' units."
        )
    return values
