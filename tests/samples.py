"""Small generated datasets, on which the right answer is known."""

import csv
import io
import random

SMALL_BERT = "google/bert_uncased_L-2_H-128_A-2"
SILLY = ["clown", "banana", "duck", "pickle", "penguin", "wig", "custard", "goat"]
SOBER = ["budget", "report", "council", "tax", "contract", "survey", "pension", "audit"]
FILLER = ["the", "old", "new", "my", "small", "green", "late", "town", "week", "door", "river", "friend", "was", "near"]


def rows(count, seed=0, noise=0.1):
    """Two sentences each. The last word gives the label away, but for `noise`, and jokes are rated by length."""
    chance, found = random.Random(seed), {}
    while len(found) < count:
        label, length = len(found) % 2, chance.randint(2, 6)
        topic = chance.choice(SILLY if label != (chance.random() < noise) else SOBER)
        first, second = (" ".join(chance.choices(FILLER, k=k)).capitalize() for k in (4, length))
        text = f"{first}. {second} {topic}."
        rating = round(length / 2 + chance.gauss(0, 0.2), 2) if label else ""
        row = {"id": f"{len(found):05}", "text": text, "label": label, "rating": rating}
        found.setdefault(text, row | {"votes": length, "source": chance.choice(["web", "book"])})
    return list(found.values())


def with_splits(found, test_share=0.25):
    cut = len(found) * (1 - test_share)
    return [row | {"split": "train" if at < cut else "test"} for at, row in enumerate(found)]


def same_and_flipped(count):
    """Two splits of so many rows each. In `flipped`, the words that mark a joke elsewhere mark a non-joke."""
    found = rows(2 * count, seed=77, noise=0)
    flipped = [row | {"split": "flipped", "label": 1 - row["label"]} for row in found[count:]]
    return [*(row | {"split": "same"} for row in found[:count]), *flipped]


def as_csv(found):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(found[0]))
    writer.writeheader()
    writer.writerows(found)
    return text.getvalue().encode()


def bert(name="bert", **options):
    quick = {"model": SMALL_BERT, "epochs": 3, "learning_rate": 1e-3, "freeze_embeddings": True}
    return {"name": name, "method": "bert", **quick, **options}


def svm(*features, name="svm", **options):
    return {"name": name, "method": "svm", "features": list(features), **options}


def spec(dataset, *systems, seeds=(0,), **evaluation):
    evaluation = evaluation if "train" in evaluation else {"folds": 3} | evaluation
    return {"name": "test", "dataset": dataset, "seeds": [*seeds], "evaluation": evaluation, "systems": [*systems]}


TFIDF = {"name": "tfidf", "method": "tfidf"}
SPLITS = {"train": "train", "test": "test"}
