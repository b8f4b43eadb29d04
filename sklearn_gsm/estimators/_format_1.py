"""Format 1 in today's form. The steps that it lacked do nothing, so it predicts as it did."""

from typing import Any

import numpy as np


def upgrade_format_1(attributes: dict[str, Any]) -> dict[str, Any]:
    """``attributes`` are those of any estimator, with its dataclasses as plain dicts."""
    if "_model" not in attributes:
        return attributes
    model, upgraded = attributes["_model"], attributes | {"_column_labels": None}
    if "_reader" in attributes:  # GSMGNNClassifier and GraphEmbedding
        reader = attributes["_reader"]
        # Equal rows of a table were separate nodes.
        counts = None if reader["table"] is None else np.ones(reader["table"].shape[0], dtype=int)
        encoding = _encoding(reader["encoding"])
        upgraded["_reader"] = reader | {"encoding": encoding, "table_counts": counts}
    elif "_encoding" in attributes:  # GraphClassifier
        upgraded |= {
            "_encoding": _encoding(attributes["_encoding"]),
            "_edge_scaling": None,
            "_profile": None,
        }
    elif "signals" in model:  # LinkPredictor
        sides = np.zeros(len(attributes["_ids"]), dtype=np.int8)
        upgraded["_model"] = model | {"sides": sides, "odds": None}
    else:  # GraphForecaster
        upgraded |= {"_profile": None, "_step": None}
    return upgraded


def _encoding(encoding: dict[str, Any]) -> dict[str, Any]:
    kept_apart: list[list[str]] = [[] for _ in range(encoding["categorical"].sum())]
    return encoding | {"kept_apart": kept_apart, "unifies_unicode": False}
