import pytest

from humor_core.base.errors import HumorError
from humor_core.evaluation import tasks

GOLD = "id,text,is_humor,funniness_average\n01,a,1,2\n02,b,0,NULL\n03,c,1,4\n"


def test_semeval_scores_equal_the_official_ones(real_data):
    files = real_data / "semeval2021/gold-test-27446.csv", real_data / "submissions/semeval2021_submission.csv"
    scores = tasks.evaluate("semeval2021", *files)
    official = [0.932134096484, 0.56526220444, 0.542222222222, 0.527775518407]
    assert [scores[name] for name in ("f1", "rmse", "f1_controversy", "rmse_offense")] == pytest.approx(
        official, abs=1e-9
    )


def test_a_zipped_submission_is_joined_on_id(write):
    submission = tasks.submission("haha2019", ["03", "01", "02"], {"label": [0, 1, 0], "rating": [4, 2, 3]})
    scores = tasks.evaluate("haha2019", write(GOLD), write(submission, "entry.zip"))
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
        tasks.evaluate("haha2019", write(GOLD), write("id,is_humor\n" + rows, "entry.csv"))
