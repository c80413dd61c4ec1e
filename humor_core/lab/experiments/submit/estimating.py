"""How many jobs a spec will make, and about how long they will take, by the pace of this lab's earlier ones."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import JsonValue
from sqlalchemy.orm import Session

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.base.hub import full_name
from humor_core.lab.experiments.submit.form_choices import Offer
from humor_core.lab.features import variants
from humor_core.lab.features.computing import SHARD_ROWS
from humor_core.lab.jobs import workers
from humor_core.lab.store import db
from humor_core.specs import catalog, searching, stacking
from humor_core.specs.options import FeatureUse
from humor_core.specs.systems import System

OTHER_JOBS = 2
"""One chooses the examples, and one compares the systems."""
TIMED_EXPERIMENTS = 50
TIMED_SHARDS = 200
LEAST_SECONDS = 0.1
GUESSED_SECONDS_PER_ROW = {
    ("fit", "cpu"): 2e-4,
    ("fit", "gpu"): 0.1,
    ("feature", "cpu"): 2e-3,
    ("feature", "gpu"): 0.03,
}
"""By queue, for work that this lab has not timed. Those of the gpu queue are BERT's and GPT-2's pace on two cores."""
GUESSED_GPU_GAIN = 30


class Work(NamedTuple):
    """A method or a feature, with its model. Jobs of the same work take a time in proportion to their rows."""

    name: str
    model: str


class Timing(NamedTuple):
    rows: float
    seconds: float


@dataclass
class Estimate:
    """How many jobs a spec will make, and about how long they will take."""

    fits: int
    feature_jobs: int = 0
    seconds: float | None = None
    """None for a dataset that has yet to be fetched. Downloads, and waiting for other work, are not counted."""
    untimed: list[str] = field(default_factory=list)
    """The methods and features whose pace is a guess."""

    @property
    def jobs(self) -> int:
        return self.fits + self.feature_jobs + OTHER_JOBS


def estimate(session: Session, spec: specs.Spec, offer: Offer, controls: list[catalog.Method]) -> Estimate:
    """Estimate a spec's jobs and time. `controls` are those that submission will add."""
    systems = [*spec.systems, *(method.options(name=method.name, method=method.name) for method in controls)]
    runs = len(spec.seeds) * len(spec.evaluation.test_folds)
    total = Estimate(fits=specs.job_count(spec) + runs * len(controls))
    if not offer.examples:
        return total
    sizes = {name: offer.splits.get(name, 0) for name in spec.evaluation.named_splits or offer.splits}
    clock = _Clock(_timings(session), workers.has_gpu(session))
    rows = _training_rows(spec.evaluation, sum(sizes.values()))
    inner_folds = stacking.folded_members(spec.systems)
    for system in systems:
        work, queue = _work_of(system), catalog.method(system.method).queue_for(system)
        clock.add("fit", work, queue, rows * _effort(system), times=runs)
        for folds in (folds for name, folds in inner_folds if name == system.name):
            clock.add("fit", work, queue, rows * _effort(system) * (1 - 1 / folds), times=runs * folds)
    for settings, system in {system.masked_settings: system for system in spec.systems}.items():
        if settings:  # a named dataset is taken to be of the size of the training rows
            clock.add("fit", _work_of(system), "gpu", rows * settings.epochs)
    for use in _to_compute(session, spec, offer.name, list(sizes)):
        feature = catalog.siblings(use.name)[0]
        total.feature_jobs += sum(math.ceil(size / SHARD_ROWS) for size in sizes.values())
        clock.add("feature", Work(feature.name, _model(use.options)), feature.queue, sum(sizes.values()))
    processes: Counter[str] = Counter()
    for worker in workers.live(session):
        processes[worker.queue] += worker.processes
    total.seconds = sum(seconds / max(processes[queue], 1) for queue, seconds in clock.by_queue.items())
    total.untimed = [name for name in dict.fromkeys(clock.untimed) if name not in [method.name for method in controls]]
    return total


