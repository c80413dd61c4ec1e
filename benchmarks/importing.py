"""`humor datasets import` against pandas' read_csv and to_sql, into the same table."""

import pandas
import sqlalchemy

from benchmarks.measuring import mixed_pairs, peak_memory, timed, write_examples
from tests.labs import Lab, until

DIGEST = "select count(*), sum(hashtext(concat(row_number, source_id, text, label, rating))) from examples"


def by_pandas(path, lab):
    frame = pandas.read_csv(path, dtype={"id": str}).rename(columns={"id": "source_id"})
    engine = sqlalchemy.create_engine(lab.server_url("postgres").replace("://", "+psycopg://"))
    frame.assign(split_id=0, row_number=frame.index + 1).to_sql(
        "examples", engine, schema="store", if_exists="append", index=False, chunksize=100_000
    )


def emptied(lab):
    """Empty the table of examples, and return a checksum of what it held."""
    digest = lab.private(DIGEST)
    lab.private("truncate examples")
    lab.private("checkpoint")
    return digest


with Lab() as lab:
    lab.up().upload([{"text": "Warming up."}])
    until(lambda: len(lab.private("select 1 from workers")) == 3)
    emptied(lab)
    for size in (200_000, 2_000_000):
        path = write_examples(lab.home / "rows.csv", mixed_pairs(size), whole=True)
        with peak_memory(lab.pool("cpu")) as peak:
            seconds, _ = timed(lab.humor, "datasets", "import", path, "--name", size)
        ours = emptied(lab)
        its_seconds, _ = timed(by_pandas, path, lab)
        assert emptied(lab) == ours
        print(
            f"{size:,} rows, {path.stat().st_size / 1e6:.0f} MB: {seconds:.1f} s and {peak[0]:,} MB of memory; "
            f"pandas {its_seconds:.1f} s; we are {its_seconds / seconds:.2f}×"
        )
