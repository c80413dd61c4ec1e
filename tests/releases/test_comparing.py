import pytest

from tests.releases.comparing import differences

OLD = {"systems": [{"name": "svm", "accuracy": 1}], "notes": ["A note."]}


def changes(**new):
    return list(differences(OLD, OLD | new, tolerance=1e-9, shape_only={"notes"}))


def test_an_answer_may_gain_keys_and_reword_what_is_compared_by_shape():
    assert changes(systems=[{"name": "svm", "accuracy": 1.0, "auc": 1}], notes=["Another.", "And more."]) == []


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"systems": [{"name": "svm"}]}, ".systems[0].accuracy is gone"),
        ({"systems": [{"name": "svm", "accuracy": 0.9}]}, ".systems[0].accuracy was 1, and is 0.9"),
        ({"systems": [{"name": "svm", "accuracy": True}]}, ".systems[0].accuracy was 1, and is True"),
        ({"systems": []}, ".systems had 1 items, and has 0"),
        ({"notes": [{}]}, ".notes had the shape of ['A note.'], and is [{}]"),
    ],
)
def test_a_loss_is_named(new, message):
    assert changes(**new) == [message]
