import json
import uuid
from functools import partial

import pandas
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from humor_core.base.progress import no_progress
from humor_core.base.texts import Text
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.lineage import Origin
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Example, Source
from humor_core.lab import datasets
from humor_core.lab.datasets import importing, storing
from humor_core.lab.features import exporting
from humor_core.lab.store import db
from tests import samples

COLUMNS = "split, row_number, source_id, group_id, text, setup, punchline, label, rating, extra"


def contents(lab, name):
    return lab.sql(f"select {COLUMNS} from lab.examples where dataset = %s order by example_id", name)


def test_an_import_reports_what_a_user_should_know(humor, write):
    humor("datasets", "import", write("text,label\na,1\nb,0\n"), "--name", "reported")
    second = write("text,label\na,1\nc,1\nc,0\n,1\n")
    report = humor("datasets", "import", second, "--name", "reported", "--split", "test", "--json")
    (file,), (split,) = report["files"], report["splits"]
    assert (file["read"], file["stored"], file["skipped"]["it has no text"]["lines"]) == (4, 3, [5])
    assert (split["humorous"], split["duplicates"], split["conflicting_labels"]) == (2, 1, 1)
    assert split["shared_with"] == {"train": 1}
    assert "splits never change" in humor("datasets", "import", second, "--name", "reported", status=1)


def test_a_failed_import_stores_nothing(lab, humor, write):
    good, bad = write(samples.rows(50), "good.csv"), write("text,label\na,1\nb,0\nc\n", "bad.csv")
    before = lab.private("select count(*) from examples")
    assert "line 4" in humor("datasets", "import", good, bad, "--name", "half", status=1)
    assert lab.private("select count(*) from examples") == before
    assert not lab.sql("select 1 from lab.datasets where dataset = 'half'")


def test_pairs_keep_their_source_as_group_and_count_what_was_dropped(lab, humor):
    rows = [("Who came? Nobody did.", 1), ("One line.", 1), ("It rained. We left. They stayed.", 0)]
    name = lab.upload([{"text": text, "label": label} for text, label in rows])
    (split,) = humor("datasets", "pair", name, "--name", "paired", "--no-balance", "--json")["splits"]
    assert split["pairing"]["dropped"] == [["jokes that are not two sentences", 1]]
    assert [(row.setup, row.group_id) for row in contents(lab, "paired")] == [
        ("Who came?", "train:1"),
        ("It rained.", "train:3"),
        ("We left.", "train:3"),
    ]


letters = st.characters(codec="utf-8", exclude_characters="\0\r")
pieces = st.sampled_from(["null", "NA", '"', ",", ";", "\t", "\n", " ", "=1", "0", "1", "\\N", "\ufeff", "text", "é"])
strings = st.lists(pieces | st.text(letters, max_size=5), max_size=5).map("".join)
words = strings.filter(str.strip)
names = st.none() | words.map(str.strip)
numbers = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(strings | numbers | st.booleans() | st.integers(), lambda inner: st.lists(inner, max_size=2))
rows = st.tuples(
    st.sampled_from(["train", "test", "über"]),
    names,
    names,
    words.map(Text) | st.builds(Text.of_pair, strings, words),
    st.sampled_from([0, 1, None]),
    st.none() | numbers,
    st.dictionaries(strings, values, max_size=2).map(json.dumps),
)


@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(rows=st.lists(rows, min_size=1, max_size=6))
@example(rows=[("train", None, None, Text("\x91"), None, None, "{}")])  # its UTF-8 is valid Windows-1252 too
def test_any_dataset_survives_export_and_import(lab, kind, rows):
    first, second, path = uuid.uuid4().hex, uuid.uuid4().hex, lab.home / f"export.{kind}"
    examples = [Example(row[0], 2 * at + 1, *row[1:3], *row[3][:3], *row[4:]) for at, row in enumerate(rows)]
    with db.transaction() as session:
        storing.add_splits(session, storing.create(session, first, Origin()), examples, no_progress)
    with db.transaction() as session:
        path.write_bytes(b"".join(exporting.export(session, datasets.get(session, first), kind)))
        reader = Reader([Source(path, path.name)], ReadOptions())
        importing.store_files(session, storing.create(session, second, Origin()), reader, no_progress)
    try:
        assert contents(lab, second) == contents(lab, first)
    finally:
        lab.private(
            "delete from examples where split_id in (select s.id from splits s join datasets d"
            " on d.id = s.dataset_id where d.name in (%s, %s))",
            first,
            second,
        )
        lab.private("delete from datasets where name in (%s, %s)", first, second)


