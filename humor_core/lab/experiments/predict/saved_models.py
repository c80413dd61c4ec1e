"""A finished system's saved model, and what it says about new texts."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from humor_core.base.errors import HumorError
from humor_core.base.loaded import RecentModel, load_within_budget
from humor_core.base.records import digest
from humor_core.base.texts import Text
from humor_core.corpus import pairing
from humor_core.corpus.rows import Example
from humor_core.evaluation.plan import ALL_DATA, FitKey, Plan, PlannedSystem
from humor_core.evaluation.predictions import Predictions
from humor_core.lab import experiments
from humor_core.lab.experiments import given_predictions
from humor_core.lab.experiments.run import fitting, inner_fitting, prompt_answers
from humor_core.lab.features import computing, imported, word_values
from humor_core.lab.jobs import queue
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import storage
from humor_core.lab.store.tables import Experiment, Fit
from humor_core.methods.base import Model, Rows, Run
from humor_core.methods.searching import build
from humor_core.methods.stacking import mean_of_models
from humor_core.specs import catalog

_models: RecentModel[dict[str, Model[Any]]] = RecentModel()
"""One experiment's models stay loaded, so that the playground answers at once."""


@dataclass
class Trained:
    """A finished system under one seed. `members` are the systems that it combines, if it is an ensemble."""

    experiment: Experiment
    plan: Plan
    system: PlannedSystem
    seed: int
    members: list["Trained"]
    model_path: str | None
    """Where the storage has its model. None while a cross-validated system has had no refit."""
    fold_model_paths: Sequence[str] = ()
    """As a stack's member, its models of the inner folds, which are averaged with that one."""

    @property
    def all(self) -> list["Trained"]:
        """This system, its members, and theirs in turn."""
        return [self, *(trained for member in self.members for trained in member.all)]

    @property
    def queue(self) -> str:
        """The queue on which all its models and features can run."""
        systems = [part.system for part in self.all]
        features = [catalog.features().get(feature.use.name) for part in self.all for feature in part.system.features]
        return "gpu" if any(entry and entry.queue == "gpu" for entry in (*systems, *features)) else "cpu"

    @property
    def columns_needed(self) -> list[str]:
        """The columns that a file to predict must have beside its texts."""
        used = (feature for trained in self.all for feature in (*trained.system.features, *trained.system.outside))
        features = (feature for feature in used if feature.version is None)
        names = [
            *(feature.use.name for feature in features),
            *(name for part in self.all for name in part.system.columns),
        ]
        return list(dict.fromkeys(name.removeprefix("extra.") for name in names))

    def predict(self, texts: Sequence[Text], attempt: Attempt, examples: Sequence[Example] = ()) -> Predictions:
        """Predict each target for new texts, with NaN for a text that lacks a feature.

        Imported and `extra` features come from the columns of `examples`.
        """
        if self.system.options().reads_span and not any(text.span for text in texts):
            raise HumorError(f"{self.system.name!r} needs marked words, and no text has any. Give them with ‹span›.")
        outputs = [member.predict(texts, attempt, examples) for member in self.members]
        texts = pairing.as_read_by(self.plan.pairing_rule, texts)
        inputs = self._inputs(texts, attempt, examples)
        of_members = [prediction.predicted for member in outputs for prediction in member.values()]
        columns = {name: self._cells(name.removeprefix("extra."), examples) for name in self.system.columns}
        given, word_inputs = self._outside(examples, texts), self._word_inputs(texts, attempt)
        known = np.isfinite(np.column_stack([inputs, *of_members])).all(axis=1)
        known[[at for at, words in enumerate(word_inputs) if words is None]] = False
        if self.model_path is None or not known.any():
            raise HumorError(f"{self.system.name!r} cannot predict: every text lacks a feature that it needs.")
        rows = Rows(
            [text for text, kept in zip(texts, known, strict=True) if kept],
            inputs[known],
            members=[{target: prediction.take(known) for target, prediction in member.items()} for member in outputs],
            outside={target: values[known] for target, values in given.items()},
            word_features=[words for words in compress(word_inputs, known) if words is not None],
            columns={name: list(compress(cells, known)) for name, cells in columns.items()},
        )
        model = self._model(self.model_path, attempt)
        predictions = model.predict(rows)
        if not any(prediction.given.any() for prediction in predictions.values()):
            why = next(iter(model.unanswered_reasons().values()), "it has no prediction for any")
            raise HumorError(f"{self.system.name!r} cannot predict these texts: {why}.")
        if of_folds := [self._model(path, attempt).predict(rows) for path in self.fold_model_paths]:
            predictions = mean_of_models(self.plan.targets_of(self.system), [predictions, *of_folds])
        return {target: prediction.placed_at(known) for target, prediction in predictions.items()}

    def _inputs(self, texts: Sequence[Text], attempt: Attempt, examples: Sequence[Example]) -> np.ndarray:
        """The system's features side by side, computed afresh or read from columns: (texts, inputs)."""
        computed: dict[str, computing.Values] = {}
        columns = [np.empty((len(texts), 0))]
        for feature in (feature for feature in self.system.features if not feature.is_of_words):
            use = feature.use
            if feature.version is None:
                columns.append(self._column(use.name.removeprefix("extra."), examples))
                continue
            together = digest(catalog.feature(use.name, feature.version).compute, use.options)
            if together not in computed:
                computed[together] = computing.compute(use, texts, attempt)
            columns.append(computed[together].by_feature[use.name].reshape(len(texts), -1))
        return np.hstack(columns)

    def _word_inputs(self, texts: Sequence[Text], attempt: Attempt) -> word_values.Matrices:
        """The system's features of each word side by side, computed afresh."""
        computed, columns = dict[str, dict[str, word_values.Matrices]](), []
        for feature in (feature for feature in self.system.features if feature.is_of_words):
            together = digest(catalog.feature(feature.use.name, feature.version or 0).compute, feature.use.options)
            if together not in computed:
                computed[together] = computing.compute_for_words(feature.use, texts, attempt)
            columns.append(computed[together][feature.use.name])
        return word_values.side_by_side(columns)

    def _outside(self, examples: Sequence[Example], texts: Sequence[Text]) -> dict[str, np.ndarray]:
        """For a system of given predictions, each target's values from the examples' columns."""
        by_target = {}
        for target, source in zip(self.plan.targets_of(self.system), self.system.outside, strict=False):
            name = source.use.name.removeprefix("extra.")
            if source.use.is_column:
                by_target[target.name] = target.encode_given(
                    given_predictions.Column(name, self._cells(name, examples)), name, texts
                )
            else:
                by_target[target.name] = given_predictions.of_numbers(target, name, self._column(name, examples))
        return by_target

    def _cells(self, name: str, examples: Sequence[Example]) -> list[Any]:
        cells = [json.loads(example.extra).get(name) for example in examples]
        if all(cell is None for cell in cells):
            raise HumorError(f"{self.system.name!r} needs the column {name!r}, which these texts do not have.")
        return cells

    def _column(self, name: str, examples: Sequence[Example]) -> np.ndarray:
        """A column of the examples as numbers: (examples, numbers)."""
        return imported.numbers_of(name, self._cells(name, examples)).reshape(len(examples), -1)

    def _model(self, path: str, attempt: Attempt) -> Model[Any]:
        """Load the saved model, or reuse it, and attach it to this attempt's device and progress."""
        models = _models.get((self.experiment.id, self.experiment.created_at), dict)
        run = Run(
            self.plan.targets_of(self.system),
            self.seed,
            device=attempt.device,
            progress=attempt.progress,
            answers=prompt_answers.StoredAnswers(),
            server=prompt_answers.server(),
        )
        if path not in models:
            attempt.progress(None, f"loading {self.system.name}")
            model = build(self.system.options(), run)
            with storage.reading(path) as folder:
                load_within_budget(lambda: model.load(folder))
            models[path] = model
        models[path].run = run
        return models[path]


