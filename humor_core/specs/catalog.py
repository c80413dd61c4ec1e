"""What can be run. Entries hold import strings, so that listing them loads nothing."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from humor_core.base.errors import HumorError, listed
from humor_core.base.texts import Pair, Text, TextField
from humor_core.specs import baselines as b
from humor_core.specs import given, prompt
from humor_core.specs import methods as m
from humor_core.specs import options as o
from humor_core.specs.systems import System
from humor_core.specs.targets import KIND_OF_COLUMN, RANKING_METRICS, kinds_for


@dataclass(frozen=True)
class Feature:
    """A number, or with `vector` several, computed from an example's words.

    `compute` is "module:function". The function takes a list with an entry for each example, and a context whose
    `options` is an instance of `options`. The entries are `Text` records if the feature declares what it `reads`, and
    else (set-up, punchline) tuples. It returns {feature name: one value for each entry}, with NaN where there is none.
    Features that share a function are computed and stored together. Raise `version` when values change, so that stored
    ones are not reused.
    """

    name: str
    summary: str
    compute: str
    _: KW_ONLY
    title: str = ""
    """What pages call it, in the case that it has inside a sentence. By default it is the name, without underscores."""
    options: type[BaseModel] = o.Options
    version: int = 1
    queue: str = "cpu"
    vector: bool = False
    of_words: bool = False
    """Whether it has a value for each word. Its function then returns, for each text, an array (words, numbers)."""
    stands_for: Collection[str] = ()
    """The names that mean this feature in a system that scores words."""
    resource: str | None = None
    """The English resource that it rests on. Results say when that hardly covers a dataset."""
    needs_setup: bool = False
    """Whether it says nothing about a whole text. The form then offers it for pairs only."""
    reads: Collection[TextField] | Callable[[Any], Collection[TextField]] = ()
    """The fields that it reads, or a function from its options to those. They choose the key of its stored values."""

    def reads_span(self, options: BaseModel) -> bool:
        """Whether its values depend on the marked words or their alternative, and so are stored under `span_key`."""
        fields = set(self.reads(options) if callable(self.reads) else self.reads)
        if not fields <= set(get_args(TextField)):
            raise HumorError(f"The feature {self.name!r} must list in `reads` some of: {listed(get_args(TextField))}.")
        return not fields.isdisjoint({"span", "alternative"})

    def inputs(self, texts: Sequence[Text], options: BaseModel) -> list[Text] | list[Pair]:
        """What its function is given. A record holds nothing that the key of the stored value does not cover."""
        if self.of_words:
            return [Text(text.text, tokens=text.tokens) for text in texts]
        if not self.reads:
            return [text.pair for text in texts]
        with_spans = self.reads_span(options)
        return [text if with_spans and text.span else Text.of_pair(*text.pair) for text in texts]

    @property
    def is_one_number(self) -> bool:
        """Whether it gives each text a single number."""
        return not (self.vector or self.of_words)

    @property
    def versioned_name(self) -> str:
        """The name with the version. Queued jobs hold it, so its form must not change."""
        return f"{self.name} version {self.version}"


@dataclass(frozen=True)
class Control:
    """What makes a method a control, against which real systems are read."""

    title: str
    """The name of its row."""
    added_for: Collection[str] | None = None
    """The label metrics under which `controls = true` adds it. By default it is always added."""
    reads_one_cue: bool = False
    """Whether it shows how far a single surface property of the texts goes."""
    ignores_texts: bool = False
    """Whether it reads nothing of an example, and so shows what chance gives."""
    learns: bool = True
    stands_in: bool = False
    """Whether it is only added where there are no training rows, in place of the controls that learn."""

    def is_wanted(self, metric: str, *, has_training: bool = True) -> bool:
        """Whether `controls = true` adds this control under a label metric."""
        suits_protocol = not self.stands_in if has_training else not self.needs_training
        return suits_protocol and (self.added_for is None or metric in self.added_for)

    @property
    def needs_training(self) -> bool:
        return self.learns and not self.ignores_texts


@dataclass(frozen=True)
class Method:
    """A way to learn targets from examples.

    `implementation` is "module:class", a subclass of `Model`. `options` is the class of its entry in a spec, which
    also says how it is checked and pinned, and whether it fits on development rows. `kinds` are the kinds of target
    that it takes.
    """

    name: str
    summary: str
    implementation: str
    _: KW_ONLY
    options: type[System] = System
    queue: str = "cpu"
    kinds: Collection[str] = (KIND_OF_COLUMN["label"], KIND_OF_COLUMN["rating"])
    control: Control | None = None

    def load(self) -> Any:
        """Import and return the method's `Model` class."""
        return resolve_name(self.implementation)

    def queue_for(self, system: System) -> str:
        """The queue of a system's jobs. One that waits on the network must not hold a GPU."""
        return "cpu" if system.calls_server else self.queue


