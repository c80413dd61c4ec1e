"""The time to submit a spec of 10,000 jobs, against that of one of 100, and the time to refuse huge ones."""

from benchmarks.measuring import timed
from tests import samples
from tests.labs import Lab


def spec(systems, seeds, **options):
    entries = [samples.svm("extra.votes", name=f"svm {at}", **options) for at in range(systems)]
    return samples.spec("rows", *entries, seeds=range(seeds), folds=10, controls=False)


with Lab() as lab, lab.without_workers():
    (lab.home / "rows.csv").write_bytes(samples.as_csv(samples.rows(1000)))
    lab.humor("datasets", "import", lab.home / "rows.csv", "--name", "rows")
    lab.submit(spec(1, 1))  # loads the libraries
    small, large = (timed(lab.submit, spec(systems, seeds))[0] for systems, seeds in ((10, 1), (50, 20)))
    print(f"100 jobs: {small:.2f} s. 10,000 jobs: {large:.2f} s, which is {large / small:.0f} times as long")
    for name, raw in {
        "190,000 jobs": spec(190, 100),
        "100 sweeps of 200": spec(100, 1, sweep={"C": list(range(1, 201))}),
        "20,000 systems": spec(20_000, 1),
    }.items():
        seconds, response = timed(lab.request, "POST", "/api/v1/experiments", json=raw)
        print(f"{name}: status {response.status_code} in {seconds:.2f} s")
