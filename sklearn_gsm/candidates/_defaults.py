"""The networks that ``backbone="auto"`` tries, and when."""

from functools import partial

from sklearn_gsm.candidates._base import Problem
from sklearn_gsm.candidates._network import NetworkCandidate, network_config
from sklearn_gsm.candidates._self_trained import SelfTrainedNetwork
from sklearn_gsm.nn import affordable_depth, weight_decay_for
from sklearn_gsm.preprocessing import RANK
from sklearn_gsm.utils import thresholds


def perceptrons(problem: Problem) -> list[NetworkCandidate]:
    """Networks whose epochs touch no edge: on the node's own columns, and on propagated ones."""
    configs = [network_config("ppr", problem, name="no edges", inputs="own")]
    # Enough labels can find what the reduction lost, given a stronger prior. It also draws all rows
    # towards one length, on which numbers depend far more than classes do.
    is_reduced = problem.graph.features.shape[1] > RANK
    can_find_more = is_reduced and problem.n_labels >= thresholds.MANY_LABELS
    if can_find_more or (problem.target.estimator_type == "regressor" and not is_reduced):
        changes = {"learning_rate": 0.01, "weight_decay": weight_decay_for(problem.n_labels, 3)}
        name = "no edges, all columns"
        configs.append(network_config("ppr", problem, name=name, inputs="features", **changes))
    if problem.edges_help:
        configs.append(network_config("ppr", problem))
    return list(map(NetworkCandidate, configs))


def self_trained_perceptrons(problem: Problem) -> list[SelfTrainedNetwork]:
    """With few labels, perceptrons that also learn from the unlabelled nodes."""
    if not problem.has_few_labels:
        return []
    config = partial(network_config, "ppr", problem)
    candidates = [SelfTrainedNetwork(config(name="ppr, self-trained"))]
    if problem.edges_help:
        candidates.append(SelfTrainedNetwork(config(name="ppr, labels spread"), True))
    if "long" in problem.graph.descriptors:
        candidates.append(SelfTrainedNetwork(config(name="ppr, long, self-trained", inputs="long")))
    return candidates


def deep_networks(problem: Problem) -> list[NetworkCandidate]:
    """With many labels, on a graph with edges of its own, networks of three layers or more.

    Over keys alone they would read the whole graph to add little: two layers reach all the rows
    that share one.
    """
    graph, configs = problem.graph, []
    needed = max(thresholds.MANY_LABELS, thresholds.DEEP_LABEL_SHARE * graph.n_rows)
    if problem.n_labels < needed or graph.is_table or graph.edges.is_key:
        return []
    if graph.edges.is_directed:
        configs.append(network_config("directed", problem))
        if (
            "n_layers" not in problem.parameters.given
            and affordable_depth(6, 64, graph.n_nodes) == 6
        ):
            configs.append(network_config("directed", problem, name="directed, deeper", n_layers=6))
    return list(map(NetworkCandidate, [*configs, network_config("residual", problem)]))


def shallow_network(problem: Problem) -> list[NetworkCandidate]:
    """GCN or, on weighted edges, GraphSAGE, since GCN's self-loops weigh 1 at every node."""
    is_weighted = not problem.graph.is_table and (problem.graph.edges.adjacency.data != 1).any()
    return [NetworkCandidate(network_config("sage" if is_weighted else "gcn", problem))]
