"""Over random results, no two sentences, marks or verdicts disagree, in any output."""

import io
import re
from collections import defaultdict
from contextlib import redirect_stdout

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from humor_core import specs
from humor_core.base.progress import no_progress
from humor_core.base.rounding import fixed
from humor_core.cli import result_text
from humor_core.evaluation import plan as plans
from humor_core.evaluation.predictions import Prediction
from humor_core.evaluation.report import Report
from humor_core.evaluation.result import Figures, OtherTestSet, Provenance, Result, SystemRow
from humor_core.evaluation.stats import estimation
from humor_core.evaluation.stats.outputs import Outputs, ScoreKey, Scoring
from humor_core.evaluation.targets import Binary, Number
from humor_core.lab.experiments.submit import planning
from humor_core.render import conclusions, paper_table, phrases, tables

NAME = r"[SC]\d"
NAMES = rf"{NAME}(?:(?:, | and ){NAME})*"
VERBS = {"better than": "better", "worse than": "worse", "not differ clearly from": "no clear difference"}
VERB = rf"(?:is|are|does|do) ({'|'.join(VERBS)})"
OPPOSITE = {"better": "worse", "worse": "better", "no clear difference": "no clear difference"}
SUPPORT = {"worse": "contradicted", "no clear difference": "not supported", "better": "supported"}


