import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pandas
from openapi_spec_validator import validate

from tests.samples import TFIDF, spec

RISKY = ["=1+1", "- Hello", "@you", "<script>alert(1)</script>"]


def test_a_cut_result_says_so_and_its_export_is_whole(lab):
    text = "select g, repeat('x', 600) from generate_series(1, 5000) g; -- all"
    page = lab.request("GET", "/sql", params={"q": text}).text
    assert "Only the first 500 rows" in page
    assert "(cut)" in page
    exported = lab.request("GET", "/sql/export", params={"q": text, "format": "parquet"}).content
    assert pandas.read_parquet(io.BytesIO(exported))["g"].tolist() == list(range(1, 5001))


def test_texts_stay_text_in_pages_and_spreadsheets(lab):
    name = lab.upload([{"text": text} for text in RISKY], 'a "<b>" é')
    export = {
        kind: lab.request("GET", f"/datasets/{name}/export", params={"format": kind}).content
        for kind in ("csv", "spreadsheet.csv", "jsonl", "xlsx")
    }
    exact, guarded = (
        [row["text"] for row in csv.DictReader(io.StringIO(export[kind].decode("utf-8-sig")))]
        for kind in ("csv", "spreadsheet.csv")
    )
    assert exact == [json.loads(line)["text"] for line in export["jsonl"].splitlines()] == RISKY
    assert guarded == ["'=1+1", "'- Hello", "'@you", RISKY[3]]
    cells = openpyxl.load_workbook(io.BytesIO(export["xlsx"])).active["E"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in RISKY]
    page = lab.request("GET", f"/datasets/{name}", params={"q": "alert(1"}).text
    assert "&lt;script&gt;alert(1)" in page
    assert "<b>" not in page
    assert "@you" not in page


def test_a_search_is_plain_text_in_any_letter_case(lab):
    texts = ["Only 5% off", "Only 55 off", "snake_case", "snake case", "back\\slash", "Ñandú (a bird"]
    name = lab.upload([{"text": text} for text in texts])
    for search, expected in {"5% OFF": 0, "e_c": 2, "k\\s": 4, "ñANDÚ (": 5}.items():
        page = lab.request("GET", f"/datasets/{name}", params={"q": search}).text
        assert [text for text in texts if text in page] == [texts[expected]]


def test_a_double_click_makes_one_experiment(lab, texts):
    form = {
        "name": "twice",
        "dataset": texts,
        "method": "tfidf",
        "systems.0.name": "a",
        "evaluation.folds": 2,
        "key": "k",
    }
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: lab.request("POST", "/experiments/new", data=form), range(2)))
    (made,) = lab.sql("select experiment from lab.experiments where name = 'twice'")
    assert {answer.url for answer in answers} == {f"{lab.url}/experiments/{made.experiment}"}
    assert lab.wait(made.experiment) == "done"


def test_the_api_pages_through_every_row(lab, trained):
    address, items = f"/api/v1/experiments/{trained['experiment']}/predictions?system=tfidf&split=test&limit=70", []
    while address:
        page = lab.request("GET", address).json()
        items, address = items + page["items"], page["next"]
    assert len({(item["example_id"], item["target"]) for item in items}) == len(items) == 200


def test_an_idempotency_key_makes_one_experiment(lab, texts):
    raw = spec(texts, TFIDF, controls=False)
    first, second = (lab.api("POST", "/experiments", json=raw, headers={"Idempotency-Key": "once"}) for _ in range(2))
    assert first["experiment"] == second["experiment"]
    assert lab.wait(first["experiment"]) == "done"


def test_the_openapi_document_is_valid(lab):
    document = lab.api("GET", "/openapi.json")
    validate(document)
    assert "/api/v1/experiments/{id}/scores" in document["paths"]