Entry = TypeVar("Entry", Feature, Method)


def _family(module: str, words: dict[str, tuple[str, str]], reads: Any = ("pair",), **shared: Any) -> list[Feature]:
    """The features that one module computes together, from the title and summary of each by its name."""
    compute = f"humor_core.features.{module}:compute"
    return [
        Feature(name, summary, compute, title=title, reads=reads, **shared) for name, (title, summary) in words.items()
    ]


def _of_words(
    name: str, summary: str, function: str, options: type[BaseModel] = o.Options, queue: str = "cpu", **rest: Any
) -> Feature:
    """A feature of each word. Its name without `word_` means it too, in a system that scores words."""
    short = name.removeprefix("word_")
    return Feature(
        name,
        summary,
        f"humor_core.features.{'word_models' if queue == 'gpu' else 'word_places'}:{function}",
        options=options,
        queue=queue,
        of_words=True,
        stands_for=(short, "ambiguity") if short == "senses" else (short,),
        **rest,
    )


BUILT_IN_FEATURES = [
    *_family(
        "incongruity",
        {
            "uncertainty": ("uncertainty", "Mean entropy of the model's predictions over the punchline"),
            "surprisal": ("surprisal", "Mean negative log probability of the punchline's tokens"),
            "max_surprisal": ("highest surprisal", "Surprisal of the punchline's most surprising token"),
        },
        options=o.LanguageModelOptions,
        queue="gpu",
    ),
    *_family(
        "incongruity",
        {"last_word_surprisal": ("last word's surprisal", "Surprisal of the punchline's last word")},
        options=o.LanguageModelOptions,
        version=2,
        queue="gpu",
    ),
    *_family(
        "setup_effect",
        {"setup_effect": ("set-up's effect", "How much the set-up lowers the punchline's surprisal")},
        options=o.LanguageModelOptions,
        queue="gpu",
        needs_setup=True,
    ),
    *_family(
        "span_surprisal",
        {"span_surprisal": ("marked words' surprisal", "Summed surprisal of the marked words")},
        options=o.LanguageModelOptions,
        queue="gpu",
        reads=("text", "span"),
    ),
    *_family(
        "span_contrast",
        {
            "span_contrast": (
                "contrast with the alternative",
                "How much likelier the text is with the alternative than with the marked words",
            ),
            "local_global_ratio": ("local-global ratio", "The contrast near the marked words, over the whole text's"),
        },
        options=o.LanguageModelOptions,
        queue="gpu",
        reads=("text", "span", "alternative"),
    ),
    *_family(
        "similarity",
        {
            "sim_lch": ("Leacock-Chodorow similarity", "Leacock-Chodorow similarity of the two parts in WordNet"),
            "sim_wup": ("Wu-Palmer similarity", "Wu-Palmer similarity of the two parts in WordNet"),
            "sim_path": ("path similarity", "Path similarity of the two parts in WordNet"),
        },
        options=o.SimilarityOptions,
        needs_setup=True,
        resource="WordNet",
    ),
    *_family(
        "alliteration",
        {"alliteration": ("alliteration", "Number of alliteration and rhyme chains")},
        options=o.AlliterationOptions,
        resource="CMUdict",
    ),
    *_family(
        "ambiguity", {"ambiguity": ("ambiguity", "Log of the product of the words' sense counts")}, resource="WordNet"
    ),
    *_family(
        "glove",
        {"glove": ("GloVe", "Mean word vector of each part")},
        options=o.VectorOptions,
        vector=True,
        resource="GloVe",
    ),
    *_family(
        "quantum",
        {
            "qe_uncertainty": ("quantum uncertainty", "Quantum entropy of the set-up's word vectors"),
            "qe_incongruity": ("quantum incongruity", "The set-up's quantum entropy less that of both parts together"),
        },
        options=o.VectorOptions,
        needs_setup=True,
        resource="GloVe",
    ),
    *_family(
        "embedding",
        {"embedding": ("embedding", "A frozen encoder's vector")},
        options=b.Embedding,
        vector=True,
        queue="gpu",
        reads=lambda options: ("pair", "text", "span") if "span" in options.of else ("pair",),
    ),
    *_family(
        "embedding_distance",
        {"embedding_distance": ("embedding distance", "Cosine distance between the two parts' sentence embeddings")},
        options=o.EmbeddingOptions,
        needs_setup=True,
        queue="gpu",
    ),
    _of_words("word_embedding", "A frozen encoder's vector of each word", "embed", b.WordEmbedding, "gpu", vector=True),
    _of_words("word_surprisal", "Summed surprisal of each word's tokens", "surprise", o.LanguageModelOptions, "gpu"),
    _of_words(
        "word_uncertainty", "Entropy of the prediction before each word", "surprise", o.LanguageModelOptions, "gpu"
    ),
    _of_words("word_position", "How far into its text each word is, up to 1", "place"),
    _of_words("word_is_last", "1 for a text's last word, and 0 for the others", "place"),
    _of_words("word_senses", "Log of each word's number of senses", "count_senses", resource="WordNet"),
]

