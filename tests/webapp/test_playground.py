import re

import pytest


def ask(lab, **form):
    """The finished job's id."""
    job = int(re.search(r"job=(\d+)", lab.request("POST", "/playground", data=form).url)[1])
    assert lab.finish_job({"job": job})["state"] == "done"
    return job


def placed(lab, job, dataset):
    return lab.request("GET", f"/playground?job={job}&dataset={dataset}").text


@pytest.fixture(scope="module")
def pairs(lab, demo):
    return lab.sql(
        "select setup, punchline, text, surprisal from lab.example_features where dataset = %s order by example_id",
        demo["dataset"],
    )


def test_a_pair_is_placed_among_the_pairs_that_have_a_value(lab, demo, pairs):
    job = ask(lab, setup=pairs[0].setup, punchline=pairs[0].punchline)
    said = re.search(
        rf"Its surprisal is higher than that of (\d+)% of the {len(pairs)} pairs", placed(lab, job, demo["dataset"])
    )
    assert int(said[1]) == pytest.approx(
        100 * sum(own.surprisal < pairs[0].surprisal for own in pairs) / len(pairs), abs=1.5
    )

    new = [{"setup": f"Number {at}?", "punchline": "Never scored."} for at in range(38)]
    partly = lab.upload([{"setup": own.setup, "punchline": own.punchline} for own in pairs[:2]] + new)
    assert f"of the 2 pairs in {partly} that have a value, out of 40" in placed(lab, job, partly)


def test_a_whole_text_is_not_placed_among_pairs_and_is_cut_for_a_system_that_read_pairs(lab, humor, demo, pairs, write):
    system = "U+S"
    job = ask(lab, punchline=pairs[0].text, judge=f"{demo['experiment']}:{system}")
    page = placed(lab, job, demo["dataset"])
    assert "There are no whole texts in" in page
    assert "is higher than" not in page

    (predicted,) = humor("predict", demo["experiment"], write([{"text": pairs[0].text}]), "--system", system, "--json")
    verdict = lab.api("GET", f"/jobs/{job}")["result"]["verdict"]["label"]
    assert verdict["decision_value"] == pytest.approx(predicted["decision_value"], abs=1e-3)
