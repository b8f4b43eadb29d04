"""Labels that are one class in several spellings."""

import re
from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from sklearn_gsm.preprocessing import unified


def refuse_spelling_variants(labels: np.ndarray, y: Any, classes: Any = ()) -> None:
    """Refuse text labels that differ from each other, or from fitted ``classes``, only in spelling.

    If y is categorical, its categories are declared, and letter case may tell them apart.
    """
    if labels.dtype.kind not in "OU":
        return
    is_declared = bool(
        re.search("categor|enum", str(getattr(y, "dtype", getattr(y, "dtypes", ""))).lower())
    )
    fitted, groups = set(np.asarray(classes).tolist()), defaultdict(set)
    for label in {*fitted, *pd.unique(labels).tolist()}:
        if isinstance(label, str):
            text = unified(label)
            groups[text if is_declared else _without_number_format(text.casefold())].add(label)
    variants = [sorted(group) for group in groups.values() if len(group) > 1 and group - fitted]
    if variants:
        declare = " If they are different classes, declare that with y.astype('category')."
        raise ValueError(
            "These labels differ only in spaces, letter case or the way they are written: "
            f"{sorted(variants)[:5]}. Spell each class in one way, as with "
            f"y.str.strip().str.lower().{'' if is_declared else declare}"
        )


def _without_number_format(text: str) -> str:
    """A column of integers with gaps is written to a file as "1.0"."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)
