"""From a prepared graph and labels to a model: race the candidates, blend them, add the votes."""

from dataclasses import replace

import numpy as np

from sklearn_gsm.memory import Cells
from sklearn_gsm.preprocessing._projection import RANK
from sklearn_gsm.training._labels import MAX_HELD_OUT, Fold, Labels, Panel, make_folds
from sklearn_gsm.training._loop import kept_epoch
from sklearn_gsm.training._model import Member, Model, Weights
from sklearn_gsm.training._outcome import Outcome, Usage, tabulate
from sklearn_gsm.training._prepared import PreparedGraph
from sklearn_gsm.training._probe import Probe, choose_description
from sklearn_gsm.training._race import Candidate, race
from sklearn_gsm.training._recipes import LONG_WAY, N_GUESSED, SHORT_WAY, Settings, Situation, plan
from sklearn_gsm.training._scoring import best_share, fit_temperature, mix
from sklearn_gsm.training._trainer import Trainer
from sklearn_gsm.training._votes import MAX_VOTERS, Ballot, Votes

_MAX_VOTE_SHARE = 0.9


def search(
    graph: PreparedGraph,
    labels: Labels,
    validation: Labels | None,
    settings: Settings,
    probe: Probe,
    rng: np.random.Generator,
) -> Outcome:
    """One fit. Arrays named ``blend`` have the axes fold, node of the panel, and class."""
    model = Model(labels.n_classes, None, [], None, 1.0)
    trainer = Trainer(graph, settings, rng, probe.team)
    direction, n_labels = "out", round(labels.effective_size)
    has_few_labels = len(labels) < graph.n_nodes / 4 and n_labels < N_GUESSED
    if settings.votes or settings.backbone in ("auto", "ppr", "directed"):
        # Votes should not widen the receptive field of a backbone that looks only a few hops far.
        n_steps = LONG_WAY if settings.backbone in ("auto", "ppr") else SHORT_WAY
        wants_long = has_few_labels and settings.backbone == "auto"
        model.description, direction = choose_description(
            graph, probe, n_labels, n_steps, wants_long
        )
        trainer.direction = model.description.descriptors["diffused"].direction

    folds = _choose_folds(labels, validation, settings, rng)
    panel = Panel.of(folds, graph.n_nodes, MAX_VOTERS * settings.votes, rng)
    can_compare = len(folds[0].held_out) > 0
    situation = Situation(
        n_nodes=graph.n_nodes,
        n_edges=graph.adjacency.nnz,
        n_labels=n_labels,
        has_few_labels=has_few_labels,
        has_long_way="long" in graph.inputs,
        can_compare=can_compare,
        is_directed=graph.is_directed,
        is_weighted=graph.n_linked is None and bool((graph.adjacency.data != 1).any()),
        is_table=graph.n_linked is not None,
        is_reduced=graph.inputs["features"].shape[1] > RANK,
        direction=direction,
        edges_help=trainer.direction is not None,
    )
    candidates = race(plan(settings, situation), panel, trainer)
    members = sorted((c for c in candidates if c.share > 0), key=lambda c: -c.share)
    leader, blend = members[0], np.sum([c.share * c.calibrated() for c in members], axis=0)

    if model.description is not None and all(c.recipe.inputs != "long" for c in members):
        model.description.descriptors.pop("long", None)

    cells = leader.cells
    if settings.votes and cells is None:
        n_cells = int(np.clip(np.sqrt(graph.n_nodes), 2 * labels.n_classes, 256))
        cells = trainer.cut_cells("diffused", n_cells)
    voted, vote_share, ballot = blend, 0.0, _ballot(graph, panel, cells, settings)
    if ballot is not None:
        votes = ballot.read_back(blend, folds)
        vote_share = _vote_share(blend, votes, panel, rng)
        voted = mix(blend, votes, vote_share)
    model.temperature = fit_temperature(*panel.held_out(voted))
    table = tabulate(candidates, blend, voted if settings.votes else None, panel)

    if validation is None and settings.backbone != "auto" and can_compare:
        folds = [Fold(labels, labels[:0])]
        leader = members[0] = _refit(leader, folds[0], panel, trainer)
        blend = leader.calibrated()
        if leader.cells is not None:
            cells, ballot = leader.cells, _ballot(graph, panel, leader.cells, settings)
    if ballot is not None:
        model.votes = Votes(ballot.keys, ballot.tally(blend, folds).mean(axis=0), vote_share)
    model.members = [
        Member(c.recipe, [Weights.of(run.network) for run in c.runs], c.temperature, c.share)
        for c in members
    ]
    model = trainer.team.agree(model)
    networks = [[run.network for run in member.runs] for member in members]
    probabilities = model.predict(graph, np.arange(graph.n_nodes), networks)
    usage = None if cells is None else Usage.of(cells, ballot, networks[0][0].memory, graph.n_nodes)
    return Outcome(model, probabilities, leader.runs[0].history, table, usage)


def _choose_folds(
    labels: Labels, validation: Labels | None, settings: Settings, rng: np.random.Generator
) -> list[Fold]:
    """The default cross-fits. A named backbone is one network: it tries one fold, then refits."""
    if validation is not None:
        return [Fold(labels, validation.sample(MAX_HELD_OUT, rng))]
    if settings.backbone == "auto":
        return make_folds(labels, rng)
    if settings.given.get("patience", 0) is None and not settings.votes:
        return [Fold(labels, labels[:0])]  # Nothing is left to decide.
    return make_folds(labels, rng)[:1]


def _refit(candidate: Candidate, fold: Fold, panel: Panel, trainer: Trainer) -> Candidate:
    """Train again, for as long as was best with some labels held out."""
    recipe = candidate.recipe
    if recipe.patience is not None:
        recipe = replace(recipe, max_epochs=kept_epoch(candidate.runs[0].history))
    refitted = replace(candidate, recipe=recipe, runs=[], probabilities=[])
    refitted.train(fold, panel, trainer)
    return refitted


def _ballot(
    graph: PreparedGraph, panel: Panel, cells: Cells | None, settings: Settings
) -> Ballot | None:
    if cells is None or not settings.votes:
        return None
    return Ballot(graph, panel.rows, cells.centers, settings.n_neighbors)


def _vote_share(
    blend: np.ndarray, votes: np.ndarray, panel: Panel, rng: np.random.Generator
) -> float:
    predicted, labels = panel.held_out(blend)
    share = best_share(predicted, panel.held_out(votes)[0], labels, rng) if len(labels) else 0.0
    return min(share, _MAX_VOTE_SHARE)
