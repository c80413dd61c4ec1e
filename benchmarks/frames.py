"""A frame of 200,000 rows through `humor_core.Lab`, against the command line's import and export of the same rows."""

import numpy as np
import pandas
from pandas.testing import assert_frame_equal

import humor_core
from benchmarks.measuring import mixed_pairs, timed
from tests.labs import Lab, until

ROWS = 200_000

numbers = np.arange(ROWS)
frame = pandas.DataFrame(
    {
        "id": numbers + 10**18,
        "text": [" ".join(pair) for pair in mixed_pairs(ROWS)],
        "label": numbers % 2 == 1,
        "rating": np.where(numbers % 2, numbers % 400 / 100, np.nan),
        "source": pandas.Categorical.from_codes(numbers % 3, ["web", "book", "stage"]),
        "code": [f"{number % 1000:03}" for number in range(ROWS)],
    }
)

with Lab() as lab:
    lab.up().upload([{"text": "Warming up."}])
    until(lambda: len(lab.private("select 1 from workers")) == 3)
    frame.to_csv(lab.home / "rows.csv", index=False)
    command_in, _ = timed(lab.humor, "datasets", "import", lab.home / "rows.csv", "--name", "file")
    command_out, _ = timed(lab.humor, "datasets", "export", "file", "-o", lab.home / "out.csv")
    lab.humor("datasets", "delete", "file")
    with humor_core.Lab(lab.url, lab.token) as client:
        client_in, _ = timed(client.import_dataset, frame, "frame")
        client_out, back = timed(client.dataset, "frame")
    assert_frame_equal(back, frame, check_exact=True)
    print(
        f"{ROWS:,} rows: in {client_in:.1f} s and out {client_out:.1f} s, equal; the command line {command_in:.1f} s "
        f"and {command_out:.1f} s; we take {(client_in + client_out) / (command_in + command_out):.2f}× as long"
    )
