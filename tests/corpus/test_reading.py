import gzip
import io
import json
import re
import zipfile

import openpyxl
import pandas
import pytest

from humor_core.base.errors import HumorError
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.formats import opening, table
from humor_core.corpus.reading import Reader
from humor_core.corpus.reports import Skipped
from humor_core.corpus.rows import Source

HEADER = ["id", "text", "label", "rating"]
ROWS = [
    ["007", 'El niño dijo "adiós", y se fue', 1, 2.5],
    ["1234567890123456789", "null", 0, None],
    ["x3", "- Two lines?\n- Yes; two.", 1, 0.75],
    ["4", "NA", 0, None],
]
FRAME = pandas.DataFrame(ROWS, columns=HEADER)
CLEAN = FRAME.to_csv(index=False)


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", text)
    return content.getvalue()


@pytest.fixture
def read(write):
    def read(content, name="rows.csv", **options):
        reader = Reader([Source(write(content, name), name)], ReadOptions(**options))
        return list(reader), reader.reports[0]

    return read


SAME = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip("\n"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "semicolons and decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "Excel's hint": "sep=;\n" + FRAME.to_csv(index=False, sep=";"),
    "title": "Jokes, second round\n\n" + CLEAN,
    "padded title": "Jokes,,,\n,,,\n" + CLEAN,
    "blank rows": CLEAN.replace("\n4,", "\n\n,,,\n4,") + "\n\n",
    "spaced headers": CLEAN.replace("id,text,label,rating", " ID , Joke ,Is_Humor, Funniness_Average "),
    "spaces after commas": re.sub(r",(?=[\w\n])", ", ", CLEAN),
    "NULL ratings": FRAME.to_csv(index=False, na_rep="NULL"),
    "float labels": FRAME.astype({"label": float}).to_csv(index=False),
    "word labels": FRAME.assign(label=["Yes", "NO", "yes", "no"]).to_csv(index=False),
    "boolean labels": FRAME.astype({"label": bool}).to_csv(index=False),
    "signed labels": FRAME.assign(label=[1, -1, 1, -1]).to_csv(index=False),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "zip": zipped(CLEAN),
    "JSON array": FRAME.to_json(orient="records", indent=2),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "Parquet": FRAME.to_parquet(),
    "XLSX": workbook(notes=[["Read me"]], data=[["Jokes"], [], HEADER, *ROWS]),
}


@pytest.mark.parametrize("name", ["rows.csv", "rows.dat"])
@pytest.mark.parametrize("form", SAME)
def test_each_way_to_save_a_file_reads_the_same(read, form, name):
    examples, report = read(SAME[form], name)
    assert [[e.source_id, e.text, e.label, e.rating] for e in examples] == ROWS
    assert [e.row_number for e in examples] == [1, 2, 3, 4]
    assert (report.read, report.stored, report.skipped) == (4, 4, {})


def test_windows_1252_is_reported_with_an_accented_line(read):
    _, report = read(SAME["Windows-1252"])
    assert report.encoding == "cp1252"
    assert "niño" in report.notes[0]


def test_another_encoding_can_be_named(read):
    assert read("text\nШутка дня\n".encode("cp1251"), encoding="cp1251")[0][0].text == "Шутка дня"


def test_stray_quotes_stay_in_the_text_and_swallow_no_rows(read):
    examples, _ = read('text\tlabel\n"Hello" he said\t1\n"Never closed\t0\nA 5" nail\t1\n')
    assert [e.text for e in examples] == ['"Hello" he said', '"Never closed', 'A 5" nail']


def test_lines_inside_quotes_are_one_text_unless_they_look_like_rows(read):
    assert [e.text for e in read('id,text\n7,"Tea?\nNo, thanks"\n')[0]] == ["Tea?\nNo, thanks"]
    with pytest.raises(HumorError, match="line 2: a quote opens here and closes on line 4"):
        read('id,text\n7,"Tea?\n8,Coffee\n9,A nail of 5"\n')


def test_a_long_field_is_whole(read):
    assert len(read(f"text,label\n{'ha' * 100_000},1\n")[0][0].text) == 200_000


