"""Files as people and their tools save them, read by the importer and by the upload's preview."""

import io
import json

import pandas
import pytest
import xlsxwriter

from humor_core.base.errors import HumorError
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.formats import json_files
from humor_core.corpus.preview.previewing import preview
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Source
from tests.corpus.test_reading import workbook

JOKE, PLAIN = 'The baker said "rise", and quit.', "The shop opens at ten."
TWO = [(JOKE, 1), (PLAIN, 0)]
RECORDS = [{"text": text, "label": label} for text, label in TWO]
FRAME = pandas.DataFrame(RECORDS)
NESTED = [{"data": {"text": text, "from": "web"}, "votes": [{"label": label}]} for text, label in TWO]
KINDS = [[JOKE, "pun"], [PLAIN, "plain"]]
NAMED = {"text": "Line", "label": "Kind", "positive": "pun"}


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def as_csv(rows):
    return pandas.DataFrame(rows).to_csv(index=False, header=False)


def r_table(separator):
    rows = [['"text"', '"label"'], *([f'"{at}"', json.dumps(text), str(y)] for at, (text, y) in enumerate(TWO, 1))]
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.fixture
def read(write):
    def read(content, name="rows.csv", **options):
        source, options = Source(write(content, name), name), ReadOptions(**options)
        reader, shown = Reader([source], options), preview(source, options)
        try:
            examples = list(reader)
        except HumorError:
            assert shown.is_refused
            raise
        assert (shown.examples, shown.is_refused) == (examples, False)
        return examples, reader.reports[0]

    return read


