"""What can be run. Entries hold import strings, so that listing them loads nothing."""

from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

from pydantic import BaseModel

from humor_core.base.errors import HumorError
from humor_core.specs import options as o

ENTRY_POINTS = "humor_lab.features"


@dataclass(frozen=True)
class Feature:
    """A number, or with `vector` several, computed from an example's set-up and punchline.

    `compute` is "module:function". The function takes a list of (set-up, punchline) and a context, whose
    `options` is an instance of `options`. It returns {feature name: one value for each pair}, with NaN
    where there is none. Features that share a function are computed and stored together. Raise `version`
    when values change, so that stored ones are not reused.
    """

    name: str
    summary: str
    compute: str
    _: KW_ONLY
    options: type[BaseModel] = o.Options
    version: int = 1
    queue: str = "cpu"
    vector: bool = False
    resource: str | None = None
    """The English resource that it rests on. Results say when that hardly covers a dataset."""


@dataclass(frozen=True)
class Method:
    name: str
    summary: str
    implementation: str
    options: type[o.Learner] = o.Learner
    queue: str = "cpu"
    control: bool = False
    binary: bool = True
    numeric: bool = True

    def load(self) -> Any:
        return resolve_name(self.implementation)


def _family(module: str, summaries: dict[str, str], **shared: Any) -> list[Feature]:
    compute = f"humor_core.features.{module}:compute"
    return [Feature(name, summary, compute, **shared) for name, summary in summaries.items()]


BUILT_IN = [
    *_family(
        "incongruity",
        {
            "uncertainty": "Mean entropy of the model's predictions over the punchline",
            "surprisal": "Mean negative log probability of the punchline's tokens",
            "max_surprisal": "Surprisal of the punchline's most surprising token",
            "last_word_surprisal": "Surprisal of the punchline's last word",
        },
        options=o.LanguageModelOptions,
        queue="gpu",
    ),
    *_family(
        "setup_effect",
        {"setup_effect": "How much the set-up lowers the punchline's surprisal"},
        options=o.LanguageModelOptions,
        queue="gpu",
    ),
    *_family(
        "similarity",
        {
            "sim_lch": "Leacock-Chodorow similarity of the two parts in WordNet",
            "sim_wup": "Wu-Palmer similarity of the two parts in WordNet",
            "sim_path": "Path similarity of the two parts in WordNet",
        },
        options=o.SimilarityOptions,
        resource="WordNet",
    ),
    *_family(
        "alliteration",
        {"alliteration": "Number of alliteration and rhyme chains"},
        options=o.AlliterationOptions,
        resource="CMUdict",
    ),
    *_family("ambiguity", {"ambiguity": "Log of the product of the words' sense counts"}, resource="WordNet"),
    *_family(
        "glove", {"glove": "Mean word vector of each part"}, options=o.VectorOptions, vector=True, resource="GloVe"
    ),
    *_family(
        "quantum",
        {
            "qe_uncertainty": "Quantum entropy of the set-up's word vectors",
            "qe_incongruity": "That entropy less the entropy of both parts together",
        },
        options=o.VectorOptions,
        resource="GloVe",
    ),
    *_family(
        "embedding_distance",
        {"embedding_distance": "Cosine distance between the two parts' sentence embeddings"},
        options=o.EmbeddingOptions,
        queue="gpu",
    ),
]

PAPER_FEATURES = ["uncertainty", "surprisal", "sim_lch", "sim_wup", "sim_path", "alliteration", "ambiguity"]
"""What `features compute` does when it is not told: the features of Table 1 in Xie et al."""

_M = "humor_core.methods"
METHODS = {
    method.name: method
    for method in [
        Method("svm", "Support vector machine on features", f"{_M}.svm:Svm", o.Svm),
        Method("ridge", "Ridge regression on features", f"{_M}.ridge:Ridge", o.Ridge),
        Method("tfidf", "Linear models on TF-IDF of characters and words", f"{_M}.tfidf:Tfidf", o.Tfidf),
        Method("bert", "A fine-tuned encoder, with a head for each target", f"{_M}.bert.method:Bert", o.Bert, "gpu"),
        Method("average", "The mean of other systems' outputs", f"{_M}.ensembles:Average", o.Ensemble),
        Method("stack", "A linear model on other systems' outputs", f"{_M}.ensembles:Stack", o.Stack),
        Method(
            "corrected",
            "Labels corrected by a funniness score",
            f"{_M}.corrected:Corrected",
            o.Corrected,
            numeric=False,
        ),
        Method("random", "A fair coin", f"{_M}.controls:Random", control=True, numeric=False),
        Method("majority", "The commoner class", f"{_M}.controls:Majority", control=True, numeric=False),
        Method("always", "Always humorous", f"{_M}.controls:Always", control=True, numeric=False),
        Method("best_cue", "The best single surface cue", f"{_M}.controls:BestCue", control=True, numeric=False),
        Method("all_cues", "A linear model on all surface cues", f"{_M}.controls:AllCues", control=True),
        Method("mean", "The training mean", f"{_M}.controls:Mean", control=True, binary=False),
        Method("length", "A linear model on word counts", f"{_M}.controls:Length", control=True, binary=False),
    ]
}

CONTROLS = {
    "random": "Random",
    "majority": "Majority",
    "best_cue": "Best cue",
    "mean": "Mean",
    "length": "Length",
    "all_cues": "All cues",
}
"""The methods that `controls = true` adds, with their rows' names."""


@cache
def features() -> dict[str, Feature]:
    """The built-in features, and those that installed packages add."""
    known = {feature.name: feature for feature in BUILT_IN}
    for entry in entry_points(group=ENTRY_POINTS):
        feature = entry.load()
        if not isinstance(feature, Feature) or feature.name in known:
            raise HumorError(
                f"The entry point {entry.value!r} must be a humor_core.Feature with a name of its own. "
                "Fix or uninstall its package."
            )
        known[feature.name] = feature
    return known


def siblings(name: str) -> list[Feature]:
    """The features that are computed together with this one, itself included."""
    return [feature for feature in features().values() if feature.compute == features()[name].compute]
