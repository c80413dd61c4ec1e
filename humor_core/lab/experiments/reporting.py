"""An experiment's last job: intervals, the evidence for tests, slices, and a look at each feature."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from humor_core.evaluation import analysis, metrics, slices
from humor_core.evaluation.significance import Evidence, bootstrap_weights
from humor_core.features import coverage, surface
from humor_core.lab.experiments import fitting, frames
from humor_core.lab.experiments import lookup as experiments
from humor_core.lab.features import variants as features
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import db
from humor_core.lab.store.tables import Experiment, Fit, Score, Variant
from humor_core.specs import catalog
from humor_core.specs import spec as specs

Key = tuple[str, str, str, str]
"""A system, a test dataset, a target and a metric."""


def run(attempt: Attempt) -> None:
    with db.transaction() as session:
        experiment = experiments.get(session, attempt.job.experiment_id or 0)
        spec, frame = experiments.spec_of(experiment), frames.of_experiment(session, experiment)
        fits = session.scalars(select(Fit).where(Fit.experiment_id == experiment.id, Fit.fold >= 0)).all()
        counts = Counter(fit.system for fit in fits)
        finished = [s for s in spec.systems if counts[s.name] == len(spec.seeds) * (spec.evaluation.folds or 1)]
        runs = _runs(session, experiment, spec)
        tested = frame.parts(session, experiment, spec.seeds[0]) >= 0
        predicted: dict[tuple[str, str], Any] = {}
        for system in finished:
            by_seed = [
                fitting.stored_predictions(session, experiment.id, system, seed, frame.ids) for seed in spec.seeds
            ]
            predicted |= {
                (system.name, target): [own[target].predicted for own in by_seed] for target in system.targets
            }
        sources = dict.fromkeys(source for system in finished for source in experiment.inputs.get(system.name, ()))
        inputs = [
            (source if isinstance(source, str) else session.get_one(Variant, source), frame.feature(session, source))
            for source in sources
        ]
    attempt.progress(None, "resampling")
    resamples = {} if spec.evaluation.folds else _resamples(experiment, spec, frame, tested, predicted)
    evidence = {
        key: Evidence(values, resamples.get(key, np.empty(0)))
        for key, values in runs.items()
        if (key[0], key[2]) in predicted
    }
    intervals: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
    for (name, dataset, target, metric), own in evidence.items():
        if estimate := own.estimate():
            least = -1 if metric.startswith(("pearson", "spearman")) else 0
            most = np.inf if metric.startswith("rmse") else 1
            intervals[name][dataset][metrics.figure_name(target, metric)] = [
                max(estimate.low, least),
                min(estimate.high, most),
            ]
    attempt.progress(None, "describing the features")
    own_rows, cues = frame.datasets == spec.dataset, surface.cues(frame.texts)
    described = [(source, values[:, 0]) for source, values in inputs if values.shape[1] == 1]
    report: dict[str, Any] = {
        "intervals": intervals,
        "evidence": {target: _main_evidence(experiment, spec, target, evidence) for target in spec.targets},
        "descriptions": {
            s.name: Counter(f.description for f in fits if f.system == s.name).most_common(1)[0][0] for s in finished
        },
        "features": [
            {"feature": source, "name": source}
            if isinstance(source, str)
            else {"feature": source.feature, "name": features.label(source)}
            for source, _ in described
        ],
        "notes": list(_coverage_notes([source for source, _ in inputs if isinstance(source, Variant)], frame, attempt)),
    }
    for entry, (_, values) in zip(report["features"], described, strict=True):
        labels, ratings = frame.numbers("label"), frame.numbers("rating")
        entry |= analysis.describe_feature(values[own_rows], labels[own_rows], ratings[own_rows], cues[own_rows])
    slice_rows = list(_slices(experiment, spec, frame, cues, tested & own_rows, predicted))
    with attempt.finish() as session:
        experiments.get(session, experiment.id).report = report
        db.sql(session, "delete from slice_scores where experiment_id = :id", id=experiment.id)
        db.copy(session, "slice_scores", slice_rows)


def _main_evidence(
    experiment: Experiment, spec: specs.Spec, target: str, evidence: dict[Key, Evidence]
) -> dict[str, Any]:
    metric = experiments.main_metric(experiment, spec, target)
    systems = {key[0]: own.as_json() for key, own in evidence.items() if key[1:] == (spec.dataset, target, metric)}
    return {"metric": metrics.figure_name(target, metric), "systems": systems}


def _runs(session: Session, experiment: Experiment, spec: specs.Spec) -> dict[Key, np.ndarray]:
    runs: dict[Key, np.ndarray] = defaultdict(lambda: np.full((len(spec.seeds), spec.evaluation.folds or 1), np.nan))
    for score in session.scalars(select(Score).filter_by(experiment_id=experiment.id, split="test")):
        runs[score.system, score.test_dataset, score.target, score.metric][spec.seeds.index(score.seed), score.fold] = (
            score.value
        )
    return runs


def _resamples(
    experiment: Experiment,
    spec: specs.Spec,
    frame: frames.Frame,
    tested: np.ndarray,
    predicted: dict[tuple[str, str], Any],
) -> dict[Key, np.ndarray]:
    chunks = defaultdict(list)
    for dataset in set(frame.datasets[tested]):
        rows = tested & (frame.datasets == dataset)
        for weights in bootstrap_weights(frame.groups[rows]):
            for (name, target), by_seed in predicted.items():
                for suffix, gold in fitting.golds(spec, frame, target).items():
                    binary = target in experiment.binary_targets
                    found = [metrics.weighted(gold[rows], values[rows], binary, weights) for values in by_seed]
                    for metric in found[0]:
                        chunks[name, dataset, target, metric + suffix].append(
                            np.mean([own[metric] for own in found], axis=0)
                        )
    return {key: np.concatenate(parts) for key, parts in chunks.items()}


def _slices(
    experiment: Experiment,
    spec: specs.Spec,
    frame: frames.Frame,
    cues: np.ndarray,
    tested: np.ndarray,
    predicted: dict[tuple[str, str], Any],
) -> Iterator[tuple[Any, ...]]:
    """Each metric on the test rows of all folds together, as a mean over seeds."""
    rows = [frame.rows[at] for at in np.flatnonzero(tested).tolist()]
    names = dict.fromkeys(name for row in rows for name in row.extra)
    columns = {"split": [row.split for row in rows]} | {
        f"extra.{name}": [row.extra.get(name) for row in rows] for name in names
    }
    levels = list(slices.levels(cues[tested], columns))
    step = max(1, 4_000_000 // max(len(rows), 1))
    for chunk in (levels[start : start + step] for start in range(0, len(levels), step)):
        weights = np.array([chosen for _, _, chosen in chunk], dtype=float)
        for (system, target), by_seed in predicted.items():
            for suffix, gold in fitting.golds(spec, frame, target).items():
                sizes = weights @ ~np.isnan(gold[tested])
                binary = target in experiment.binary_targets
                found = [metrics.weighted(gold[tested], values[tested], binary, weights) for values in by_seed]
                # Under weights the ranks are those of all rows, which for a slice would not be its Spearman.
                for metric in found[0].keys() - {"spearman"}:
                    means = np.mean([own[metric] for own in found], axis=0).tolist()
                    for (name, level, _), size, mean in zip(chunk, sizes.tolist(), means, strict=True):
                        yield (
                            experiment.id,
                            system,
                            name,
                            level,
                            target,
                            metric + suffix,
                            int(size),
                            mean if np.isfinite(mean) else None,
                        )


def _coverage_notes(variants: list[Variant], frame: frames.Frame, attempt: Attempt) -> Iterator[str]:
    texts = [text.text for text in frame.texts]
    used = [(feature, variant) for variant in variants if (feature := catalog.features().get(variant.feature))]
    if not coverage.looks_english(texts):
        for resource, (feature, variant) in {f.resource: (f, v) for f, v in used if f.resource}.items():
            share = coverage.share_known(resource, texts, features.context_for(feature, variant.options, attempt))
            if share < coverage.LOW:
                names = ", ".join(dict.fromkeys(f.name for f, _ in used if f.resource == resource))
                known = f"knows only {share:.0%} of these texts' words"
                yield f"{resource} is an English resource and {known}, so {names} says little here."
