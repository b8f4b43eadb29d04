"""Labels that are one class in several spellings."""

from collections import defaultdict
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd


def refuse_spelling_variants(labels: np.ndarray, y: Any, classes: Any = ()) -> None:
    """Refuse text labels that differ from each other, or from fitted ``classes``, only in spelling.

    If y is categorical, its categories are declared, and letter case may tell them apart.
    """
    if labels.dtype.kind not in "OU":
        return
    is_declared = str(getattr(y, "dtype", "")).casefold().startswith(("categor", "enum"))
    fitted, groups = set(np.asarray(classes).tolist()), defaultdict(set)
    for label in {*fitted, *pd.unique(labels).tolist()}:
        if isinstance(label, str):
            text = " ".join(normalize("NFC", label).split())
            groups[text if is_declared else text.casefold()].add(label)
    variants = [sorted(group) for group in groups.values() if len(group) > 1 and group - fitted]
    if variants:
        raise ValueError(
            f"These labels differ only in spaces, letter case or Unicode form: "
            f"{sorted(variants)[:5]}. Spell each class in one way, as with "
            "y.str.strip().str.lower(). If letter case tells classes apart, declare them with "
            "y.astype('category')."
        )
