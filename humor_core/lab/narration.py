"""Reports on files, splits and features in words, the same on the command line and on a page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from humor_core.errors import listed
from humor_core.lab.datasets import mixed_pairs_note

Report = Mapping[str, Any]


def of_file(file: Report) -> Iterator[str]:
    kind = ", ".join(filter(None, [file["format"], file["encoding"]]))
    yield f"{file['file']} ({kind}): {file['read']:,} rows read, {file['stored']:,} stored, {file['read'] - file['stored']:,} skipped"
    yield "Columns: " + ", ".join(f"{role} = {name!r}" for role, name in sorted(file["roles"].items()))
    if file["labels"]:
        jokes, others = ([cell for cell, label in file["labels"].items() if label == value] for value in (1, 0))
        yield f"Labels: humorous = {listed(jokes)}; not humorous = {listed(others)}"
    for reason, entry in file["skipped"].items():
        lines = ", ".join(map(str, entry["lines"])) + ", …" * (entry["count"] > len(entry["lines"]))
        yield f"Skipped {entry['count']:,} because {reason}: {file['unit']} {lines}"
    yield from file["notes"]


def of_split(split: Report) -> Iterator[str]:
    counts = {
        "humorous": split["humorous"],
        "not humorous": split["labelled"] - split["humorous"],
        "unlabelled": split["examples"] - split["labelled"],
        "rated": split["rated"],
    }
    yield f"{split['split']}: {split['examples']:,} examples; " + ", ".join(
        f"{n:,} {name}" for name, n in counts.items() if n
    )
    if pairing := split.get("pairing"):
        yield f"Paired from {pairing['texts']:,} texts: found {pairing['jokes']:,} jokes and {pairing['non_jokes']:,} non-jokes"
        yield from (f"Dropped {count:,} {what}" for what, count in pairing["dropped"])
    if split["duplicates"]:
        yield f"{split['duplicates']:,} examples repeat an earlier text"
    if split["conflicting_labels"]:
        yield f"{split['conflicting_labels']:,} texts have conflicting labels, first at rows {', '.join(map(str, split['conflicting_rows']))}"
    yield from (
        f"{count:,} examples share their text with the split {name}" for name, count in split["shared_with"].items()
    )
    yield from mixed_pairs_note(split["with_setup"], split["examples"])


def of_shortcuts(shortcuts: Sequence[Report]) -> Iterator[str]:
    for rule in shortcuts:
        yield f"Shortcut: “{rule['rule']}” alone is right for {rule['accuracy']:.1%}; the commoner class is {rule['majority']:.1%}."


def of_feature(feature: Report) -> Iterator[str]:
    from humor_core.evaluation.analysis import rating_sentence  # SciPy is slow to import, and an import needs none

    medians = ", ".join(f"{name} {own['median']:.2f}" for name, own in feature["classes"].items())
    auc = f"; ROC AUC {feature['separation']['auc']:.2f}" if feature["separation"] else ""
    missing = (
        f"; {feature['without_value']:,} of {feature['examples']:,} have no value"
        if feature.get("without_value")
        else ""
    )
    yield f"{feature['name']}: medians {medians}{auc}{missing}."
    if feature["rating"]:
        yield rating_sentence(feature["name"], feature["rating"])
