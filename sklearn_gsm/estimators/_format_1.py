"""Format 1 in format 2. The steps that it lacked do nothing, so it predicts as it did.

Format 1 held one dict of attributes, in which each of our objects was a dict without a kind.
"""

from typing import Any

import numpy as np

from sklearn_gsm.utils import tagged

Plain = dict[str, Any]


def upgrade_format_1(state: Plain) -> Plain:
    """The state of any estimator in format 2."""
    attributes = dict(state["attributes"])
    fitted: Plain = {}
    if (model := attributes.pop("_model", None)) is None:
        return {"attributes": attributes, "fitted": fitted}
    if "_reader" in attributes:
        fitted["preprocessor"] = _preprocessor(attributes.pop("_reader"))
    if "members" in model:  # GSMGNNClassifier
        memory = attributes.pop("memory_")
        fitted["memory"] = tagged(
            "memory", memory and memory | {"labels": None, "views": None, "are_probabilities": True}
        )
        fitted["predictions"] = attributes.pop("_probabilities")
        fitted["candidates"] = attributes.pop("_table")
        model = _node_model(model, attributes["classes_"])
    elif "description" in model:  # GraphEmbedding
        parts = {"propagation": _propagation(model["description"]), "width": model["width"]}
        model = tagged("autoencoder", parts | {"network": _network(model["weights"])})
    elif "signals" in model:  # LinkPredictor
        fitted["ids"] = attributes.pop("_ids")
        added = {"sides": np.zeros(len(fitted["ids"]), dtype=np.int8), "odds": None}
        signals = tagged("pair features", model["signals"])
        model = tagged("link model", model | added | {"signals": signals})
    elif "recipe" in model:  # GraphClassifier
        steps = _columns(attributes.pop("_encoding"), attributes.pop("_scaling"))
        fitted["preprocessor"] = tagged("collection preprocessor", steps | {"edge_scaling": None})
        fitted["candidates"] = [{"candidate": "networks", "share": 1.0}]
        model = _graph_model(model, attributes["classes_"])
    else:  # GraphForecaster
        fitted |= {"profile": None, "step": None}
        scaling, network = tagged("series scaling", model["scaling"]), _network(model["weights"])
        model = tagged("forecast model", model | {"scaling": scaling, "network": network})
    return {"attributes": attributes, "fitted": fitted | {"model": model, "column_labels": None}}


def _columns(encoding: Plain, scaling: Plain) -> Plain:
    """The steps for columns that all preprocessors have."""
    added = {
        "kept_apart": [[] for _ in range(encoding["categorical"].sum())],
        "unifies_unicode": False,
    }
    columns = tagged("column scaling", scaling["columns"])
    return {
        "encoding": tagged("encoding", encoding | added),
        "scaling": tagged("scaling", scaling | {"columns": columns}),
        "profile": None,
    }


def _preprocessor(reader: Plain) -> Plain | None:
    steps = reader | _columns(reader["encoding"], reader["scaling"])
    if reader["table"] is not None:  # Equal rows were separate nodes.
        counts = np.ones(reader["table"].shape[0], dtype=int)
        return tagged("table preprocessor", steps | {"table_counts": counts})
    steps |= {kind: tagged(kind, reader[kind]) for kind in ("structure", "identity")}
    return tagged("graph preprocessor", steps | {"edge_scaling": None, "recognizer": None})


def _propagation(description: Plain | None) -> Plain | None:
    if description is None:
        return None
    descriptors = {
        name: tagged("descriptor", each | {"projection": tagged("projection", each["projection"])})
        for name, each in description["descriptors"].items()
    }
    steps = {
        "reduction": tagged("projection", description["reduction"]),
        "descriptors": descriptors,
    }
    return tagged("feature propagation", description | steps)


def _network(weights: Plain) -> Plain | None:
    return tagged("trained network", weights | {"cells": tagged("cells", weights["cells"])})


def _member(old: Plain) -> Plain | None:
    recipe = old["recipe"]
    kind = "self-trained network" if recipe["self_training"] else "network"
    spreads = recipe["self_training"] == "labels"
    candidate = tagged(
        kind, {"config": tagged("network config", recipe), "spreads_labels": spreads}
    )
    states = list(map(_network, old["networks"]))
    return tagged(
        "member", old | {"candidate": candidate, "states": states, "fallback_share": old["share"]}
    )


def _node_model(model: Plain, classes: np.ndarray) -> Plain | None:
    parts = {
        "target": tagged("classes", {"names": classes}),
        "propagation": _propagation(model["description"]),
        "members": list(map(_member, model["members"])),
        "votes": tagged("votes", model["votes"]),
        "fallback_temperature": model["temperature"],
        "reach": None,
    }
    return tagged("model", model | parts)


def _graph_model(model: Plain, classes: np.ndarray) -> Plain | None:
    parts = {
        "target": tagged("classes", {"names": classes}),
        "config": tagged("network config", model["recipe"]),
        "networks": list(map(_network, model["networks"])),
        "subtrees": None,
        "subtree_share": 0.0,
    }
    return tagged("graph model", model | parts)
