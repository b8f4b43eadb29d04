"""What all the estimators share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, get_type_hints

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from sklearn_gsm.estimators._isolation import draw_seed, isolated
from sklearn_gsm.estimators._parameters import check_parameters
from sklearn_gsm.estimators._saving import FORMAT_VERSION, from_plain, to_plain, upgrade
from sklearn_gsm.graph import Graph
from sklearn_gsm.graph._names import check_same_columns, column_labels
from sklearn_gsm.graph._pickling import PickledByPublicName
from sklearn_gsm.training._loop import Loop


class GraphEstimator(PickledByPublicName, BaseEstimator):
    """Fitted once it has a ``_model``.

    A subclass annotates the attributes that hold this library's dataclasses. They are saved as
    plain dicts, and restored by those annotations.
    """

    @contextmanager
    def _fitting(self) -> Iterator[tuple[Loop, np.random.Generator]]:
        """Check the parameters, and give a fit its device and a random state of its own."""
        parameters = self.get_params(deep=False)
        check_parameters(parameters)
        seed = draw_seed(parameters["random_state"])
        with isolated(parameters["device"], seed) as like:
            yield Loop(like, bool(parameters["verbose"])), np.random.default_rng(seed)

    def _check_columns(self, graph: Graph, reset: bool) -> None:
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
        parameters = self.get_params(deep=False)
        attributes = {name: to_plain(value) for name, value in vars(self).items()}
        return {"format": FORMAT_VERSION, "attributes": attributes | parameters}

    def __setstate__(self, state: dict[str, Any]) -> None:
        kinds = get_type_hints(type(self))
        for name, value in upgrade(state).items():
            setattr(self, name, from_plain(kinds.get(name), value))


def finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(
            "The network overflowed on these rows: some feature is far outside the range seen in "
            "fit. Check the columns' units."
        )
    return values
