"""Operations on a real lab, in any order, and what must hold after each. A new operation gets a rule here."""

import copy
import uuid
from collections import Counter, defaultdict
from dataclasses import replace

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from tests import samples
from tests.corpus.test_tool_exports import hub_parquet
from tests.stateful.model import Comparison, Dataset, Experiment, Model, Request, Study, ratings_of

NAMES = st.sampled_from(["a", "b", "c", "d", "it's", "web"])
"""So few that they are often taken, and pass from one dataset to another."""
SPLITS = st.sampled_from(["train", "test", "extra"])
NONE_OR_ALL = st.sampled_from([0, 100])
"""How many of the queued jobs run straight after an operation."""
FROM_ONE_DATASET = {
    "pair": ("pairs", {"rule": "last-sentence"}),
    "alter": ("alterations", {"rule": "plain"}),
    "write": ("writings", {"model": "any", "server": True, "template": "{text}", "label": 0, "keep_source": True}),
    "choose": ("selections", {"by": "words"}),
}
SYSTEM = samples.svm("letters")
STACK = {"name": "stack", "method": "stack", "members": ["svm"], "folds": 2}
CLAIM = {"text": "Jokes are longer", "feature": "letters", "options": {"tag": "of no system"}}
SCORES = """select experiment, split_part(test_dataset, ':', 1), split_part(test_dataset, ':', 2) as test_split, system,
        seed, fold, split, target, metric, value
    from lab.scores where experiment = any(%s)"""


def with_datasets(machine):
    return machine.model.datasets


def with_experiments(machine):
    return machine.model.experiments


def in_state(*states):
    return lambda machine: machine.experiments_in(*states)