REAL = {
    "semeval2021/train.csv": (8000, 4932),
    "semeval2021/dev.csv": (1000, 632),
    "semeval2021/gold-test-27446.csv": (1000, 615),
    "semeval2021/public_test.csv": (1000, 0),
    "haha2019/haha_2019_train.csv": (24_000, 9253),
    "haha2019/haha_2019_test_gold.csv": (6000, 2342),
    "haha2019/haha_2019_test.csv": (6000, 0),
    "pairs/pairs_3052.csv": (3052, 1526),
    "imports/colbert_dev.csv": (40_000, 20_082),
    "imports/puns_pos_neg_data.csv": (4826, 2423),
    "imports/reddit_full_test.tsv": (608, 304, "--no-header", "--text", "4", "--label", "2"),
    "imports/Jokes16000.txt": (16_000, 0),
    "imports/puntuguese_validation.jsonl": (570, 285),
    "imports/hahackathon_trial_data.xlsx": (60, 40, "--label", "is_humor_all"),
}


def texts_by_pandas(path):
    if path.suffix == ".txt":
        return path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    if path.suffix == ".tsv":
        return pandas.read_csv(path, header=None)[3].tolist()
    read = {".csv": pandas.read_csv, ".xlsx": partial(pandas.read_excel, engine="openpyxl")}.get(path.suffix)
    frame = read(path, keep_default_na=False) if read else pandas.read_json(path, lines=True)
    frame = frame.rename(columns=str.strip)
    found = frame["text"] if "text" in frame else frame["set-up"] + " " + frame["punchline"]
    return found.str.replace(r"\r\n?", "\n", regex=True).tolist()


@pytest.mark.parametrize("file", REAL)
def test_a_real_file_imports_whole(lab, humor, real_data, file):
    count, humorous, *options = REAL[file]
    (split,) = humor("datasets", "import", real_data / file, "--name", "real", *options, "--json")["splits"]
    found = [row.text for row in contents(lab, "real")]
    humor("datasets", "delete", "real")
    assert (split["examples"], split["humorous"]) == (count, humorous)
    assert found == texts_by_pandas(real_data / file)


SAVED = {
    **dict.fromkeys(["columns.json", "wrapped.json", "nan.json", "row-names.tsv", "cut-emoji.jsonl"], ("", 2, 1, 0)),
    **dict.fromkeys(["title-body.json", "question-answer.csv"], ("", 2, 0, 2)),
    "nested.json": ("--text data.text --label meta.label", 2, 1, 0),
    "one-label-lists.jsonl": ("--positive funny", 2, 1, 0),
    "two-cell-title.xlsx": ("--text Line --label Kind --positive pun", 2, 1, 0),
    "paragraphs.txt": ("--paragraphs", 3, 0, 0),
}


def test_the_saved_forms_import_or_are_refused_by_name(humor, real_data):
    command = ("datasets", "import", "--name", "saved")
    for file, (options, *counts) in SAVED.items():
        (split,) = humor(*command, real_data / "saved-forms" / file, *options.split(), "--json")["splits"]
        humor("datasets", "delete", "saved")
        assert [split["examples"], split["humorous"], split["with_setup"]] == counts, file
    for file, cause in {
        "error-cell.xlsx": "row 2: its text is the spreadsheet's error #NAME?",
        "rounded-ids.csv": "1.09284E+18",
    }.items():
        assert cause in humor(*command, real_data / "saved-forms" / file, status=1)
