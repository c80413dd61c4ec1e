"""Loading 100,000 stored vectors for a fold, against psycopg's own decoding of the same rows."""

import os

import numpy as np

from benchmarks.measuring import mixed_pairs, timed, write_examples
from humor_core.lab.features import variants
from humor_core.lab.store import db
from humor_core.lab.store.tables import Variant
from tests.labs import Lab

ROWS, WIDTH = 100_000, 384
VARIANT = """insert into variants (key, feature, version, options, is_default)
    values ('random', 'embedding', 1, '{}', false) returning id"""
VALUES = f"""insert into feature_values (variant_id, text_key, vector)
    select %s, text_key, array(select random()::real from generate_series(1, {WIDTH}) where id is not null)
    from examples on conflict do nothing"""
PLAIN = "select vector from examples e join feature_values using (text_key) order by e.id"


def by_psycopg(session):
    rows = db.raw(session).execute(PLAIN, binary=True).fetchall()
    return np.array([vector for (vector,) in rows])


with Lab() as lab:
    lab.up().humor("datasets", "import", write_examples(lab.home / "rows.csv", mixed_pairs(ROWS)), "--name", "large")
    ((variant,),) = lab.private(VARIANT)
    lab.private(VALUES, variant)
    lab.private("analyze feature_values")
    ids = np.ravel(lab.private("select id from examples order by 1"))
    os.environ.update(lab.environment)
    with db.transaction() as session:
        db.allow_slow_work(session)
        ours, loaded = timed(variants.load, session, session.get_one(Variant, variant), ids)
        theirs, expected = timed(by_psycopg, session)
    np.testing.assert_array_equal(loaded, expected)
    print(f"{ROWS:,} vectors of {WIDTH}: {ours:.1f} s, equal; psycopg {theirs:.1f} s; {theirs / ours:.1f}× as fast")
