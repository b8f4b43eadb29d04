"""How each of the user's columns was read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from sklearn_gsm.preprocessing._encoding import FLAWS, Encoding
from sklearn_gsm.preprocessing._graph_preprocessor import GraphPreprocessor
from sklearn_gsm.preprocessing._preprocessors import Preprocessor


def describe_columns(preprocessor: Preprocessor, names: Sequence[Any]) -> pd.DataFrame:
    """The table ``columns_``. ``names`` are those of the node features, if there were any."""
    parts = [_encoded("nodes", names, preprocessor.encoding)] if len(names) else []
    if isinstance(preprocessor, GraphPreprocessor):
        keys, edges = preprocessor.key_links, preprocessor.edge_reader
        for key in [] if keys is None else keys.keys:
            parts.append(_rows("nodes", key.columns, "key", len(key.values)))
        if edges is not None and edges.kinds is not None:
            parts.append(_rows("edges", [edges.kinds.column], "edge type", len(edges.kinds.names)))
        if edges is not None and edges.encoding is not None:
            parts.append(_encoded("edges", edges.columns, edges.encoding))
    return pd.concat(parts) if parts else _rows("nodes", [], "", 0)


def _encoded(table: str, names: Sequence[Any], encoding: Encoding) -> pd.DataFrame:
    sizes = np.full(len(names), None)
    sizes[list(encoding.vocabularies)] = [
        np.count_nonzero(each.items != "") for each in encoding.vocabularies.values()
    ]
    return _rows(table, names, encoding.kinds(), sizes, np.array(FLAWS)[encoding.flaws])


def _rows(
    table: str, names: Sequence[Any], kinds: Any, sizes: Any, flaws: Any = ""
) -> pd.DataFrame:
    index = pd.Index(list(names), name="column", tupleize_cols=False)
    columns = {"table": table, "read_as": kinds, "n_values": sizes, "unusable": flaws}
    return pd.DataFrame(columns, index).astype({"n_values": "Int64"})
