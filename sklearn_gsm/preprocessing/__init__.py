"""Fitted steps that turn columns and edges into the numbers that a candidate reads."""

from sklearn_gsm.preprocessing._categories import unified
from sklearn_gsm.preprocessing._column_report import describe_columns
from sklearn_gsm.preprocessing._descriptors import (
    FEW_STEPS,
    MANY_STEPS,
    PROPAGATIONS,
    Descriptor,
    FeaturePropagation,
)
from sklearn_gsm.preprocessing._edges import EdgeScaling, divided
from sklearn_gsm.preprocessing._ego_summary import EgoSummary, ReadRows, mean_operators
from sklearn_gsm.preprocessing._encoding import Encoding, as_numbers, fit_and_encode
from sklearn_gsm.preprocessing._graph_preprocessor import GraphPreprocessor
from sklearn_gsm.preprocessing._label_means import (
    label_means,
    label_table,
    label_walks,
    out_of_fold,
)
from sklearn_gsm.preprocessing._prepared import PreparedGraph, PreparedRows
from sklearn_gsm.preprocessing._preprocessors import Preprocessor, fit_preprocessor
from sklearn_gsm.preprocessing._profile import ColumnProfile, find_gaps
from sklearn_gsm.preprocessing._projection import RANK, Projection
from sklearn_gsm.preprocessing._scaling import ROW_LENGTH, Scaling, plausible_scalings
from sklearn_gsm.preprocessing._structure import ROLES
from sklearn_gsm.preprocessing._supervision import Supervision