PAPER_FEATURES = ["uncertainty", "surprisal", "sim_lch", "sim_wup", "sim_path", "alliteration", "ambiguity"]
"""What `features compute` does when it is not told: the features of Table 1 in Xie et al."""


_BINARY, _NUMBER, _CLASSES = (KIND_OF_COLUMN["label"],), kinds_for("regression"), kinds_for("classification")
_RANKED = (*_BINARY, *_NUMBER)
_WORD = kinds_for("location")
TEXT_KINDS = kinds_for("classification", "regression")
ALL_KINDS = (*TEXT_KINDS, *_WORD)


def _method(name: str, summary: str, implementation: str, kinds: Collection[str] = TEXT_KINDS, **rest: Any) -> Method:
    """A built-in method, which takes every kind of target of a whole text unless `kinds` says otherwise."""
    return Method(name, summary, f"humor_core.methods.{implementation}", kinds=kinds, **rest)


BUILT_IN_METHODS = [
    _method("svm", "Support vector machine on features", "svm:Svm", options=m.Svm),
    _method("ridge", "Ridge regression on features", "ridge:Ridge", options=m.Ridge),
    _method("linear", "Logistic or ridge regression on features", "linear:Linear", ALL_KINDS, options=b.Linear),
    _method("boosting", "Gradient-boosted trees on features", "boosting:Boosting", ALL_KINDS, options=b.Boosting),
    _method("tfidf", "Linear models on TF-IDF of characters and words", "tfidf:Tfidf", options=m.Tfidf),
    _method(
        "bert",
        "A fine-tuned encoder, with a head for each target",
        "bert.method:Bert",
        ALL_KINDS,
        options=m.Bert,
        queue="gpu",
    ),
    _method(
        "prompt",
        "A language model that is asked about each text",
        "prompt.method:Prompt",
        options=prompt.Prompt,
        queue="gpu",
    ),
    _method("given", "Predictions that were made elsewhere", "given:Given", ALL_KINDS, options=given.Given),
    _method(
        "score",
        "One feature's value as the score, with no training",
        "ranking:Score",
        options=m.Score,
        kinds=(*_RANKED, *_WORD),
    ),
    _method("average", "The mean of other systems' outputs", "ensembles:Average", ALL_KINDS, options=m.Average),
    _method("stack", "A linear model on other systems' outputs", "stacking:Stack", ALL_KINDS, options=m.Stack),
    _method(
        "corrected", "Labels corrected by a funniness score", "corrected:Corrected", options=m.Corrected, kinds=_BINARY
    ),
    _method(
        "random", "A class at random", "controls:Random", kinds=_CLASSES, control=Control("Random", ignores_texts=True)
    ),
    _method(
        "majority",
        "The commonest class",
        "controls:Majority",
        kinds=_CLASSES,
        control=Control("Majority", ignores_texts=True),
    ),
    _method(
        "always",
        "Always a joke",
        "controls:Always",
        kinds=_BINARY,
        control=Control("Always", added_for=("f1",), ignores_texts=True),
    ),
    _method(
        "best_cue",
        "The best single surface cue",
        "controls:BestCue",
        kinds=_CLASSES,
        control=Control("Best cue", reads_one_cue=True),
    ),
    _method("mean", "The training mean", "controls:Mean", kinds=_NUMBER, control=Control("Mean", ignores_texts=True)),
    _method(
        "length",
        "A linear model on word counts",
        "controls:Length",
        kinds=_NUMBER,
        control=Control("Length", reads_one_cue=True),
    ),
    _method("all_cues", "A linear model on all surface cues", "controls:AllCues", control=Control("All cues")),
    *(
        _method(
            name.lower(),
            f"The {name.lower()} text ranks first",
            f"ranking:{name}",
            options=m.Ranker,
            kinds=_RANKED,
            control=Control(name, added_for=RANKING_METRICS, reads_one_cue=True, learns=False, stands_in=True),
        )
        for name in ("Longer", "Shorter")
    ),
    _method(
        "random_word",
        "A word at random",
        "word_controls:RandomWord",
        _WORD,
        control=Control("Random word", ignores_texts=True),
    ),
    _method(
        "last_word",
        "The last word",
        "word_controls:LastWord",
        _WORD,
        options=m.Ranker,
        control=Control("Last word", reads_one_cue=True, learns=False),
    ),
    _method(
        "rarest_word",
        "The word that the fewest training texts have",
        "word_controls:RarestWord",
        _WORD,
        control=Control("Rarest word", reads_one_cue=True),
    ),
]


