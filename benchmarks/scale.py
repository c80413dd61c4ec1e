"""Feature jobs at ten times the data: their time, their workers' memory, and how the workers share the shards."""

from benchmarks.measuring import mixed_pairs, peak_memory, timed, write_examples
from tests.labs import Lab

SIZES = (4000, 40_000)

with Lab() as lab:
    pairs = iter(mixed_pairs(4000 + sum(SIZES)))
    lab.up()
    for at, size in enumerate((4000, *SIZES)):
        path = write_examples(lab.home / "rows.csv", [next(pairs) for _ in range(size)])
        lab.humor("datasets", "import", path, "--name", f"rows{at}")
        with peak_memory(lab.pool("cpu")) as peak:
            seconds, done = timed(lab.json, "features", "compute", f"rows{at}", "--only", "sim_wup,alliteration")
        assert done["computed"] == 2 * size
        (busy,) = lab.sql(
            "select extract(epoch from sum(finished_at - started_at))::float as seconds"
            " from (select * from lab.jobs order by job desc limit %s) latest",
            done["jobs"],
        )
        if at:  # the first round loads WordNet and CMUdict
            print(
                f"{size:,} pairs, {done['jobs']} jobs: {seconds:.1f} s, {peak[0]} MB in a process, "
                f"{busy.seconds / seconds:.1f} processes busy"
            )
