"""What the preview proposes from a file's content, and that an import under its options reads just the same."""

import csv
import io
import json

import pytest

from humor_core.base.errors import HumorError
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.preview import previewing
from humor_core.corpus.preview.previewing import Purpose
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Source
from tests.corpus.test_reading import SAME, workbook
from tests.corpus.test_saved_forms import FORMS, TWO, as_csv

LINES = [f"The baker's loaf number {at} would not rise to the occasion." for at in range(12)]
LABELS = [1, 0] * 6


def table(header, *columns):
    return [header.split(","), *map(list, zip(*columns, strict=True))]


def spelt(joke, other):
    return [joke if label else other for label in LABELS]


@pytest.fixture
def source(write):
    return lambda content, name="rows.csv": Source(write(content, name), name)


@pytest.fixture
def guess(source):
    def guess(content, name="rows.csv", to_predict=False, **options):
        file = source(content, name)
        shown = previewing.preview(file, ReadOptions(**options), Purpose(guess=True, to_predict=to_predict))
        if shown.is_refused:
            with pytest.raises(HumorError):
                list(Reader([file], shown.options))
            return shown, []
        examples = list(Reader([file], shown.options))
        assert (examples[: previewing.ROWS_SHOWN], len(examples)) == (shown.examples, shown.splits.total())
        return shown, examples

    return guess


ADDRESSES = [f"https://jokes.example/{'archive/' * 12}{at}" for at in range(12)]
OWN_NAMES = {
    "kinds": table("Line,Kind,Score", LINES, spelt("pun", "news"), range(12)),
    "a usual name on yes and no": table("Line,Joke", LINES, spelt("yes", "no")),
    "a usual name on numbers": table("Joke,Wording,Funny?", range(12), LINES, spelt("Y", "N")),
    "a longer address": table("Link,Line,y", ADDRESSES, LINES, LABELS),
    "another flag first": table("nsfw,Line,funny", [0] * 6 + [1] * 6, LINES, LABELS),
    "one name twice": table("a,a", LINES, LABELS),
    "two usual names": table("text,body,label", ["x"] * 12, LINES, LABELS),
    "no header": table("a,b", LINES, LABELS)[1:],
    "a title": [["Puns of the month", ""], ["", ""], *table("Line,Kind", LINES, spelt("Funny", "not funny"))],
}


@pytest.mark.parametrize("name", OWN_NAMES)
def test_the_long_column_is_the_text_and_the_two_valued_one_the_label(guess, name):
    for content in (as_csv(OWN_NAMES[name]), workbook(only=OWN_NAMES[name])):
        _, examples = guess(content)
        assert [(example.text, example.label) for example in examples] == list(zip(LINES, LABELS, strict=True))


def test_a_score_is_the_rating(guess):
    assert [example.rating for example in guess(as_csv(OWN_NAMES["kinds"]))[1]] == list(range(12))


def test_without_a_preview_yes_and_no_are_refused_as_texts(source):
    file = source(as_csv(OWN_NAMES["a usual name on yes and no"]))
    with pytest.raises(HumorError, match=r"'Joke' is named like texts, but holds 'yes', 'no'. .* in 'Line'"):
        list(Reader([file], ReadOptions()))
    assert len(list(Reader([file], ReadOptions(text="Joke")))) == 12


def test_a_label_is_found_in_a_file_that_is_sorted_by_it(guess):
    rows = [["Line", "Kind"], *([f"Line number {at}", "news" if at < 2000 else "pun"] for at in range(3000))]
    assert guess(as_csv(rows))[0].labels == {0: 2000, 1: 1000}


def test_which_of_two_unknown_values_is_humorous_is_asked(guess):
    content = as_csv(table("Line,Kind", LINES, spelt("Red", "Blue")))
    assert guess(content + "One, too many,Red\n")[0].label_values == {"Red": 6, "Blue": 6}
    shown, _ = guess(content)
    assert (shown.is_refused, shown.label_values) == (True, {"Red": 6, "Blue": 6})
    assert [example.label for example in guess(content, positive="Red")[1]] == LABELS


def test_five_kinds_are_no_label(guess):
    _, examples = guess(as_csv(table("Line,Kind", LINES, [*"abcde", *"abcde", "pun", "pun"])))
    assert (examples[0].label, json.loads(examples[0].extra)) == (None, {"Kind": "a"})


def test_choices_stand_unless_the_file_lacks_what_they_name(guess):
    content = as_csv(OWN_NAMES["kinds"])
    assert {example.label for example in guess(content, label="")[1]} == {None}
    assert guess(content, positive="news")[1][0].label == 0
    shown, _ = guess(content, text="Wording", label="Type", positive="joke")
    assert (shown.options.text, shown.options.label, shown.options.positive) == ("Line", "Kind", "pun")