@cache
def features() -> dict[str, Feature]:
    """The built-in features, and those that installed packages add."""
    return _with_plugins(BUILT_IN_FEATURES, "humor_lab.features", Feature)


@cache
def methods() -> dict[str, Method]:
    """The built-in methods, and those that installed packages add."""
    return _with_plugins(BUILT_IN_METHODS, "humor_lab.methods", Method)


def _with_plugins(built_in: list[Entry], group: str, kind: type[Entry]) -> dict[str, Entry]:
    known = {entry.name: entry for entry in built_in}
    for entry_point in entry_points(group=group):
        entry = entry_point.load()
        if not isinstance(entry, kind) or entry.name in known:
            raise HumorError(
                f"The entry point {entry_point.value!r} must be a humor_core.{kind.__name__} with a name of its own. "
                "Fix or uninstall its package."
            )
        known[entry.name] = entry
    return known


def method(name: str) -> Method:
    """Look up the method of a stored experiment. Raises if this host does not have it."""
    if name not in methods():
        raise HumorError(
            f"The method {name!r} is not installed on this host. Install its package, and restart the lab."
        )
    return methods()[name]


def feature(name: str, version: int) -> Feature:
    """Look up a feature of a stored experiment. Raises unless this host has it in that version."""
    if name not in features():
        raise HumorError(
            f"The feature {name!r} is not installed on this host. Install its package, and restart the lab."
        )
    if (installed := features()[name].version) != version:
        raise HumorError(
            f"The system was trained on version {version} of the feature {name!r}, and this host has version "
            f"{installed}, whose values differ. Install version {version}, or run the experiment again."
        )
    return features()[name]


def is_of_words(name: str) -> bool:
    """Whether this is the name of a feature with a value for each word."""
    return name in features() and features()[name].of_words


def installed_versions() -> list[str]:
    """The `versioned_name` of each feature on this host."""
    return [feature.versioned_name for feature in features().values()]


def controls() -> list[tuple[Method, Control]]:
    """The methods that are controls, each with its `Control`."""
    return [(method, method.control) for method in methods().values() if method.control]


def siblings(name: str) -> list[Feature]:
    """The features that are computed together with this one, itself included."""
    return [feature for feature in features().values() if feature.compute == features()[name].compute]
