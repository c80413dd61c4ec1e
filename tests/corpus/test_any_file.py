"""Whatever a file holds, the reader gives examples that can be stored, or one of the lab's errors."""

import json
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from humor_core.base.errors import HumorError
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.preview.previewing import Purpose, preview
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Source
from tests.corpus.test_reading import SAME
from tests.corpus.test_saved_forms import FORMS

SAMPLES = [(name, content, options) for name, (content, options) in FORMS.items()]
SAMPLES += [("rows.csv", content, {}) for content in SAME.values()]
PIECES = [
    b'"',
    b",",
    b"\n",
    b"\r",
    b"\0",
    b"\\",
    b"[",
    b"]",
    b"{",
    b"}",
    b"\xff",
    b"\\ud83d",
    b"1e999",
    b"\t",
    b"\\u0000",
]


def check(path, options):
    source, options = Source(path, path.name), ReadOptions(**options)
    for shown in (preview(source, options, Purpose(guess=True)), preview(source, options)):
        on_page = [shown.columns, shown.paths, shown.first_rows, shown.bad_rows, shown.label_values, shown.error]
        json.dumps(on_page, ensure_ascii=False).encode()
    reader = Reader([source], options)
    try:
        examples = list(reader)
    except HumorError:
        assert shown.is_refused
        return
    assert not shown.is_refused
    report = reader.reports[0]
    stored = [example.text for example in examples] + [*report.columns, *report.labels, *report.notes, *report.skipped]
    assert b"\0" not in "".join(stored).encode()


def damaged(content, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(content))
        content = (
            content[:at] + chance.choice([*PIECES, chance.randbytes(1)]) + content[at + chance.choice([0, 1, 1, 4]) :]
        )
    return content


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_file(write, seed):
    chance = random.Random(seed)
    for name, content, options in SAMPLES * 2:
        content = damaged(content.encode() if isinstance(content, str) else content, chance)
        check(write(content, name), options | {"skip_bad_rows": chance.random() < 0.5})


keys = st.sampled_from(["text", "label", "data", "columns", "0", "1", "id", "title", "body", "", "a.b", "\0"])
leaves = st.none() | st.sampled_from([0, 1, 2.5, 1e30, True, "", "A joke", "text", "\ud83d", "\0"])
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3))


@settings(derandomize=True, deadline=None, max_examples=150, database=None, suppress_health_check=list(HealthCheck))
@given(value=values, text=st.sampled_from([None, "data.text", "data.0", "1"]), skip=st.booleans())
def test_any_json(write, value, text, skip):
    check(write(json.dumps(value), "rows.json"), {"text": text, "skip_bad_rows": skip})


def test_what_longer_runs_have_found(write):
    check(write(b"text,a\0b\nca\0f\xe9,\nA joke,\n"), {"skip_bad_rows": True})
    check(write(SAME["zip"][:8] + SAME["zip"][11:]), {})