def test_plain_text_has_one_example_a_line(read):
    lines = ["Well, well, well.", '"Quoted", she said', "No comma"]
    assert [e.text for e in read("\n".join(lines), "jokes.txt")[0]] == lines


def test_columns_by_position_with_a_separator(read):
    examples, _ = read("7,1,Why?___Because.\n8,0,Only one part\n", header=False, text="3", label="2", separator="___")
    assert [(e.setup, e.punchline, e.label) for e in examples] == [("Why?", "Because.", 1), ("", "Only one part", 0)]
    assert json.loads(examples[0].extra) == {"column 1": "7"}


def test_labels_from_a_named_value_or_a_threshold(read):
    content = "text,label,rating,author\na,pun,3,x\nb,news,1,x\n"
    assert [(e.label, e.group_id) for e in read(content, positive="News", group="author")[0]] == [(0, "x"), (1, "x")]
    assert [e.label for e in read(content, threshold=2)[0]] == [1, 0]


def test_files_of_jokes_and_non_jokes_make_one_split(write):
    sources = [Source(write("a\nb\n", "yes.txt"), "yes.txt", 1), Source(write("c\n", "no.txt"), "no.txt", 0)]
    assert [(e.row_number, e.text, e.label) for e in Reader(sources, ReadOptions())] == [
        (1, "a", 1),
        (2, "b", 1),
        (3, "c", 0),
    ]


def test_rows_with_no_text_are_skipped_and_counted(read):
    examples, report = read("text,label\na,1\n ,0\nb,0\n")
    assert [e.row_number for e in examples] == [1, 3]
    assert report.skipped == {"it has no text": Skipped(count=1, lines=[3])}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("bad,2,1", "third label"),
        ("b\0ad,1,1", "NUL"),
        ("bad,1", "2 cells"),
        ("bad, text,1,1", "4 cells"),
        ("bad,1,high", "not a plain number"),
        ('bad,1,"1,234"', "decimal comma or a thousands separator"),
    ],
)
def test_a_bad_row_refuses_the_file_unless_it_is_skipped(read, row, reason):
    content = "text,label,rating\n" + "a,1,1\nb,0,2\n" * 5 + row + "\n"
    with pytest.raises(HumorError, match=rf"(?s)rows.csv.*line 12: .*{reason}.*‹skip_bad_rows›"):
        read(content)
    examples, report = read(content, skip_bad_rows=True)
    assert (len(examples), report.read) == (10, 11)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\na,pun\nb,news\n", "'pun', 'news'.*‹positive›"),
        ("text,body\na,b\n", "could each be the text"),
        ("what,ever\na,b\n", "‹text›"),
        ("text,label\n", "no examples"),
        ("", "no rows"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:30], "cut short"),
        ('[{"text": "a"}, {"text": ', "not valid JSON"),
        (workbook(one=[HEADER, *ROWS], two=[HEADER, *ROWS]), "‹sheet›"),
        (workbook(one=[HEADER, [1234567890123456789, "a", 1, 1]]), "rounded"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(read, content, message):
    with pytest.raises(HumorError, match=message):
        read(content)


def test_limits_hold_for_what_is_unpacked(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_BYTES", 1000)
    for packed in (gzip.compress(b"text\n" + b"a\n" * 1000), zipped("text\n" + "a\n" * 1000)):
        with pytest.raises(HumorError, match="MB, unpacked"):
            read(packed)
    for module in (table, opening):
        monkeypatch.setattr(module, "MAX_ROWS", 10)
    with pytest.raises(HumorError, match="more than 10 rows"):
        read("text\n" + "a\n" * 11)


def test_a_positive_value_that_no_row_has_is_warned_of(read):
    examples, report = read("text,label\na,pun\nb,pun\n", positive="puns")
    assert [e.label for e in examples] == [0, 0]
    assert re.search("Warning: no row has the label 'puns'.*are 'pun'", report.notes[-1])
    assert read("text,label\na,pun\nb,pun\n", positive="pun")[1].notes == []


def test_a_threshold_that_no_rating_reaches_is_warned_of(read):
    _, report = read("text,rating\na,0.5\nb,0.75\n", threshold=2)
    assert "The highest is 0.75" in report.notes[-1]
