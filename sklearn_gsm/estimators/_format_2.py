"""Format 2 in format 3. What it lacked is empty, so it predicts as it did."""

from typing import Any

import numpy as np

from sklearn_gsm.utils import kind_of, tagged

Plain = dict[str, Any]

_ADDED: dict[str | None, Plain] = {
    "scaling": {"groups": None},
    "ego summary": {"kept": None},
    "tree state": {"item_labels": None},
    "tree candidate": {"item_columns": []},
    "graph preprocessor": {
        "edge_reader": None,
        "edge_origins": [],
        "relation_digests": [],
        "key_links": None,
        "followed": None,
    },
}


def upgrade_format_2(state: Plain) -> Plain:
    """The state of any estimator in format 3."""
    attributes = dict(state["attributes"])
    if "n_memories" in attributes:  # A classifier or regressor of nodes.
        attributes["max_time"] = None
    if "choices_" in attributes:
        attributes["choices_"].update(relations={}, edge_columns={})
    return {"attributes": attributes, "fitted": _upgraded(state["fitted"])}


def _upgraded(value: Any) -> Any:
    if type(value) is list:
        return list(map(_upgraded, value))
    if type(value) is not dict:
        return value
    if kind_of(value) == "encoding":
        return _encoding(value)
    return {key: _upgraded(item) for key, item in value.items()} | _ADDED.get(kind_of(value), {})


def _encoding(old: Plain) -> Plain:
    """Its ``OneHotEncoder`` had the frequent categories in sorted order, and then the rare ones."""
    vocabularies, encoder = {}, old["one_hot"]
    for place, position in enumerate(np.flatnonzero(old["categorical"]).tolist()):
        every, rare = encoder.categories_[place], encoder.infrequent_categories_[place]
        reader = {"kind": "category", "separator": "|", "kept_apart": old["kept_apart"][place]}
        reader |= {"keeps_whole": False, "rules": 2 if old["unifies_unicode"] else 1}
        items = every if rare is None else every[~np.isin(every, rare)]
        parts = {"reader": tagged("cell reader", reader), "items": items}
        vocabularies[position] = tagged("vocabulary", parts | {"has_other": rare is not None})
    return old | {
        "date_formats": {place: ["ISO8601"] for place in np.flatnonzero(old["dates"]).tolist()},
        "vocabularies": vocabularies,
        "flaws": np.zeros(len(old["dates"]), dtype=np.int8),
    }
