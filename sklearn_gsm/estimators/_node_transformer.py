"""Use any scikit-learn transformer on a Graph."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_scalar
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from sklearn_gsm.estimators._label_sources import describe_sources, find_sources
from sklearn_gsm.graph import Graph
from sklearn_gsm.preprocessing import ColumnProfile
from sklearn_gsm.targets import (
    as_label_array,
    find_unmarked,
    is_blank,
    output_names,
    refuse_label_columns,
    tidy,
)
from sklearn_gsm.utils import (
    PickledByPublicName,
    as_table,
    check_same_columns,
    column_labels,
    draw_rows,
    from_plain,
    row_names,
    stack_rows,
    take_rows,
    to_dense,
    to_plain,
)

_N_EXAMPLES = 5  # rows on which to try whether a column is read


class NodeTransformer(
    PickledByPublicName, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None
):  # type: ignore[call-arg]
    """Transform the features of every node of a Graph, and keep its edges and its view.

    A transformer that needs no labels is fitted on all nodes, without y. One that needs labels is
    fitted on the labelled rows in view only, and those rows get its ``fit_transform``, so that
    ``TargetEncoder`` keeps a row's own label out of that row. A plain table comes out as one.

    Parameters
    ----------
    transformer : estimator
        Any transformer, ``ColumnTransformer`` or ``Pipeline`` of them. A text vectoriser takes a
        graph with one column.
    supervised : bool or "auto", default="auto"
        Whether it needs labels. "auto" says yes if its scikit-learn tags, or those of any
        estimator inside it, do, and for selectors with a ``score_func``.

    Attributes
    ----------
    transformer_ : estimator
        The fitted clone.

    Examples
    --------
    >>> from sklearn.preprocessing import MaxAbsScaler
    >>> graph = Graph([[1.0], [2.0], [4.0]], [[0, 1, 0], [1, 0, 1], [0, 1, 0]])
    >>> NodeTransformer(MaxAbsScaler()).fit_transform(graph[:2]).features.ravel()
    array([0.25, 0.5 , 1.  ])
    """

    _sources: dict[str, np.ndarray] | None = None
    _column_labels: list[Any] | None = None
    _profile: dict[str, Any] | None = None

    def __init__(self, transformer: Any, *, supervised: bool | str = "auto") -> None:
        self.transformer = transformer
        self.supervised = supervised

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the transformer. y has one entry for each row in view."""
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit the transformer, and return X with all nodes transformed."""
        graph = _with_columns(X)
        transformer = clone(self.transformer)
        if self._is_supervised():
            features, rows = self._fit_supervised(transformer, graph, y)
            sources = describe_sources(graph, rows)
        else:
            features, sources = transformer.fit_transform(self._input(graph.features)), None
        self._refuse_label_columns(transformer, graph, y)
        labels = column_labels(graph.features)
        self.transformer_, self._sources = transformer, sources
        self._column_labels = None if labels is None else labels.tolist()
        self._profile = to_plain(ColumnProfile.fit(graph.features, with_values=False))
        self._examples = take_rows(graph.features, draw_rows(graph.n_nodes, _N_EXAMPLES))
        return self._output(X, graph, features)

    def _fit_supervised(self, transformer: Any, graph: Graph, y: Any) -> tuple[Any, np.ndarray]:
        """The features of all nodes, and the rows whose labels were read."""
        values = as_label_array(y, graph)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        labelled = ~is_blank(values)
        # The rows of a part are all labelled, or the estimator will refuse them.
        if (
            len(graph) == graph.n_nodes
            and values.ndim == 1
            and not _is_for_numbers(transformer, values)
        ):
            unmarked = find_unmarked(values)  # Where -1 is ambiguous, a classifier asks about it.
            labelled = labelled if unmarked is None else unmarked
        rows = graph.rows[labelled]
        seen = self._input(take_rows(graph.features, rows))
        features = as_table(transformer.fit_transform(seen, tidy(values[labelled])))
        others = np.setdiff1d(np.arange(graph.n_nodes), rows)
        if len(others):
            unseen = transformer.transform(self._input(take_rows(graph.features, others)))
            features = stack_rows(features, as_table(unseen))
        features = take_rows(features, np.unique(np.append(rows, others), return_index=True)[1])
        if isinstance(features, pd.DataFrame):
            features.index = getattr(graph.features, "index", pd.RangeIndex(len(features)))
        return features, rows

    def _refuse_label_columns(self, transformer: Any, graph: Graph, y: Any) -> None:
        """Once such a column is encoded, the classifier could not recognise it."""
        shape = y.shape if hasattr(y, "shape") else np.array(y, dtype=object).shape
        values = as_label_array(y, graph) if shape[:1] == (len(graph),) and len(shape) < 3 else None
        if values is None or (values.dtype == object and not all(map(is_scalar, values.flat))):
            return
        known = ~pd.isna(values).reshape(len(values), -1).any(axis=1)
        if values.ndim == 1:
            known[known] = values[known].astype(object) != -1
        rows, labels = graph.rows[known], values[known]
        examples = take_rows(graph.features, rows[~pd.DataFrame(labels).duplicated()][:_N_EXAMPLES])
        is_read = partial(self._is_read, transformer, examples, graph.features)
        refuse_label_columns(graph.features, rows, labels, output_names(values, y), is_read)

    def _is_read(
        self, transformer: Any, examples: Any, table: Any, position: int, row: int
    ) -> bool:
        """Whether the table's value in that row and column would change the examples' output."""
        changed = examples.tolil() if sparse.issparse(examples) else examples.copy()
        if isinstance(changed, pd.DataFrame):
            changed.isetitem(
                position, pd.DataFrame(table).iloc[[row] * len(changed), position].array
            )
        else:
            changed[:, position] = to_dense(take_rows(table, np.array([row])))[0, position]
        outputs = (
            transformer.transform(self._input(as_table(each))) for each in (examples, changed)
        )
        before, after = (pd.DataFrame(to_dense(output)) for output in outputs)
        return not before.equals(after)

    def transform(self, X: Any) -> Any:
        """Return X with all nodes transformed."""
        check_is_fitted(self)
        graph = _with_columns(X)
        features = self.transformer_.transform(self._input(graph.features))
        if graph.feature_names is None:  # The transformer has checked names that are text.
            check_same_columns(column_labels(graph.features), self._column_labels)
        if self._profile is not None:  # Filled or encoded, an empty column could not be seen later.
            is_read = partial(self._is_read, self.transformer_, self._examples, graph.features)
            profile = from_plain(self._profile)
            profile.refuse_emptied(graph.features, np.arange(graph.n_nodes), is_read)
            if len(graph) != graph.n_nodes:
                profile.refuse_emptied(graph.features, graph.rows, is_read)
        return self._output(X, graph, features)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose the container of the output: "default", "pandas" or "polars".

        A Graph stays a Graph. With either library, its features become a pandas frame with the
        transformer's column names, unless they are sparse.
        """
        if transform not in (None, "default", "pandas", "polars"):
            raise ValueError(
                f"transform must be 'default', 'pandas' or 'polars'; got {transform!r}."
            )
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # The name that clone copies.
        return self

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names that the fitted transformer gives its columns."""
        check_is_fitted(self)
        return self.transformer_.get_feature_names_out(input_features)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the transformer was fitted on."""
        return self.transformer_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """Their names."""
        return self.transformer_.feature_names_in_

    def _is_supervised(self) -> bool:
        if self.supervised not in ("auto", True, False):
            raise ValueError(f"supervised must be 'auto', True or False; got {self.supervised!r}.")
        if self.supervised != "auto":
            return bool(self.supervised)
        parts = [self.transformer, *self.transformer.get_params(deep=True).values()]
        estimators = (part for part in parts if isinstance(part, BaseEstimator))
        # SelectKBest and its kin are tagged as unsupervised, though their usual scores need y.
        return any(
            get_tags(estimator).target_tags.required or hasattr(estimator, "score_func")
            for estimator in estimators
        )

    def _input(self, features: Any) -> Any:
        first = self.transformer
        while isinstance(first, Pipeline):
            first = first[0]
        if not isinstance(first, BaseEstimator) or get_tags(first).input_tags.two_d_array:
            return features
        if features.shape[1] != 1:
            raise ValueError(
                f"{type(first).__name__} takes one column, but the graph has {features.shape[1]}. "
                "Pick it with make_column_transformer((transformer, 'column'), ...)."
            )
        return pd.DataFrame(features).iloc[:, 0].fillna("")

    def _output(self, X: Any, graph: Graph, features: Any) -> Any:
        """``graph`` is X as a Graph."""
        config = getattr(self, "_sklearn_output_config", {})
        library = config.get("transform", get_config()["transform_output"])
        if not isinstance(X, Graph):
            return features if library == "default" else self._frame(graph, features, library)
        output = X.with_features(features)
        if output.feature_names is None and (X.feature_names is not None or library != "default"):
            names = self._names(X, output.shape[1])
            if names is not None and sparse.issparse(output.features):
                output = X.with_features(output.features, names)
            elif names is not None:
                output = X.with_features(
                    pd.DataFrame(to_dense(output.features), columns=names, copy=False)
                )
        if self._sources is not None:
            output.label_sources = np.union1d(X.label_sources, find_sources(X, self._sources))
        return output

    def _frame(self, graph: Graph, features: Any, library: str) -> Any:
        table = as_table(features)
        if sparse.issparse(table):
            raise ValueError(
                f"The transformer's output is sparse, which a {library} frame cannot hold. Make it "
                "dense, or use set_output(transform='default')."
            )
        frame = pd.DataFrame(table)
        if (names := self._names(graph, frame.shape[1])) is not None:
            frame = frame.set_axis(names, axis=1)
        if library == "polars":
            import polars

            cells = frame.astype(object).where(frame.notna(), None)
            return polars.DataFrame(cells.rename(columns=str).to_dict("list"))
        index = row_names(graph.features)
        return frame if index is None else frame.set_axis(index)

    def _names(self, graph: Graph, width: int) -> list[str] | None:
        try:
            names = self.transformer_.get_feature_names_out(graph.feature_names)
        except AttributeError:  # It, or a step inside it, does not name its columns.
            return None
        return list(names) if len(set(names)) == width else None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.transformer).input_tags
        tags.target_tags.required = self._is_supervised()
        return tags


def _is_for_numbers(transformer: Any, values: np.ndarray) -> bool:
    """Whether y is a regressor's, in which -1 is a value, as far as the step and y show that."""
    settings = transformer.get_params(deep=True).values()
    names = {each if isinstance(each, str) else getattr(each, "__name__", "") for each in settings}
    if any(name == "continuous" or name.endswith("_regression") for name in names):
        return True
    if any(isinstance(each, BaseEstimator) and is_regressor(each) for each in settings):
        return True
    known = tidy(values[~is_blank(values)])
    return known.dtype.kind == "f" and bool((known != np.floor(known)).any())


def _with_columns(X: Any) -> Any:
    if isinstance(X, list) and X and isinstance(X[0], Graph):
        raise TypeError(
            "NodeTransformer takes one Graph, not a list. GraphClassifier encodes and scales "
            "columns itself; for anything else, use graph.with_features(...) on each graph."
        )
    graph = X if isinstance(X, Graph) else Graph(X)
    if graph.features is None:
        raise ValueError("This graph has no features to transform. Leave NodeTransformer out.")
    return graph
