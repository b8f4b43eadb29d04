"""The kinds of y, one in each file, and the labels that a fit reads."""

from sklearn_gsm.targets._base import Target, is_blank, output_names
from sklearn_gsm.targets._classes import Classes, find_unmarked, tidy
from sklearn_gsm.targets._label_columns import refuse_label_columns
from sklearn_gsm.targets._labels import Fold, Labels, join_labels
from sklearn_gsm.targets._multilabel import MultiLabel
from sklearn_gsm.targets._numbers import Numbers
from sklearn_gsm.targets._reading import as_label_array, read_scoring_labels, read_training_labels
from sklearn_gsm.targets._scoring import SquaredErrorScorer, mean_squared_error, squared_errors
