"""Reports on files, splits and features in words, the same on the command line and on a page."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from humor_core.base.errors import listed
from humor_core.lab.datasets.lookup import mixed_pairs_note

Report = Mapping[str, Any]


def of_file(file: Report) -> Iterator[str]:
    kind = ", ".join(filter(None, [file["format"], file["encoding"]]))
    read, stored = file["read"], file["stored"]
    yield f"{file['file']} ({kind}): {read:,} rows read, {stored:,} stored, {read - stored:,} skipped"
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
        yield "Paired from {texts:,} texts: found {jokes:,} jokes and {non_jokes:,} non-jokes".format(**pairing)
        yield from (f"Dropped {count:,} {what}" for what, count in pairing["dropped"])
    if split["duplicates"]:
        yield f"Duplicates of an earlier text: {split['duplicates']:,}"
    if split["conflicting_labels"]:
        rows = ", ".join(map(str, split["conflicting_rows"]))
        yield f"Texts with conflicting labels: {split['conflicting_labels']:,}, first at row {rows}"
    yield from (f"Texts shared with the split {name}: {count:,}" for name, count in split["shared_with"].items())
    yield from mixed_pairs_note(split["with_setup"], split["examples"])


def of_shortcuts(shortcuts: Sequence[Report]) -> Iterator[str]:
    for rule in shortcuts:
        yield "Shortcut: “{rule}” alone is right for {accuracy:.1%}; the commoner class is {majority:.1%}.".format(
            **rule
        )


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
