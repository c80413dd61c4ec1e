import pytest

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.specs import parsing
from tests.samples import spec, svm


def systems(count, **options):
    return [svm("surprisal", name=f"svm {at}", **options) for at in range(count)]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        (systems(100, sweep={"C": list(range(1, 201))}), "there are 20,000, and the limit is 200"),
        (systems(40_000), "there are 40,000, and the limit is 200"),
        (systems(1, sweep={f"key {at}": [1, 2] for at in range(10_000)}), "expands to more than 200"),
        ([svm(*["surprisal"] * 500, sweep={"C": list(range(1, 201))})], "features and other items, and the limit"),
    ],
    ids=["sweeps", "systems", "keys", "features"],
)
def test_a_huge_spec_is_refused_before_any_system_is_parsed(entries, message, monkeypatch):
    monkeypatch.setattr(parsing, "parse_system", pytest.fail)
    with pytest.raises(SpecError, match=message):
        specs.parse(spec("texts", *entries))


def test_the_jobs_are_counted_before_any_is_made():
    swept = svm("surprisal", sweep={"C": list(range(1, 191))})
    assert specs.job_count(specs.parse(spec("texts", swept, seeds=range(2), folds=50))) == 19_000
    with pytest.raises(SpecError, match="is 950,000, and the limit is 20,000"):
        specs.parse(spec("texts", swept, seeds=range(100), folds=50))
