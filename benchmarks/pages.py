"""A dataset's pages at a million examples with features, and the playground during a training."""

from benchmarks.measuring import median_seconds, mixed_pairs, write_examples
from humor_core.specs.catalog import PAPER_FEATURES
from tests import samples
from tests.labs import Lab, until

SIZE = 1_000_000
PAGES = {
    "/datasets": "1,000,000",
    "/datasets/big": "Page 1",
    "/datasets/big?page=400": "Page 400",
    "/datasets/big/features": "sim_wup",
    "/examples/500000": "surprisal",
    "/datasets/big?q=doctor": "Page 1",
    "/datasets/big?q=nothing+has+this": "No example matches",
    "/datasets/big?sort=surprisal&order=desc": "Page 1",
    "/datasets/big?sort=rating": "Page 1",
    "/datasets/big?sort=uncertainty&label=1&least=4": "Page 1",
    "/datasets/big?sort=surprisal&q=doctor": "Page 1",
    "/datasets/big?sort=surprisal&q=nothing+has+this": "No example matches",
    "/datasets/big?sort=surprisal&q=zq": "No example matches",
}


def fill(lab):
    """Import a million examples. Random values stand in for their features, which would take a CPU hours."""
    lab.humor("demo")
    lab.humor("datasets", "import", write_examples(lab.home / "rows.csv", mixed_pairs(SIZE)), "--name", "big")
    lab.private(
        "insert into feature_values select v.id, e.text_key, random() * 8 from variants v, examples e"
        " where v.feature = any(%s) and e.split_id = (select max(id) from splits) order by 1, 2 on conflict do nothing",
        PAPER_FEATURES,
    )
    lab.private("vacuum analyze")


def show(lab, path, expected):
    assert expected in lab.request("GET", path).text, path


def ask(lab, judge):
    """Send a pair to the playground, and wait for the system's verdict."""
    form = {"setup": "Our goldfish got a job in security.", "punchline": "He does the rounds.", "dataset": "big"}
    path = lab.request("POST", "/playground", data=form | {"judge": judge}).url.removeprefix(lab.url)
    until(lambda: 'id="verdict-1"' in lab.request("GET", path).text)


with Lab() as lab:
    fill(lab.up())
    training = samples.bert(model="google-bert/bert-base-multilingual-cased", epochs=100, learning_rate=2e-5)
    for path, expected in PAGES.items():
        print(f"{path}: {median_seconds(show, lab, path, expected) * 1000:.0f} ms")
    lab.submit(samples.spec("sample", training, controls=False))
    ask(lab, "1:U+S")
    until(lambda: lab.private("select 1 from jobs where message like 'training%%'"))
    print(f"the playground with a verdict, while BERT trains: {median_seconds(ask, lab, '1:U+S'):.2f} s")
