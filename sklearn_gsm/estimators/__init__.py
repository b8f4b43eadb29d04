"""The node estimators, and scikit-learn's contract that all estimators share."""

from sklearn_gsm.estimators._base import CandidatesMixin, ColumnsMixin, GraphEstimator, finite
from sklearn_gsm.estimators._classifier import GSMGNNClassifier
from sklearn_gsm.estimators._explanation import Explanation, column_names
from sklearn_gsm.estimators._isolation import isolated
from sklearn_gsm.estimators._memory import Memory
from sklearn_gsm.estimators._node_estimator import NodeEstimator
from sklearn_gsm.estimators._node_transformer import NodeTransformer
from sklearn_gsm.estimators._parameters import DEFAULT_N_NEIGHBORS
from sklearn_gsm.estimators._regressor import GSMGNNRegressor