class Study:
    """A random spec, with predictions of random quality. The systems are S0, S1 and so on, and the controls C0 on."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        is_rating, folds = random.random() < 0.25, int(random.choice([0, 0, 2, 5]))
        self.target = Number(name="rating") if is_rating else Binary(name="label")
        controls = ["mean", "length", "all_cues"] if is_rating else ["majority", "always", "best_cue", "all_cues"]
        entries = [
            {
                "name": f"S{at}",
                "method": "svm" if not is_rating else "ridge",
                "features": [f"extra.{n}" for n in range(at + 1)],
            }
            for at in range(random.integers(1, 5))
        ]
        entries += [{"name": f"C{at}", "method": method} for at, method in enumerate(controls) if random.random() < 0.8]
        self.systems = [entry["name"] for entry in entries]
        evaluation = {"folds": folds} if folds else {"train": "train", "test": "test"}
        evaluation["metric"] = "accuracy" if is_rating else str(random.choice(["accuracy", "f1", "mcc", "roc_auc"]))
        evaluation |= {"reference": str(random.choice(self.systems))} if random.random() < 0.2 else {}
        seeds = list(range(random.choice([1, 1, 3])))
        systems = [entry | {"targets": [self.target.name]} for entry in entries]
        raw = {"name": "study", "dataset": "home", "seeds": seeds, "evaluation": evaluation, "systems": systems}
        self.spec = specs.parse(raw)
        self.test_sets = ["home", "away", "far"][: 1 if folds else random.integers(1, 4)]
        self.plan = plans.Plan(
            dataset_id=0,
            other_test_sets=[plans.TestSet(at) for at in range(1, len(self.test_sets))],
            seeds=seeds,
            evaluation=self.spec.evaluation,
            claims=[self.claim() for _ in range(random.integers(5))] if len(self.systems) > 1 else [],
            targets=[self.target],
            systems=[planning.planned(system, self.spec.evaluation) for system in self.spec.systems],
            pairing_rule=None,
        )
        self.outputs = self.predict(int(random.choice([10, 40, 200])))
        estimates = {at: estimation.estimate(self.outputs, at, no_progress) for at in range(len(self.test_sets))}
        self.report = Report(test_sets=estimates)

    def claim(self):
        system, *others = self.random.permutation(self.systems).tolist()
        beats, test_set = others[: self.random.integers(1, 3)], self.random.integers(len(self.test_sets))
        return plans.PlannedClaim(text="A claim", system=system, beats=beats, test_set=test_set)

    def predict(self, size):
        random, plan, target = self.random, self.plan, self.target
        test_set_of = np.arange(len(self.test_sets)).repeat(size)
        gold = np.arange(len(test_set_of)) % 2.0 if target.classes else random.normal(size=len(test_set_of))
        parts = [random.permutation(len(gold)) % len(plan.evaluation.test_folds) for _ in plan.seeds]
        test_rows = [test_set_of == at for at in range(len(self.test_sets))]
        scorings = [Scoring(scorer, "", gold) for scorer in target.scorers]
        groups = np.arange(len(gold)) // random.integers(1, 3)
        outputs = Outputs(plan, test_rows, groups, np.zeros(len(gold), bool), parts, scorings, {})
        shared_noise = random.normal(size=len(gold))
        for system in plan.systems:
            skill = random.choice([0, 0.3, 0.6, 1, 3], size=len(self.test_sets))[test_set_of]
            scores = defaultdict(lambda: np.full((len(plan.seeds), len(plan.evaluation.test_folds)), np.nan))
            noise = random.choice([0, 1])  # without it, two systems can be the same
            for seed in plan.seeds:
                values = skill * (2 * gold - 1) + shared_noise + noise * random.normal(size=len(gold))
                values = np.ones(len(gold)) if system.ignores_texts else values
                prediction = Prediction.of_log_odds(values) if target.classes else Prediction(values / (1 + 2 * skill))
                outputs.add_prediction(system.name, seed, target, prediction)
                for at, tested in enumerate(test_rows):
                    for fold in plan.evaluation.test_folds:
                        rows = tested & (parts[seed] == fold)
                        for metric, value in target.score(gold[rows], prediction.take(rows)).items():
                            scores[ScoreKey(at, target.name, metric)][seed, fold] = value
            outputs.add_system(system.name, dict(scores))
        return outputs

    def result(self, reference):
        metric = self.plan.main_metric(self.target)

        def figures(system, at):
            estimates, runs = self.report.test_sets[at], self.outputs.scores(system, at, self.outputs.scorings[0])
            defined = runs[metric.name][np.isfinite(runs[metric.name])]
            return Figures(
                metrics={metric.name: defined.mean() if len(defined) else None},
                spread={metric.name: None},
                intervals=estimates.intervals.get(system, {}),
                runs=self.plan.runs,
            )

        rows = [
            SystemRow(
                **dict(figures(system.name, 0)),
                **system.model_dump(include={"name", "method", "control", "published"}),
                other_datasets={name: figures(system.name, at) for at, name in enumerate(self.test_sets) if at},
                published_by="paper",
                description=None,
                done=self.plan.runs,
                error=None,
                seconds=None,
            )
            for system in self.plan.systems
        ]
        sources = {"files": {}, "origin": {}, "libraries": {}, "revisions": {}, "devices": [], "seconds": None}
        result = Result(
            experiment=1,
            name="study",
            dataset="home",
            state="done",
            main_metrics=[metric.name],
            metrics_by_key={metric.name: metric},
            systems=rows,
            other_test_sets=[OtherTestSet(name=name, pooled_splits=[], only_split=None) for name in self.test_sets[1:]],
            notes=[],
            leaks=None,
            leaks_by_dataset={},
            provenance=Provenance(seeds=self.plan.seeds, spec=self.spec.as_raw(), **sources),
        )
        conclusions.add_to(result, self.plan, self.report, reference)
        return result


class Statements:
    """All that the outputs say of each two systems on each test set. A second statement must repeat the first."""

    def __init__(self):
        self.said = {}

    def add(self, test_set, system, other, aspect, value, mirrored=None):
        for pair, statement in (((system, other), value), ((other, system), value if mirrored is None else mirrored)):
            assert self.said.setdefault((test_set, *pair, aspect), statement) == statement, (test_set, pair, aspect)

    def verdict(self, test_set, system, other, verdict):
        self.add(test_set, system, other, "verdict", verdict, OPPOSITE[verdict])

    def comparison(self, test):
        place = test.test_dataset, test.system, test.reference
        self.verdict(*place, test.verdict)
        self.add(*place, "difference", test.difference, -test.difference)
        self.add(*place, "interval", (test.low, test.high), tuple(end and -end for end in (test.high, test.low)))
        self.add(*place, "p", (test.p, test.p_unadjusted))
        self.add(*place, "printed p", phrases.p_of(test.p, test.p_unadjusted))

    def printed_p(self, test_set, system, other, text):
        self.add(test_set, system, other, "printed p", re.search(r"(corrected )?p [=<] [\d.]*\d", text)[0])

    def sentence(self, test_set, text):
        """Reads one entry of a summary as a reviewer would."""
        best = re.search(NAME, text)[0] if re.search(NAME, text) else None
        if lead := re.search(rf"(a clear|its) lead of [\d.]+ over ({NAME})(.*)", text):
            self.verdict(test_set, best, lead[2], "better" if lead[1] == "a clear" else "no clear difference")
            self.printed_p(test_set, best, lead[2], lead[3])
        if control := re.search(rf"{VERB} the best control, ({NAME})(.*)", text):
            self.verdict(test_set, best, control[2], VERBS[control[1]])
            self.printed_p(test_set, best, control[2], control[3])
        if addition := re.match(rf"({NAME}) {VERB} ({NAME}) in (.*)", text):
            self.verdict(test_set, addition[1], addition[3], VERBS[addition[2]])
            self.printed_p(test_set, addition[1], addition[3], addition[4])
        if text.startswith("In "):
            clauses = re.findall(rf"({NAMES}) {VERB} ({NAME}|it)", text)
            for systems, verb, _ in clauses:
                for system in re.findall(NAME, systems):
                    self.verdict(test_set, system, clauses[0][2], VERBS[verb])

    def elsewhere(self, text, best_controls):
        for sentence in text.split(". "):
            for verb, places in re.findall(rf"{VERB} the best control on ((?:away|far| and )+)", sentence):
                for system in re.findall(NAME, sentence):
                    for place in re.findall("away|far", places):
                        self.verdict(place, system, best_controls[place], VERBS[verb])


def check_comparison(test, result):
    means = {system.name: figures.metrics[test.metric] for system, figures in result.figures_on(test.test_dataset)}
    lead = (means[test.system] - means[test.reference]) * (-1 if test.metric == "rmse" else 1)
    assert test.p_unadjusted <= test.p <= 1
    assert (test.verdict == "no clear difference") == (test.p >= 0.05)
    assert test.verdict in ("no clear difference", "better" if lead > 0 else "worse")
    if test.low is not None:
        assert test.low <= test.difference <= test.high
        assert (test.low <= 0 <= test.high) == (test.p_unadjusted >= 0.05)


def check_marks(result, statements):
    """The marks of the best, and of significance, in the table of cells and in the paper's."""
    (metric,), test_sets = result.main_metrics, [result.dataset, *(other.name for other in result.other_test_sets)]
    latex = paper_table.table([result], paper_table.Layout(spread="none"))
    cells = tables.as_cells(result)[1:]
    for column, test_set in enumerate(test_sets):
        means = {system.name: figures.metrics[metric] for system, figures in result.figures_on(test_set)}
        defined = [mean for mean in means.values() if mean is not None]
        top = (min if metric == "rmse" else max)(defined)
        for system, figures in result.figures_on(test_set):
            row, mean = " ".join(cells.pop(0)), means[system.name]
            in_paper = re.search(rf"^{system.name} & (.*) \\\\", latex, re.MULTILINE)[1].split(" & ")[column]
            is_best = len(defined) > 1 and mean is not None and abs(mean - top) < 1e-12
            assert ("(best)" in row) == (metric in figures.best_in) == is_best
            assert ("mathbf" in in_paper) == (len(defined) > 1 and mean is not None and fixed(mean) == fixed(top))
            mark = "worse" if "ddagger" in in_paper else "better" if "dagger" in in_paper else "no clear difference"
            if stated := re.search(rf"(better|worse|no clear difference) (?:than|from) ({NAME})(.*)", row):
                statements.verdict(test_set, system.name, stated[2], stated[1])
                statements.verdict(test_set, system.name, stated[2], mark)
                statements.printed_p(test_set, system.name, stated[2], stated[3])
                assert stated[2] in latex.partition("caption")[2]
            else:
                assert mark == "no clear difference"


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 10**6))
@example(0)
def test_no_two_outputs_disagree(seed):
    study, statements = Study(seed), Statements()
    for reference in (None, *study.systems):
        result = study.result(reference)
        summaries = {"home": [*result.summary, *result.observations]}
        summaries |= {other.name: other.summary for other in result.other_test_sets}
        best_controls = {
            name: found[1]
            for name, sentences in summaries.items()
            if sentences and (found := re.search(rf"the best control, ({NAME})", sentences[0]))
        }
        for test in (*result.comparisons, *(test for claim in result.claims for test in claim.comparisons)):
            check_comparison(test, result)
            statements.comparison(test)
        for claim in (claim for claim in result.claims if claim.verdict != "not tested"):
            weakest = min((test.verdict for test in claim.comparisons), key=list(SUPPORT).index)
            assert claim.verdict == SUPPORT[weakest]
            system, other = claim.comparisons[0].system, re.search(rf"Against ({NAME})", claim.reason)[1]
            statements.verdict(claim.test_dataset, system, other, weakest)
            statements.printed_p(claim.test_dataset, system, other, claim.reason)
        for name, sentences in summaries.items():
            for sentence in sentences:
                if sentence.startswith("Away"):
                    statements.elsewhere(sentence, best_controls)
                else:
                    statements.sentence(name, sentence)
            if sentences and (best := re.search(rf"({NAMES}) (?:has|share) the best", sentences[0])):
                marked = {system.name for system, figures in result.figures_on(name) if figures.best_in}
                assert (set(re.findall(NAME, best[1])) <= marked) == ("controls aside" not in sentences[0])
        check_marks(result, statements)
        with redirect_stdout(io.StringIO()) as printed:
            result_text.print_result(result)
        assert all(sentence in printed.getvalue() for sentences in summaries.values() for sentence in sentences)
    assert statements.said or len(study.systems) == 1
