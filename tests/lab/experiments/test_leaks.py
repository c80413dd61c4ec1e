import pytest

from tests import samples

MAJORITY = {"name": "majority", "method": "majority"}


def shouted(row):
    return row | {"text": row["text"].upper().replace(".", "!!"), "id": f"copy {row['id']}"}


def run(lab, dataset, *systems, **evaluation):
    return lab.run(samples.spec(dataset, *(systems or [MAJORITY]), controls=False, **evaluation))


def counts(test_rows, same_text, same_group=0):
    return {"test_rows": test_rows, "same_text": same_text, "same_group": same_group}


def exact(leaks):
    assert leaks["similar_text"] >= leaks["same_text"]
    return {name: count for name, count in leaks.items() if name != "similar_text"}


@pytest.fixture(scope="module")
def copied(lab):
    rows = samples.rows(30, seed=11)
    return lab.upload([row | {"split": "train"} for row in rows] + [shouted(row) | {"split": "test"} for row in rows])


def test_copies_in_other_case_and_punctuation_are_a_leak(lab, copied):
    result = run(lab, copied, **samples.SPLITS)
    assert exact(result["leaks"]) == counts(30, 30)
    assert result["notes"][0].startswith("Leak: of 30 test examples, 30 have their text in the training data")


def test_folds_keep_such_copies_together(lab, copied):
    result = run(lab, copied)
    assert exact(result["leaks"]) == counts(60, 0)
    assert result["notes"][0].startswith("None of the 60 test examples")
    assert run(lab, copied, grouped=False)["leaks"]["same_text"] > 20


def test_pairs_leak_into_the_texts_that_they_were_cut_from(lab, humor):
    rows = samples.rows(40, seed=12)
    # Of a non-joke's three sentences each pair has two, so no pair has its whole text.
    source = lab.upload([row | {"text": row["text"] + " So it goes." * (1 - row["label"])} for row in rows])
    humor("datasets", "pair", source, "--name", f"{source}-pairs", "--no-balance")
    result = run(lab, f"{source}-pairs", train="train", test_fraction=0.25, test_on=[source])
    trained_on = lab.sql(
        "select count(distinct group_id) as texts, count(*) filter (where label = 1) as jokes"
        " from lab.folds f join lab.examples using (example_id) where experiment = %s and f.split = 'train'",
        result["experiment"],
    )[0]
    assert exact(result["leaks_by_dataset"][source]) == counts(40, trained_on.jokes, trained_on.texts)
    assert trained_on.texts > trained_on.jokes > 0
    assert f"| {source} |" in humor("experiments", "show", result["experiment"], "--format", "markdown")


def test_development_rows_leak_only_into_a_system_that_is_fit_on_them(lab):
    rows = samples.rows(60, seed=13)
    held_out = [row | {"split": split, "id": split + row["id"]} for split in ("dev", "test") for row in rows[40:]]
    name = lab.upload([row | {"split": "train"} for row in rows[:40]] + held_out)
    stack = {"name": "stack", "method": "stack", "members": ["tfidf"], "fit_on": "dev"}
    assert run(lab, name, dev="dev", **samples.SPLITS)["leaks"]["same_text"] == 0
    assert run(lab, name, samples.TFIDF, stack, dev="dev", **samples.SPLITS)["leaks"]["same_text"] == 20


def test_a_member_from_an_earlier_experiment_brings_its_leaks(lab):
    rows = samples.rows(40, seed=14)
    splits = {"train": rows[:20], "test": rows[20:], "leaky": list(map(shouted, rows[20:]))}
    name = lab.upload([row | {"split": split} for split, rows in splits.items() for row in rows])
    earlier = run(lab, name, train="leaky", test="test")["experiment"]
    average = {"name": "average", "method": "average", "members": [{"system": "majority", "experiment": earlier}]}
    assert run(lab, name, average, **samples.SPLITS)["leaks"]["same_text"] == 20


def test_another_test_dataset_leaves_the_home_test_rows_alone(lab):
    rows = samples.rows(60, seed=15)
    other, home = lab.upload([rows[59], *rows[:9]]), lab.upload(rows[10:])
    tested = [
        lab.sql(
            "select example_id from lab.folds f join lab.examples using (example_id)"
            " where experiment = %s and f.split = 'test' and dataset = %s order by 1",
            run(lab, home, train="train", test_fraction=0.2, test_on=test_on)["experiment"],
            home,
        )
        for test_on in ([], [other])
    ]
    assert len(tested[0]) == 10
    assert tested[0] == tested[1]
