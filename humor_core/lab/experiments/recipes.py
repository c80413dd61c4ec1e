"""The shipped specs, with the datasets that they need."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

from sqlalchemy.orm import Session

from humor_core.base import downloads
from humor_core.base.errors import HumorError, NotFound, Unavailable, listed
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.published import BENCHMARKS
from humor_core.corpus.reading import Reader
from humor_core.corpus.rows import Source
from humor_core.lab.datasets import importing, pairing
from humor_core.lab.datasets import lookup as datasets
from humor_core.lab.experiments import submission
from humor_core.lab.jobs import queue as jobs
from humor_core.lab.jobs.attempts import Attempt
from humor_core.lab.store import db
from humor_core.lab.store.settings import settings
from humor_core.specs import spec as specs

SAMPLE = "sample"
SAMPLE_ORIGIN = {
    "credit": "Model-written and model-labelled for Humor Lab",
    "note": "The sample is model-written and model-labelled, and only shows the workflow. For the real data, run "
    "`humor reproduce xie2021`, which downloads SemEval-2021, or give it the files with --data DIR.",
}
XIE_PAIRS = pairing.Pairing(source="semeval2021", name="semeval2021-pairs", splits=["train"])


@dataclass(frozen=True)
class Recipe:
    title: str
    summary: str
    source: str
    """The benchmark, or the sample."""


RECIPES = {
    "demo": Recipe("The sample", "Table 1 of Xie et al. on 200 model-written pairs. It shows the workflow.", SAMPLE),
    "xie2021": Recipe(
        "Xie, Li and Pu 2021", "Uncertainty and surprisal against baselines, on SemEval-2021 pairs.", "semeval2021"
    ),
    "mao2019": Recipe("Mao and Liu 2019", "Multilingual BERT on HAHA 2019. It takes hours without a GPU.", "haha2019"),
    "haha2019-stack": Recipe("A stack for HAHA 2019", "XLM-RoBERTa, stacked with TF-IDF and surface cues.", "haha2019"),
}


def spec_text(name: str) -> str:
    if name not in RECIPES:
        raise NotFound(f"There is no recipe {name!r}. Choose from: {', '.join(RECIPES)}.")
    return (files("humor_core") / "recipes" / f"{name}.toml").read_text(encoding="utf-8")


def request(
    session: Session,
    name: str,
    raw: Mapping[str, Any],
    uploads: Sequence[importing.Upload] = (),
    *,
    key: str | None = None,
    paths: bool = False,
) -> int:
    """Queue the recipe's data and then its spec. Returns the job's id."""
    shipped = specs.read_toml(spec_text(name))["dataset"]
    spec = specs.parse(raw)
    submission.pin_files(session, spec, paths)
    own_data = spec.dataset != shipped
    if own_data and uploads:
        raise HumorError("Give either --data, or --set dataset=NAME.")
    payload = {"source": None if own_data else RECIPES[name].source, "uploads": list(uploads), "spec": spec.as_dict()}
    jobs.lock_graph(session)
    return jobs.ensure(session, "recipe", "cpu", f"Prepare {name}", payload, key=key, standalone=True)


def request_fetch(session: Session, benchmark: str, uploads: Sequence[importing.Upload] = ()) -> int:
    return jobs.ensure(session, "recipe", "cpu", f"Fetch {benchmark}", {"source": benchmark, "uploads": list(uploads)})


def run(attempt: Attempt) -> None:
    """Each step commits on its own and is skipped if it was done before, so the job can be repeated."""
    source, raw = attempt.payload["source"], attempt.payload.get("spec")
    notes = _import(source, attempt) if source else []
    if source and raw and raw["dataset"] == XIE_PAIRS.name:
        existing = db.patiently(lambda session: datasets.find(session, XIE_PAIRS.name))
        if existing is None:
            pairs, reports = pairing.make(XIE_PAIRS, attempt.progress)
            with db.transaction() as session:
                if _still_absent(session, XIE_PAIRS.name):
                    pairing.store(session, XIE_PAIRS, pairs, reports, attempt.progress)
        elif existing.origin.get("pairing") != XIE_PAIRS.model_dump():
            raise HumorError(_taken(XIE_PAIRS.name))
    with attempt.finish() as session:
        attempt.result = {"dataset": raw["dataset"] if raw else source, "notes": notes}
        if raw:
            attempt.result["experiment"] = submission.submit(session, raw, paths=True).id


def _import(source: str, attempt: Attempt) -> list[str]:
    existing = db.patiently(lambda session: _hashes(session, source))
    with ExitStack() as stack:
        given = importing.sources(attempt.payload["uploads"], stack)
        if source == SAMPLE:
            sources, origin = (
                {"train": Source(Path(str(files("humor_core") / "recipes" / "sample.csv")), "sample.csv")},
                SAMPLE_ORIGIN,
            )
        else:
            origin = {"credit": BENCHMARKS[source].credit}
            sources = _match(source, given) if given or existing else _download(source, attempt)
        if existing is not None:
            hashes = {split: sha256(own.path.read_bytes()).hexdigest() for split, own in sources.items()}
            ours = existing.pop(None) == origin["credit"] or existing.get("train") == _published(source).get("train")
            if not ours or (given and any(existing.get(split, digest) != digest for split, digest in hashes.items())):
                raise HumorError(_taken(source))
        notes = []
        with db.transaction() as session:
            _still_absent(session, source)
            for split in (split for split in sources if split not in (_hashes(session, source) or ())):
                reader = Reader([sources[split]], ReadOptions(split=split))
                importing.store_files(session, source, reader, attempt.progress, **origin)
                if source != SAMPLE and reader.reports[0].sha256 != _published(source)[split]:
                    notes.append(f"{sources[split].name} differs from the published file, so results may differ too.")
    return notes


def _still_absent(session: Session, name: str) -> bool:
    """Two recipes that need one dataset take turns from here to the end of their transactions."""
    db.sql(session, "select pg_advisory_xact_lock(hashtext(:name))", name=name)
    return datasets.find(session, name) is None


def _hashes(session: Session, name: str) -> dict[str | None, str | None] | None:
    """Each split's file hash and, under None, the dataset's credit."""
    if (dataset := datasets.find(session, name)) is None:
        return None
    found: dict[str | None, str | None] = {
        split.name: (split.report.get("files") or [{}])[0].get("sha256") for split in datasets.splits(session, dataset)
    }
    return {None: dataset.origin.get("credit"), **found}


def _published(source: str) -> dict[str, str]:
    return (
        {split: digest for split, (_, digest) in BENCHMARKS[source].files.items()}
        if source in BENCHMARKS
        else {"train": ""}
    )


def _match(source: str, given: Sequence[Source]) -> dict[str, Source]:
    splits = {name: split for split, (name, _) in BENCHMARKS[source].files.items()}
    found = {splits[own.name]: own for own in given if own.name in splits}
    if given and "train" not in found:
        raise HumorError(f"{source} needs its files under their own names: {listed(splits)}.")
    return found


def _download(source: str, attempt: Attempt) -> dict[str, Source]:
    benchmark = BENCHMARKS[source]
    base = f"{mirror.rstrip('/')}/{source}/" if (mirror := settings().mirror_url) else benchmark.url
    try:
        return {
            split: Source(downloads.fetch(base + name, digest, settings().cache / source, name, attempt.progress), name)
            for split, (name, digest) in benchmark.files.items()
        }
    except Unavailable as error:
        names = ", ".join(name for name, _ in benchmark.files.values())
        raise Unavailable(
            f"{error} Or get {names} from {benchmark.url}, and give their folder with --data, or upload them."
        ) from error


def _taken(name: str) -> str:
    return f"The lab has another dataset named {name!r}. Delete it, or use it as it is with --set dataset=NAME."


def by_dataset() -> dict[str, str]:
    """For each dataset that a recipe can make, such a recipe."""
    return {specs.read_toml(spec_text(name))["dataset"]: name for name in RECIPES}
