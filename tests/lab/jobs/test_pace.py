import pytest

from humor_core.lab.jobs.pace import Pace


def watch(pace, start, seconds, share, whole):
    """The estimate after that many seconds of a job that would take `whole`."""
    return [pace.seconds_for_all(start + at, share + at / whole) for at in range(seconds + 1)][-1]


def test_there_is_no_estimate_from_the_first_seconds_or_from_no_gain():
    assert watch(Pace(), 0, 5, 0, 100) is None
    assert watch(Pace(), 0, 60, 0.5, float("inf")) is None


def test_the_estimate_follows_a_change_of_pace():
    pace = Pace()
    assert watch(pace, 0, 2000, 0, 4000) == pytest.approx(4000)
    assert watch(pace, 2000, 400, 0.5, 20_000) == pytest.approx(20_000)


def test_steps_that_are_longer_than_the_window_still_give_a_pace():
    pace = Pace()
    assert [pace.seconds_for_all(1000 * step, step / 10) for step in range(4)][-1] == pytest.approx(10_000)


def test_a_download_does_not_count_towards_the_training_after_it():
    pace = Pace()
    watch(pace, 0, 20, 0, 20)
    assert watch(pace, 21, 30, 0, 5000) == pytest.approx(5000)
