"""Choose among the candidates on held-out labels, and blend and calibrate them."""

from sklearn_gsm.selection._blend import best_share, blend
from sklearn_gsm.selection._folds import make_folds
from sklearn_gsm.selection._links import rate_links
from sklearn_gsm.selection._model import Model, RowShares
from sklearn_gsm.selection._probe import Probe, choose_scaling
from sklearn_gsm.selection._report import describe_candidate, describe_choices
from sklearn_gsm.selection._select import Selection, select_model
