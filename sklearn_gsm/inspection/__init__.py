"""Explanations, importances and plots. The plots need matplotlib."""

from sklearn_gsm.estimators import Explanation, Memory
from sklearn_gsm.inspection._explanation_display import ExplanationDisplay
from sklearn_gsm.inspection._importance import permutation_importance
from sklearn_gsm.inspection._memory_display import MemoryDisplay
from sklearn_gsm.inspection._reach_display import ReachDisplay
from sklearn_gsm.inspection._training_display import TrainingCurveDisplay

__all__ = [
    "Explanation",
    "ExplanationDisplay",
    "Memory",
    "MemoryDisplay",
    "ReachDisplay",
    "TrainingCurveDisplay",
    "permutation_importance",
]