def test_the_other_half_of_a_pair_is_guessed(guess):
    _, examples = guess(as_csv(table("Ask,n,Reply", ["Why so?"] * 12, range(12), LINES)), setup="Ask")
    assert [example.punchline for example in examples] == LINES


def test_ids_are_guessed_for_a_prediction(guess):
    content = as_csv(table("tweet_id,author_id,Line", range(900, 912), [7] * 12, LINES))
    assert guess(content, to_predict=True)[1][0].source_id == "900"


@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize("header", ["Joke", "Line"])
def test_a_title_above_one_column_is_left_out_with_the_header(guess, header, gap):
    rows = [["My favourite jokes"], *gap, [header], *([line] for line in LINES)]
    for content in (workbook(only=rows), "\n".join(",".join(row) for row in rows)):
        shown, examples = guess(content)
        assert [example.text for example in examples] == LINES
        assert (shown.header_row, shown.top_rows[0].cells) == (2 + len(gap), ["My favourite jokes"])


@pytest.mark.parametrize("top", [[], ["Line"]])
def test_a_short_first_joke_is_not_taken_for_a_header(guess, top):
    lines = [LINES[0], "Joke", *LINES[1:]] if not top else ["Knock knock", *LINES]
    assert [example.text for example in guess(workbook(only=[[line] for line in top + lines]))[1]] == lines


def test_the_fullest_sheet_is_taken_and_the_others_are_named(guess):
    content = workbook(About=[["Read me"], ["Made in May"]], Empty=[], Puns=OWN_NAMES["kinds"])
    shown, examples = guess(content)
    assert (shown.sheet, len(examples)) == ("Puns", 12)
    assert "About" in shown.sheets
    assert "other sheets were not read: 'About'" in shown.report.notes[0]
    assert guess(content, sheet="Gone")[0].sheet == "Puns"
    lists = json.dumps({"dev": [{"text": "a"}], "train": [{"text": line} for line in LINES]})
    assert guess(lists, "rows.json")[0].sheets == ["dev", "train"]


@pytest.mark.parametrize("mark", [",", ";"])
@pytest.mark.parametrize("options", [{}, {"text": "text"}])
def test_lines_with_one_comma_each_are_whole_texts(source, mark, options):
    lines = [f"Well{mark} {line}" for line in LINES]
    assert [
        example.text for example in Reader([source("\n".join(lines), "jokes.txt")], ReadOptions(**options))
    ] == lines


@pytest.mark.parametrize("mark", [",", ", "])
def test_a_text_file_with_a_column_of_labels_is_still_a_table(guess, mark):
    content = "".join(f"{line}{mark}{label}\n" for line, label in zip(LINES, spelt("pun", "news"), strict=True))
    assert [example.label for example in guess(content, "jokes.txt")[1]] == LABELS


@pytest.mark.parametrize("name", [name for name in FORMS if name not in ("title-by-row.csv", "two-lists.json")])
def test_each_saved_form_needs_no_option(guess, name):
    assert [(example.text, example.label) for example in guess(FORMS[name][0], name)[1]] == TWO


@pytest.mark.parametrize("form", SAME)
def test_nothing_is_guessed_where_the_names_are_usual(guess, form):
    assert guess(SAME[form])[0].options == ReadOptions()


def test_all_bad_rows_are_counted_and_can_be_had_as_a_file(source, monkeypatch):
    content = (
        b"text,label\n" + "Café,1\nb,0\n".encode() * 600 + b"=Third,2\n" * 30 + b"One, too many,1\n,1\nCut \xff,1\n"
    )
    file = source(content)
    shown = previewing.preview(file, ReadOptions())
    assert (shown.bad, shown.is_refused, shown.complete, shown.bad_rows[0].line) == (32, True, True, 1202)
    written = b"".join(previewing.bad_rows(file, ReadOptions(), Purpose())).decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(written))
    assert (header, len(rows)) == (["line", "fault", "text", "label"], 32)
    assert (rows[0][0], rows[0][2:], rows[30][2:]) == ("1202", ["'=Third", "2"], ["One", " too many", "1"])
    assert "‹" not in written

    monkeypatch.setattr(previewing, "ROWS_READ", 100)
    file = source(content.removesuffix(b"Cut \xff,1\n"))
    assert [previewing.preview(file, ReadOptions(), Purpose(all_rows=all)).bad for all in (False, True)] == [0, 31]
    assert not previewing.preview(file, ReadOptions()).complete