class LabMachine(RuleBasedStateMachine):
    """`lab` is disturbed, and `reference` runs each spec on the same rows in peace. `tally` counts what happened."""

    def __init__(self, lab, reference, hub, tally: Counter):
        super().__init__()
        self.lab, self.reference, self.hub, self.tally = lab, reference, hub, tally
        self.model, self.studies, self.backups, self.files_made = Model(), [], [], 0
        self.results_read = set()
        lab.restore(lab.home / "empty.tar")

    # Datasets

    @initialize()
    def start_with_two_datasets_a_result_and_its_study(self):
        for name, split in (("a", "train"), ("b", "test"), ("a", "test")):
            self.queue_import(name, split, is_rated=name == "a")
            self.work(1)
        experiment = self.submit([self.model.id_of("a"), self.model.id_of("b")])
        self.work(100)
        self.keep_study(experiment)

    @rule(name=NAMES, split=SPLITS, is_rated=st.booleans())
    def import_rows(self, name, split, is_rated):
        self.queue_import(name, split, is_rated)

    @precondition(with_datasets)
    @rule(data=st.data(), split=SPLITS, is_rated=st.booleans())
    def add_split(self, data, split, is_rated):
        self.queue_import(self.name_of(self.draw_dataset(data)), split, is_rated)

    def queue_import(self, name, split, is_rated):
        """Twelve examples, in a file that has a row for each of them or for each of their ratings."""
        self.files_made += 1
        rows = [row | {"split": split} for row in samples.rows(12, seed=self.files_made)]
        expected = [(split, row["text"], row["label"], is_rated) for row in rows]
        if is_rated:
            rows = [row | {"by": by, "rating": value} for row in rows for by, value in ratings_of(row["text"]).items()]
        self.queue_file(name, samples.as_csv(rows), expected, **({"rater": "by"} if is_rated else {}))

    @rule(name=NAMES, split=SPLITS, jobs=NONE_OR_ALL)
    def import_from_hub(self, name, split, jobs):
        self.files_made += 1
        rows = samples.rows(12, seed=self.files_made)
        content = hub_parquet({column: [row[column] for row in rows] for column in ("text", "label")})
        address = self.hub.add({f"{split}-00000-of-00001.parquet": content})
        job, holder = (
            self.lab.api("POST", "/hub-imports", json={"name": name, "address": address}),
            self.model.id_of(name),
        )
        expected = [(split, row["text"], row["label"], False) for row in rows]
        self.model.requests[job["job"]] = Request(
            "import", name, [holder] if holder else [], expected, is_from_hub=True
        )
        self.work(jobs)

    @precondition(with_datasets)
    @rule(data=st.data(), name=NAMES, file_format=st.sampled_from(["csv", "jsonl", "parquet", "xlsx"]))
    def import_an_export(self, data, name, file_format):
        dataset = self.model.datasets[self.draw_dataset(data)]
        export = self.lab.request("GET", f"/api/v1/datasets/{dataset.name}/export", params={"format": file_format})
        self.queue_file(name, export.content, [row[:4] for row in dataset.rows])

    def queue_file(self, name, content, rows, **options):
        job = self.lab.api("POST", "/datasets", data={"name": name, **options}, files={"file": ("rows", content)})
        holder = self.model.id_of(name)
        self.model.requests[job["job"]] = Request("import", name, [holder] if holder else [], rows)

    @precondition(with_datasets)
    @rule(data=st.data(), name=NAMES, with_ids=st.booleans(), jobs=NONE_OR_ALL)
    def derive(self, data, name, with_ids, jobs):
        sources = sorted({self.draw_dataset(data), self.draw_dataset(data)})
        quoted = ", ".join("'{}'".format(self.name_of(source).replace("'", "''")) for source in sources)
        query = f"""select split, text, label{", example_id" if with_ids else ""} from lab.examples
            where dataset in ({quoted}) and text <> 'web' order by example_id"""
        known = {(source, split) for source in sources for split in self.model.datasets[source].splits}
        request = Request("derive", name, sources, keeps_ratings=with_ids, known_splits=known)
        self.queue("/derivations", {"name": name, "sql": query}, request)
        self.work(jobs)

    @precondition(with_datasets)
    @rule(data=st.data(), name=NAMES, jobs=NONE_OR_ALL, kind=st.sampled_from(["pair", "alter", "write"]))
    def make_from_one_dataset(self, data, name, jobs, kind):
        """Pair, alter or write for a dataset. What was written is chosen from, in place of being written for again."""
        dataset = self.model.datasets[source := self.draw_dataset(data)]
        if kind == dataset.made_by == "write" and not dataset.added_splits:
            kind = "choose"
        elif kind == dataset.made_by == "alter":
            kind = "pair"
        route, options = FROM_ONE_DATASET[kind]
        request = Request(kind, name, [source], known_splits={(source, split) for split in dataset.splits})
        self.queue(f"/datasets/{dataset.name}/{route}", {"name": name, **options}, request)
        self.work(jobs)

    def queue(self, path, body, request):
        answer = self.lab.request("POST", f"/api/v1{path}", json=body)
        assert answer.ok == (self.model.id_of(request.name) is None), answer.text
        if answer.ok:
            self.model.requests[answer.json()["job"]] = request

    @precondition(with_datasets)
    @rule(data=st.data(), name=NAMES)
    def rename_dataset(self, data, name):
        dataset_id = self.draw_dataset(data)
        answer = self.lab.request("PATCH", f"/api/v1/datasets/{self.name_of(dataset_id)}", json={"name": name})
        assert answer.ok == (self.model.id_of(name) in (None, dataset_id)), answer.text
        if answer.ok:
            self.model.datasets[dataset_id].name = name
            self.tally["renames with work queued"] += bool(self.model.requests or self.experiments_in("running"))

    @precondition(lambda machine: len(machine.model.datasets) > 1)
    @rule(data=st.data(), whole=st.booleans())
    def delete_dataset_or_split(self, data, whole):
        dataset_id = self.draw_dataset(data)
        splits, options = self.model.datasets[dataset_id].splits, {"cascade": True}
        if not whole and len(splits) > 1:
            splits = [options.setdefault("split", data.draw(st.sampled_from(splits)))]
        self.lab.api("DELETE", f"/datasets/{self.name_of(dataset_id)}", params=options)
        self.model.delete_splits(dataset_id, splits)
        self.tally["deletions"] += 1

    @precondition(with_datasets)
    @rule(data=st.data(), jobs=st.sampled_from([0, 1, 100]))
    def compare_groups(self, data, jobs):
        dataset = self.model.datasets[key := self.draw_dataset(data)]
        question = {"by": "label", "features": ["letters"]}
        job = self.lab.api("POST", f"/datasets/{dataset.name}/group-comparisons", json=question)["job"]
        self.model.comparisons[job] = Comparison(key, {(key, split) for split in dataset.splits}, len(dataset.rows))
        self.work(jobs)

    # Jobs

    @rule(jobs=st.sampled_from([1, 2, 4, 100]))
    def work(self, jobs):
        while jobs and (job := self.lab.start_job().result()):
            jobs -= 1
            if request := self.model.requests.pop(job, None):
                self.follow(request, self.lab.api("GET", f"/jobs/{job}"))

    def follow(self, request, job):
        self.tally[f"{'hub import' if request.is_from_hub else request.kind} {job['state']}"] += 1
        if request.study:
            self.follow_study(request.study, job)
            return
        assert job["state"] == ("failed" if self.model.refuses(request) else "done"), job["error"]
        assert "traceback" not in (job["error"] or "")
        if job["state"] == "done":
            self.model.carry_out(request, job["result"]["dataset_id"])

    @precondition(lambda machine: machine.model.requests)
    @rule(data=st.data(), retry=st.booleans())
    def cancel_job(self, data, retry):
        job = data.draw(st.sampled_from(sorted(self.model.requests)))
        assert self.lab.api("POST", f"/jobs/{job}/cancel")["state"] == "cancelled"
        if retry and self.model.requests[job].kind in ("alter", "write", "choose"):
            assert self.lab.api("POST", f"/jobs/{job}/retry")["state"] == "queued"
        else:
            del self.model.requests[job]

    # Experiments

    @precondition(with_datasets)
    @rule(data=st.data(), jobs=st.sampled_from([4, 0, 5, 100]), cancel=st.booleans())
    def run(self, data, jobs, cancel):
        home, other = self.draw_dataset(data), self.draw_dataset(data)
        # An altered dataset is tested beside its originals alone, and the reference's copy of it would be no such one.
        experiment = self.submit(
            [home] if other == home or self.model.datasets[other].made_by == "alter" else [home, other]
        )
        self.work(jobs)
        if cancel and experiment in self.experiments_in("queued", "running"):
            self.lab.api("POST", f"/experiments/{experiment}/cancel")

    def submit(self, ids):
        """Under folds on one dataset. Else with a stack, the second's splits as `test_on`, and a claim on its last."""
        used = [self.model.datasets[key].splits for key in ids]
        used = used if len(ids) == 1 else [used[0][:1], used[1]]

        def spec(names):
            evaluation, claim, systems = {"folds": 2}, CLAIM, [SYSTEM]
            if len(ids) == 2:
                test_on = [f"{names[1]}:{split}" for split in used[1]]
                evaluation = {"train": used[0][0], "test_fraction": 0.4, "test_on": test_on}
                claim, systems = CLAIM | {"on": test_on[-1]}, [SYSTEM, STACK]
            return samples.spec(names[0], *systems, seeds=(0, 1), controls=False, **evaluation) | {"claims": [claim]}

        names = list(map(self.name_of, ids))
        splits = {(key, split) for key, its_splits in zip(ids, used, strict=True) for split in its_splits}
        experiment = self.lab.submit(spec(names))
        self.model.experiments[experiment] = Experiment("test", ids, splits, self.undisturbed_scores(names, spec))
        return experiment

    def undisturbed_scores(self, names, spec):
        query = """select split, group_id, text, setup, punchline, label from lab.examples where dataset = %s
            order by example_id"""
        copies = [self.reference.upload([row._asdict() for row in self.lab.sql(query, name)]) for name in names]
        experiment = self.reference.run(spec(copies))["experiment"]
        return sorted((copies.index(row[1]), *row[2:]) for row in self.reference.sql(SCORES, [experiment]))

    @precondition(in_state("queued", "running"))
    @rule(data=st.data())
    def cancel(self, data):
        self.lab.api("POST", f"/experiments/{self.draw_experiment(data, 'queued', 'running')}/cancel")

    @precondition(in_state("cancelled"))
    @rule(data=st.data(), jobs=st.sampled_from([0, 1, 100]))
    def retry(self, data, jobs):
        self.lab.api("POST", f"/experiments/{self.draw_experiment(data, 'cancelled')}/retry")
        self.tally["retries"] += 1
        self.work(jobs)

    @precondition(in_state("done"))
    @rule(data=st.data())
    def rerun(self, data):
        experiment = self.draw_experiment(data, "done")
        again = self.lab.api("POST", f"/experiments/{experiment}/rerun")["experiment"]
        self.model.experiments[again] = replace(self.model.experiments[experiment])

    @precondition(with_experiments)
    @rule(data=st.data(), name=NAMES)
    def rename_experiment(self, data, name):
        experiment = data.draw(st.sampled_from(sorted(self.model.experiments)))
        self.lab.api("PATCH", f"/experiments/{experiment}", json={"name": name})
        self.model.experiments[experiment].name = name

    @precondition(lambda machine: len(machine.model.experiments) > 1)
    @rule(data=st.data())
    def delete_experiment(self, data):
        experiment = data.draw(st.sampled_from(sorted(self.model.experiments)))
        self.lab.api("DELETE", f"/experiments/{experiment}")
        del self.model.experiments[experiment]

    # Studies and backups

    @precondition(in_state("done"))
    @rule(data=st.data())
    def export_study(self, data):
        self.keep_study(self.draw_experiment(data, "done"))

    def keep_study(self, key):
        experiment, answer = self.model.experiments[key], self.lab.request("GET", f"/api/v1/experiments/{key}/study")
        assert answer.ok, answer.text
        datasets = {dataset_id: self.model.datasets[dataset_id] for dataset_id in sorted(experiment.dataset_ids)}
        self.studies.append(copy.deepcopy(Study(answer.content, experiment, datasets)))

    @rule(data=st.data(), name=st.none() | NAMES, jobs=NONE_OR_ALL)
    def import_study(self, data, name, jobs):
        study = self.studies[data.draw(st.sampled_from(range(len(self.studies))))]
        job = self.lab.api("POST", "/studies", data={"name": name}, files={"file": ("study.zip", study.content)})
        self.model.requests[job["job"]] = Request("study", name, study=study)
        self.work(jobs)

    def follow_study(self, study, job):
        if job["state"] == "failed":
            assert "already has a dataset" in job["error"]
            return
        opened, ids = job["result"], {}
        for key, name in zip(study.datasets, opened["datasets"], strict=True):
            ids[key] = self.lab.api("GET", f"/datasets/{name}")["dataset_id"]
            assert (ids[key] in self.model.datasets) == (name in opened["reused"])
        new = {key: dataset for key, dataset in study.datasets.items() if ids[key] not in self.model.datasets}
        for (key, dataset), name in zip(study.datasets.items(), opened["datasets"], strict=True):
            if key in new:
                added = [split for split in dataset.added_splits if (key, split) in study.experiment.splits]
                self.model.datasets[ids[key]] = Dataset(
                    name, [], [ids.get(source) for source in dataset.sources], added, made_by=dataset.made_by
                )
        travelled = [(row, key) for key in new for row in new[key].rows if (key, row.split) in study.experiment.splits]
        for row, key in sorted(travelled, key=lambda pair: pair[0].order):
            self.model.datasets[ids[key]].rows += self.model.numbered([row])
        assert opened["known"] == (opened["experiment"] in self.model.experiments)
        if not opened["known"]:
            self.model.experiments[opened["experiment"]] = replace(
                study.experiment,
                dataset_ids=[ids[key] for key in study.experiment.dataset_ids],
                splits={(ids[key], split) for key, split in study.experiment.splits},
            )

    @rule()
    def back_up(self):
        self.lab.command("db", "backup", path := self.lab.home / f"{uuid.uuid4().hex}.tar")
        self.backups.append((path, copy.deepcopy(self.model)))

    @precondition(lambda machine: machine.backups)
    @rule(data=st.data())
    def restore(self, data):
        path, model = self.backups[data.draw(st.sampled_from(range(len(self.backups))))]
        self.lab.restore(path)
        self.model, self.results_read = copy.deepcopy(model), set()
        self.tally["restores"] += 1

    def teardown(self):
        for path, _ in self.backups:
            path.unlink()

    # What must hold

    @invariant()
    def datasets_have_their_rows(self):
        self.tally["steps"] += 1
        stored = defaultdict(list)
        for name, *row in self.lab.sql("select dataset, split, text, label from lab.examples order by example_id"):
            stored[name].append(tuple(row))
        assert stored == {dataset.name: [row[:3] for row in dataset.rows] for dataset in self.model.datasets.values()}
        assert not self.lab.private("select from examples where split_id not in (select id from splits)")

    @invariant()
    def examples_have_their_ratings(self):
        query = "select r.dataset, text, rater, r.rating from lab.ratings r join lab.examples using (example_id)"
        expected = [
            (dataset.name, row.text, *rating)
            for dataset in self.model.datasets.values()
            for row in dataset.rows
            for rating in (ratings_of(row.text).items() if row.is_rated else ())
        ]
        assert sorted(map(tuple, self.lab.sql(query))) == sorted(expected)
        counted = self.lab.private("select name, (raters -> 'ratings')::int from datasets where raters is not null")
        assert dict(counted) == Counter(name for name, *_ in expected)

    @invariant()
    def finished_experiments_have_the_scores_of_an_undisturbed_run(self):
        listed = self.lab.sql("select experiment, name, dataset, state from lab.experiments")
        assert {row[:3] for row in listed} == {
            (key, experiment.name, self.name_of(experiment.dataset_ids[0]))
            for key, experiment in self.model.experiments.items()
        }
        assert [row for row in listed if row.state == "failed"] == []
        done = [row.experiment for row in listed if row.state == "done"]
        scores = self.lab.sql(SCORES, done)
        for key in done:
            names = list(map(self.name_of, self.model.experiments[key].dataset_ids))
            found = sorted((names.index(row[1]), *row[2:]) for row in scores if row.experiment == key)
            assert found == self.model.experiments[key].scores
            if (key, *names) in self.results_read:
                continue
            self.results_read.add((key, *names))
            result = self.lab.api("GET", f"/experiments/{key}")
            system = result["systems"][-1]
            figures = {result["dataset"]: system, **system["other_datasets"]}
            assert [name for name in figures if ":" not in name] == list(result["leaks_by_dataset"]) == names
            (claim,) = result["claims"]
            assert (claim["test_dataset"], claim["p"] is None) == (list(figures)[-1], False)
            assert result["provenance"]["spec"]["claims"][0].get("on", names[0]) == claim["test_dataset"]
            assert all(shown["metrics"] and shown["intervals"] for shown in figures.values())
            self.tally["finished experiments checked"] += 1

    @invariant()
    def comparisons_are_of_the_rows_that_were_asked_for(self):
        states = dict(self.lab.sql("select job, state from lab.jobs where kind = 'compare_groups'"))
        assert states.keys() == self.model.comparisons.keys()
        for job, asked in self.model.comparisons.items():
            if states[job] != "queued":
                result = self.lab.api("GET", f"/group-comparisons/{job}")
                assert result["dataset"] == self.name_of(asked.dataset_id)
                assert sum(group["examples"] for group in result["distributions"][0]["groups"]) == asked.examples
                self.tally["finished comparisons checked"] += 1

    @invariant()
    def lineage_is_true(self):
        for shown in self.lab.api("GET", "/datasets?limit=1000")["items"]:
            dataset, origin = self.model.datasets[shown["dataset_id"]], shown["origin"]
            sources = []
            if made := next(filter(None, map(origin.get, ("pairing", "alteration", "writing", "selection"))), None):
                sources = [(made.get("source_id"), made["source"])]
            elif derivation := origin.get("derivation"):
                sources = list(zip(derivation["source_ids"], derivation["sources"], strict=True))
            assert [key for key, _ in sources] == dataset.sources
            steps = {step.get("dataset_id"): step for step in origin.get("earlier", ())}
            for key, name in (source for source in sources if source[0]):
                assert steps[key]["dataset"] == name
            for key, step in steps.items():
                if key in self.model.datasets:
                    assert (step["dataset"], step.get("deleted")) == (self.name_of(key), None)
                elif key:
                    assert step["deleted"]
            assert [added["split"] for added in origin.get("added_splits", ())] == dataset.added_splits

    @invariant()
    def no_file_is_orphaned_or_missing(self):
        """The upload of a job that has failed or was cancelled is kept for a day, so that it can be put right."""
        uploads = """select state, jsonb_path_query(payload, 'strict $.**.stored', silent => true) #>> '{}'
            from jobs where state <> 'done' and kind in ('import', 'import_study')"""
        uploads = self.lab.private(uploads)
        models = {f"{path}/model.skops" for (path,) in self.lab.private("select model_path from fits") if path}
        inner = self.lab.private("select result ->> 'folder' from jobs where kind = 'inner_fit' and state = 'done'")
        models |= {f"{folder}/{file}" for (folder,) in inner for file in ("model.skops", "predictions.npz")}
        needed = models | {name for state, name in uploads if state == "queued"}
        assert len(needed - models) == sum(
            request.kind in ("import", "study") and not request.is_from_hub for request in self.model.requests.values()
        )
        assert needed <= self.lab.stored_files() <= needed | {name for _, name in uploads}
        assert list((self.lab.home / "scratch").iterdir()) == []

    def name_of(self, dataset_id):
        return self.model.datasets[dataset_id].name

    def draw_dataset(self, data):
        return data.draw(st.sampled_from(sorted(self.model.datasets)))

    def draw_experiment(self, data, *states):
        return data.draw(st.sampled_from(self.experiments_in(*states)))

    def experiments_in(self, *states):
        query = "select experiment from lab.experiments where state = any(%s) order by 1"
        return [row.experiment for row in self.lab.sql(query, list(states))]