class _Clock:
    """Adds up the seconds that work is expected to take on each queue."""

    def __init__(self, timings: Mapping[Work, list[Timing]], has_gpu: bool) -> None:
        self.timings, self.has_gpu = timings, has_gpu
        self.by_queue: dict[str, float] = defaultdict(float)
        self.untimed: list[str] = []

    def add(self, kind: str, work: Work, queue: str, rows: float, times: int = 1) -> None:
        """Add work on so many rows, at the pace of the timing nearest in size, since a small job is mostly overhead."""
        if known := self.timings.get(work):
            nearest = min(known, key=lambda timing: abs(math.log(timing.rows / max(rows, 1))))
            pace = nearest.seconds / nearest.rows
        else:
            pace = GUESSED_SECONDS_PER_ROW[kind, queue] / (GUESSED_GPU_GAIN if self.has_gpu and queue == "gpu" else 1)
            self.untimed.append(work.name)
        self.by_queue[queue] += times * max(pace * rows, LEAST_SECONDS)


def _model(options: Mapping[str, JsonValue]) -> str:
    return full_name(str(options.get("model") or ""))


def _work_of(system: System) -> Work:
    return Work(system.method, _model(dict(system)))


def _effort(system: System) -> float:
    """Return a fit's work, in passes over all the training rows."""
    return system.passes * (system.train_fraction or 1) * searching.size(system)


def _training_rows(evaluation: specs.Evaluation, examples: int) -> float:
    """Approximate number of training rows in one fit.

    What a fixed test set holds out is not subtracted. That cancels, since timings and estimates count alike.
    """
    return examples * (1 - 1 / evaluation.folds) if evaluation.folds else examples


def _timings(session: Session) -> dict[Work, list[Timing]]:
    """Load the rows and seconds of this lab's recent fits and feature jobs, newest first."""
    timings = defaultdict(list)
    fits = db.sql(
        session,
        "select e.plan -> 'evaluation' as evaluation, s -> 'entry' as entry, t.seconds,"
        " (select sum(examples) from splits where id = any(e.split_ids)) as examples"
        " from (select * from experiments where not provenance ? 'imported' order by id desc limit :limit) e,"
        " jsonb_array_elements(e.plan -> 'systems') s, lateral ("
        "  select percentile_cont(0.5) within group (order by extract(epoch from finished_at - started_at)) as seconds"
        "  from jobs where experiment_id = e.id and kind = 'fit' and state = 'done'"
        "  and payload -> 'system' = s -> 'name') t where t.seconds is not null order by e.id desc",
        limit=TIMED_EXPERIMENTS,
    )
    for fit in fits:
        try:
            system = specs.parse_system(fit.entry, "")
        except SpecError:  # its plugin has gone, or has changed its options
            continue
        rows = _training_rows(specs.Evaluation.model_validate(fit.evaluation), fit.examples)
        timings[_work_of(system)].append(Timing(rows * _effort(system), fit.seconds))
    shards = db.sql(
        session,
        "select payload, (result -> 'computed')::int as computed, extract(epoch from finished_at - started_at)::float8"
        " from jobs where kind = 'features' and state = 'done' and (result -> 'computed')::int > 0"
        " order by id desc limit :limit",
        limit=TIMED_SHARDS,
    )
    for payload, computed, seconds in shards:
        for name in payload["variants"]:
            timings[Work(name, _model(payload["options"]))].append(Timing(computed, seconds))
    return timings


def _to_compute(session: Session, spec: specs.Spec, dataset: str, splits: list[str]) -> list[FeatureUse]:
    """Return one feature of each set that is computed together, unless their values seem to be stored."""
    used = [use for system in spec.systems for use in system.used_features]
    used += [specs.parse_feature(claim.feature_use) for claim in spec.claims if spec.needs_feature(claim)]
    known = catalog.features()
    uses = {(known[use.name].compute, str(use.options)): use for use in used if use.name in known}
    return [use for use in uses.values() if not _is_stored(session, use, dataset, splits)]


def _is_stored(session: Session, use: FeatureUse, dataset: str, splits: list[str]) -> bool:
    """Whether each split's first example has a value. Any revision counts, as the hub is not asked for today's."""
    options = use.options | ({"model": _model(use.options)} if "model" in use.options else {})
    stored = db.sql(
        session,
        "select count(distinct s.id) from datasets d join splits s on s.dataset_id = d.id, lateral ("
        " select * from examples where split_id = s.id order by row_number limit 1) e, variants"
        " join feature_values v on v.variant_id = variants.id where d.name = :dataset and s.name = any(:splits)"
        " and feature = :feature and options @> cast(:options as jsonb)"
        f" and v.text_key = {variants.key_column(variants.reads_span(use))}",
        dataset=dataset,
        splits=splits,
        feature=use.name,
        options=json.dumps(options),
    )
    return stored.scalar() == len(splits)
