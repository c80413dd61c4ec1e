import csv
import json
import zlib

import numpy as np
import pytest

from humor_core.base.errors import HumorError
from humor_core.base.texts import Text
from humor_core.corpus.benchmarks import task_files
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.rows import Source
from humor_core.evaluation import shared_tasks
from humor_core.evaluation.stats.pair_ranking import pair_tally

GOLD = "id,text,is_humor,funniness_average\n01,a,1,2\n02,b,0,NULL\n03,c,1,4\n"


def test_semeval_scores_equal_the_official_ones(real_data):
    files = real_data / "semeval2021/gold-test-27446.csv", real_data / "submissions/semeval2021_submission.csv"
    scores = shared_tasks.evaluate("semeval2021", *files)
    official = [0.932134096484, 0.56526220444, 0.542222222222, 0.527775518407]
    assert [scores[name] for name in ("f1", "rmse", "f1_controversy", "rmse_offense")] == pytest.approx(
        official, abs=1e-9
    )


def test_a_zipped_submission_is_joined_on_id(write):
    submission = shared_tasks.submission("haha2019", ["03", "01", "02"], {"label": [0, 1, 0], "rating": [4, 2, 3]})
    scores = shared_tasks.evaluate("haha2019", write(GOLD), write(submission, "entry.zip"))
    assert (scores["f1"], scores["rmse"], scores["rmse_zero_filled"]) == pytest.approx((2 / 3, 0, 3**0.5))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("01,1\n02,0\n", "1 missing: '03'"),
        ("01,1\n02,0\n03,1\n4,1\n", "1 extra: '4'"),
        ("01,1\n02,0\n02,0\n03,1\n", "more than once: '02'"),
        ("01,0.7\n02,0\n03,1\n", "0 or 1 for the ids '01'"),
    ],
)
def test_faulty_ids_are_named(write, rows, message):
    with pytest.raises(HumorError, match=message):
        shared_tasks.evaluate("haha2019", write(GOLD), write("id,is_humor\n" + rows, "entry.csv"))


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_humicroedits_official_baselines(real_data, write):
    folder = real_data / "humicroedit"
    mean = np.mean([float(row["meanGrade"]) for row in rows_of(folder / "task-1/train.csv")])
    for subtask, answer, metric, official in ((1, mean, "rmse", 0.5747), (2, 1, "accuracy", 0.4905)):
        gold = folder / f"task-{subtask}/test_with_label.csv"
        entry = write([{"id": row["id"], "pred": answer} for row in rows_of(gold)])
        assert shared_tasks.evaluate(f"humicroedit-{subtask}", gold, entry)[metric] == pytest.approx(official, abs=5e-5)


def test_pair_accuracy_within_headlines_is_humicroedits_second_subtask(real_data, write):
    def rated(examples):
        return [zlib.crc32(" ".join(example.text.split()).encode()) for example in examples]

    first, second = (real_data / f"humicroedit/task-{subtask}/test_with_label.csv" for subtask in (1, 2))
    headlines = list(task_files.Humicroedit(Source(first, first.name), "test"))
    groups = np.unique([headline.group_id for headline in headlines], return_inverse=True)[1]
    right, pairs = pair_tally(
        np.array([headline.rating for headline in headlines]), np.array(rated(headlines)), groups
    ).sum(axis=0)
    questions = shared_tasks.read_questions("humicroedit-2", Source(second, second.name), ReadOptions())
    entry = write(
        shared_tasks.submission("humicroedit-2", questions.ids, {"rating": rated(questions.examples)}), "entry.zip"
    )
    assert pairs == 2628
    assert shared_tasks.evaluate("humicroedit-2", second, entry)["accuracy"] == pytest.approx(right / pairs, abs=1e-3)


def test_a_headline_is_read_with_its_edit_marked(write):
    path = write(
        "id,original,edit,grades,meanGrade\n7,Council cuts <budget/> again,hedge,01113,1.2\n"
        "8,Council <cuts/>  budget again,eats,0,0\n"
    )
    first, second = task_files.Humicroedit(Source(path, path.name), "train")
    assert Text.of_example(first).around_span == ("Council cuts ", "hedge", " again")
    assert (first.alternative, first.rating, first.extra) == ("budget", 1.2, '{"grades": "01113"}')
    assert first.group_id == second.group_id


HAHA_2021 = (
    "id,text,is_humor,humor_rating,humor_mechanism,humor_target\n1,a,1,2,irony,men;age\n2,b,1,3,absurd,\n3,c,1,2,,\n"
)


def test_haha_2021_tells_no_target_from_no_annotation(write):
    examples = task_files.Haha2021(Source(write(HAHA_2021), "rows.csv"), "train")
    assert [json.loads(example.extra).get("humor_target") for example in examples] == [["men", "age"], [], None]


def test_haha_2021_scores_classes_on_the_annotated_rows_alone(write):
    said = {
        shared_tasks.MECHANISM: ["irony", "irony", "parody"],
        shared_tasks.TARGETS: [["age", "men"], ["men"], ["health"]],
    }
    scores = shared_tasks.evaluate(
        "haha2021", write(HAHA_2021), write(shared_tasks.submission("haha2021", "123", said), "entry.zip")
    )
    assert (scores["f1_macro_mechanism"], scores["f1_macro_target"]) == pytest.approx((1 / 3, 5 / 6))
    with pytest.raises(HumorError, match="one class for the ids '2'"):
        shared_tasks.evaluate("haha2021", write(HAHA_2021), write("id,humor_mechanism\n1,irony\n2,\n3,\n", "entry.csv"))
