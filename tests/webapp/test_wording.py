from tests import samples

UNNAMED = "Line,Kind\nA joke,pun\nA fact,news\n"


def test_one_mistake_is_worded_for_the_command_the_page_and_the_api(lab, humor, write):
    assert "Name it with --text" in humor("datasets", "import", write(UNNAMED), "--name", "worded", status=1)
    job = lab.finish_job(lab.api("POST", "/datasets", data={"name": "worded"}, files={"file": ("a.csv", UNNAMED)}))
    assert "Name it with `text`" in job["error"]
    assert "Name it with “Text”" in lab.request("GET", f"/jobs/{job['job']}").text


def test_a_reports_notes_are_worded_too(lab):
    name = lab.upload([{"text": row["text"], "Kind": "pun"} for row in samples.rows(2)])
    (split,) = lab.api("GET", f"/datasets/{name}")["splits"]
    assert "If one of 'Kind' holds them, name it with `label`." in split["files"][0]["notes"][0]