def find(session: Session, experiment_id: int, name: str | None, seed: int | None = None) -> Trained:
    """Look up a finished system. By default it is the last that is no control, under the first seed."""
    experiment = experiments.get(session, experiment_id)
    experiments.check_trained_here(experiment)
    plan = experiments.plan_of(experiment)
    system, seed = plan.system(name), plan.seed_for(seed)
    fits = {
        fold: session.get(Fit, (experiment_id, system.name, seed, fold))
        for fold in (*plan.evaluation.test_folds, ALL_DATA)
    }
    if not all(fits[fold] for fold in plan.evaluation.test_folds):
        raise HumorError(f"{system.name!r} of experiment {experiment_id} has not finished. Wait for it, or retry it.")
    members = [find(session, member.experiment or experiment_id, member.system, seed) for member in system.members]
    for member in members if system.member_folds and plan.fold_for_use != ALL_DATA else ():
        inner = inner_fitting.of_member(plan, FitKey(member.system.name, seed, plan.fold_for_use), system.member_folds)
        member.fold_model_paths = [outcome.folder for outcome in inner_fitting.outcomes(session, experiment_id, inner)]
    fit = fits[plan.fold_for_use]
    return Trained(experiment, plan, system, seed, members, fit.model_path if fit else None)


def ensure_models(session: Session, trained: Trained) -> set[int]:
    """Queue the refit, on all its data, of each cross-validated system that has had none. Returns those jobs."""
    queue.lock_graph(session)
    return {
        fitting.ensure_refit(session, part.experiment.id, part.plan, part.system.name, part.seed)
        for part in trained.all
        if part.model_path is None
    }


def export_model(trained: Trained, target: Path) -> None:
    """Copy a system's saved model, once `ensure_models` has made it."""
    with storage.reading(str(trained.model_path)) as folder:
        shutil.copytree(folder, target, dirs_exist_ok=True)