FORMS = {
    **{
        f"{orient}-{indent}.json": (FRAME.to_json(orient=orient, indent=indent), {})
        for orient in ("columns", "index", "split", "table", "records")
        for indent in (0, 2)
    },
    "values.json": (FRAME.to_json(orient="values"), {"text": "1", "label": "2"}),
    "header-and-values.json": (json.dumps([["text", "label"], *TWO]), {}),
    "lists.json": (json.dumps(FRAME.to_dict("list")), {}),
    "by-id.json": (json.dumps(dict(zip(["x7", "y9"], RECORDS, strict=True))), {}),
    "own-names.json": (pandas.DataFrame(KINDS, columns=["Line", "Kind"]).to_json(), NAMED),
    "wrapped.json": (json.dumps({"version": "1", "tags": ["a"], "data": RECORDS}), {}),
    "wrapped-alone.json": (json.dumps({"jokes": RECORDS}), {}),
    "wrapped-twice.json": (json.dumps({"text": "About", "result": {"count": 2, "items": RECORDS}}, indent=1), {}),
    "two-lists.json": (json.dumps({"train": RECORDS[:1], "test": RECORDS}), {"sheet": "test"}),
    "nan.json": (json.dumps([record | {"rating": float("nan")} for record in RECORDS]), {}),
    "nested.json": (json.dumps(NESTED), {"text": "data.text", "label": "votes.0.label"}),
    "nested.jsonl": (lines(NESTED), {"text": "data.text", "label": "votes.0.label"}),
    "nested.parquet": (pandas.DataFrame(NESTED).to_parquet(), {"text": "data.text", "label": "votes.0.label"}),
    "label-lists.jsonl": (lines({"text": text, "label": [kind]} for text, kind in KINDS), {"positive": "pun"}),
    "row-names.tsv": (r_table("\t"), {}),
    "row-names.txt": (r_table(" "), {}),
    "row-names-unquoted.tsv": (f"text\tlabel\n1\t{JOKE}\t1\n2\t{PLAIN}\t0\n", {}),
    "title.xlsx": (
        workbook(a=[["Puns", None, "May"], [], ["Line", "Kind", "Score"], *([*k, 1] for k in KINDS)]),
        NAMED,
    ),
    "title.csv": ("Puns, May 2026\n\n" + as_csv([["Line", "Kind"], *KINDS]), NAMED),
    "title-and-usual-name.csv": ("Puns,May\n\n" + as_csv([["joke", "y"], *TWO]), {"label": "2"}),
    "title-by-row.csv": (as_csv([["Puns", "May"], ["a", "b"], *TWO]), {"header_row": 2, "text": "1", "label": "2"}),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_two_examples(read, name):
    content, options = FORMS[name]
    examples, report = read(content, name, **options)
    assert [(example.text, example.label) for example in examples] == TWO
    assert report.skipped == {}


def test_a_single_record_is_not_taken_for_a_layout(read):
    record = {"text": JOKE, "label": 1, "raters": [{"name": "a"}, {"name": "b"}]}
    for name in ("one.json", "one.jsonl"):
        assert [example.text for example in read(json.dumps(record), name)[0]] == [JOKE]


def test_an_array_reads_the_same_wherever_its_pieces_end(read, monkeypatch):
    content = json.dumps([*RECORDS, {"text": "😀", "rating": 12345}, "Bare"], indent=1)
    whole = read(content, "rows.json")[0]
    for size in range(1, 40):
        monkeypatch.setattr(json_files, "CHUNK_CHARACTERS", size)
        assert read(content, "rows.json")[0] == whole


def test_paths_and_the_header_below_a_title_are_offered_before_they_are_named(write):
    def shown(name):
        return preview(Source(write(FORMS[name][0], name), name), ReadOptions())

    assert shown("nested.json").paths == ["data.text", "data.from", "votes.0.label"]
    assert "'data.text'" in shown("nested.json").error
    assert shown("title.xlsx").columns == ["Line", "Kind", "Score"]


def test_the_rest_of_a_nested_field_is_kept(read):
    (first, _), _ = read(lines(NESTED), "rows.jsonl", text="data.text")
    assert json.loads(first.extra) == {"data": {"from": "web"}, "votes": [{"label": 1}]}


@pytest.mark.parametrize("dump", [lines, json.dumps, lambda records: json.dumps({"data": records}, indent=1)])
def test_half_an_emoji_is_replaced_and_counted(read, dump):
    examples, report = read(dump([{"text": "😀 \\ud83d \ud83d"}, {"text": "b", "user": {"bio": "\ude00"}}]), "a.json")
    assert examples[0].text == "😀 \\ud83d \ufffd"
    assert json.loads(examples[1].extra) == {"user": {"bio": "\ufffd"}}
    assert report.notes[0].startswith("2 halves of emoji")


@pytest.mark.parametrize("header", ["title,body", "Title,selftext", "Question,Answer"])
def test_two_parts_under_usual_names_are_a_pair(read, header):
    examples, _ = read(f"id,{header}\n1,Why?,Because.\n2,All in the title,\n")
    assert [(e.setup, e.punchline) for e in examples] == [("Why?", "Because."), ("", "All in the title")]


def test_a_part_that_is_not_read_into_the_text_is_named(read):
    assert "without 'title'" in read("title,text,label\nWhy?,Because.,1\n")[1].notes[0]
    assert read("title,body\nWhy?,Because.\n", text="body")[0][0].text == "Because."


def test_an_error_cell_is_refused_with_its_row(read):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        sheet = book.add_worksheet()
        sheet.write_column("B2", ["text", None, JOKE])
        sheet.write_column("C2", ["label", 1, 1])
        sheet.write_formula("B3", "=-Hello", value="#NAME?")
    with pytest.raises(HumorError, match=r"row 3: its text is the spreadsheet's error #NAME\?"):
        read(content.getvalue(), "rows.xlsx")
    with pytest.raises(HumorError, match=r"line 2: .*#¿NOMBRE\?"):
        read("text;label\n#¿NOMBRE?;1\n")


@pytest.mark.parametrize(
    "ids",
    [
        ("1.09284E+18", "7"),
        ("1,09284E+18", "7"),
        ("1.09284e+018", "7"),
        ("1E+18", "7"),
        ("1092841234567890000", "1192841234567810000"),
    ],
)
def test_rounded_ids_are_refused_by_name(read, ids):
    content = f"id;text\n{ids[0]};a\n{ids[1]};b\n"
    with pytest.raises(HumorError, match="rounded") as refusal:
        read(content)
    assert ids[0] in str(refusal.value)
    assert len(read(content, id="")[0]) == 2


def test_ids_that_only_look_rounded_are_kept(read):
    ids = ["5e12", "1e+05", "1092841234567890000", "1192841234567812345"]
    assert [e.source_id for e in read(as_csv([["id", "text"], *([id_, "a"] for id_ in ids)]))[0]] == ids


@pytest.mark.parametrize("between", ["\n\n", "\n \n\n", "\n%\n"])
def test_jokes_of_several_lines(read, between):
    jokes = ["Who is it?\nNobody.\nThen come in.", "One line.", "Why?\nBecause."]
    assert [e.text for e in read(between.join(jokes) + "\n", "jokes.txt", paragraphs=True)[0]] == jokes
    assert "separate groups of lines" in read(between.join(jokes), "jokes.txt")[1].notes[0]


def test_one_liners_with_blank_lines_between_them_get_no_warning(read):
    assert read("One.\n\nTwo.\n\nThree.\n", "jokes.txt")[1].notes == []


@pytest.mark.parametrize("bad", [b"\xe9", b"\x81", b"\xf0\x9f"])
def test_a_byte_that_does_not_decode_is_named_by_its_line(read, bad):
    content = "text\r\nEl niño\r\nUn café\r\n".encode() + b"Cut " + bad + b"\r\nLast\r\n"
    with pytest.raises(HumorError, match=rf"line 4, after 'Cut ', the byte 0x{bad[0]:02X}"):
        read(content)
    examples, report = read(content, skip_bad_rows=True)
    assert [e.text for e in examples] == ["El niño", "Un café", "Last"]
    assert [skipped.lines for skipped in report.skipped.values()] == [[4]]


def test_a_comma_in_every_text_is_not_taken_for_row_names(read):
    with pytest.raises(HumorError, match="3 cells"):
        read("text,label\nWell, no,1\nOh, yes,0\n")
