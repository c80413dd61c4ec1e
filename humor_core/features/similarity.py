"""WordNet similarity between set-up and punchline (Xie et al. 2021, equations 3 to 5).

The values equal NLTK's, which walks the graph again for every pair of senses. Here each sense's ancestors
are tabled once. Verbs share no root, so NLTK simulates one, a step above a sense's furthest ancestor.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import log
from typing import Any

import numpy as np

from humor_core.base.progress import Progress, no_progress
from humor_core.base.texts import Pair, Text
from humor_core.features.context import Context, Values
from humor_core.features.lexical import wordnet
from humor_core.features.lexical.words import content_words

ROOT = "*ROOT*"
DEPTHS = {"n": 19, "v": 13}
"""The depth of WordNet 3.0's taxonomies, the verbs' with their simulated root."""
NAMES = ("sim_lch", "sim_wup", "sim_path")
MAX_WORD_PAIRS = 1_000_000
"""Each word of one part is compared with each of the other. This many take seconds, and more get no value."""


@dataclass(frozen=True, slots=True)
class Sense:
    """A WordNet synset, with its ancestors tabled."""

    name: str
    min_depth: int
    depth: int
    """Nodes on the longest path to a root."""
    steps: dict[str, int]
    """Steps up to each ancestor, itself included."""
    subsumers: dict[str, tuple[int, int, int]]
    """Each ancestor's `min_depth`, `depth` and shortest distance, in the order in which NLTK prefers them."""


@dataclass(frozen=True, slots=True)
class Senses:
    """A word's senses of one part of speech."""

    senses: list[Sense]
    steps: dict[str, int]
    """The fewest steps from any of them to each ancestor."""


class Taxonomy:
    """WordNet's nouns and verbs. Each sense and each word is tabled when it is first needed."""

    def __init__(self, reader: Any) -> None:
        self.reader = reader
        self.sense = cache(self._sense)
        self.word = cache(self._word)

    def _sense(self, synset: Any) -> Sense:
        parents = [self.sense(parent) for parent in synset.hypernyms() + synset.instance_hypernyms()]
        name = synset.name()
        steps = {ancestor: count + 1 for ancestor, count in _nearest(parents).items() if ancestor != ROOT}
        steps[name] = 0
        if synset.pos() == "v":
            steps[ROOT] = max(steps.values()) + 1
        min_depth = min((parent.min_depth + 1 for parent in parents), default=0)
        depth = max((parent.depth for parent in parents), default=0) + 1
        subsumers = {name: (min_depth, depth, 0)}
        for ancestor in steps.keys() - {name, ROOT}:
            # The shortest way to an ancestor may go up past it and come back down.
            above = self.sense(self.reader.synset(ancestor))
            subsumers[ancestor] = above.min_depth, above.depth, _distance(above.steps, steps)
        if ROOT in steps:
            subsumers[ROOT] = 0, 1, steps[ROOT]
        ranked = dict(sorted(subsumers.items(), key=lambda item: (-item[1][0], item[0])))
        return Sense(name, min_depth, depth, steps, ranked)

    def _word(self, word: str) -> dict[str, Senses]:
        by_pos = {pos: [self.sense(synset) for synset in self.reader.synsets(word, pos)] for pos in DEPTHS}
        return {pos: Senses(senses, _nearest(senses)) for pos, senses in by_pos.items() if senses}

    def similarities(self, first: str, second: str) -> tuple[float, float, float, float]:
        """The best lch, wup and path from `first` to `second`, then wup the other way. 0 where none exists."""
        lch = wup = path = wup_back = 0.0
        second_word = self.word(second)
        for pos, senses in self.word(first).items():
            if pos in second_word:
                nodes = _distance(senses.steps, second_word[pos].steps) + 1
                lch, path = max(lch, -log(nodes / (2.0 * DEPTHS[pos]))), max(path, 1 / nodes)
                forth, back = _wu_palmer(senses.senses, second_word[pos].senses)
                wup, wup_back = max(wup, forth), max(wup_back, back)
        return lch, wup, path, wup_back

    def between(self, pair: Pair, aggregate: str = "best", progress: Progress = no_progress) -> np.ndarray:
        """lch, wup and path between the two parts, as the mean of both directions: (3,)."""
        setup, punchline = ([word for word in content_words(part) if self.word(word)] for part in pair)
        if not setup or not punchline:
            return np.zeros(3)
        if len(setup) * len(punchline) > MAX_WORD_PAIRS:
            return np.full(3, np.nan)
        table = np.empty((len(setup), len(punchline), 4))
        for row, first in enumerate(setup):
            progress(None, "comparing words in WordNet")
            table[row] = [self.similarities(first, second) for second in punchline]
        reduce = np.max if aggregate == "best" else np.mean
        return (reduce(table[..., :3], axis=1).mean(axis=0) + reduce(table[..., [0, 3, 2]], axis=0).mean(axis=0)) / 2


def _nearest(senses: Sequence[Sense]) -> dict[str, int]:
    """The fewest steps from any of the senses to each of their ancestors."""
    steps: dict[str, int] = {}
    for sense in senses:
        for ancestor, count in sense.steps.items():
            steps[ancestor] = min(count, steps.get(ancestor, count))
    return steps


def _distance(first: dict[str, int], second: dict[str, int]) -> int:
    """The shortest path through a common ancestor, from two tables of steps."""
    return min([first[ancestor] + second[ancestor] for ancestor in first.keys() & second.keys()])


def _wu_palmer(firsts: Sequence[Sense], seconds: Sequence[Sense]) -> tuple[float, float]:
    """The best Wu-Palmer similarity from a first sense to a second, and the best the other way.

    They differ because, among equally deep subsumers, NLTK prefers the first sense.
    """
    best = best_back = 0.0
    for first in firsts:
        above_first = first.subsumers
        for second in seconds:
            above_second = second.subsumers
            for ancestor in above_first:
                if ancestor in above_second:
                    break
            level, depth, distance = above_first[ancestor]
            forth = back = 2 * depth / (2 * depth + distance + above_second[ancestor][2])
            if first.min_depth == level and first.name in above_second:
                forth = 2 * first.depth / (2 * first.depth + above_second[first.name][2])
            if second.min_depth == level and second.name in above_first:
                back = 2 * second.depth / (2 * second.depth + above_first[second.name][2])
            if forth > best:
                best = forth
            if back > best_back:
                best_back = back
    return best, best_back


_taxonomy = cache(Taxonomy)


def compute(texts: Sequence[Text], context: Context) -> Values:
    """The three similarities between each text's set-up and punchline."""
    taxonomy = _taxonomy(wordnet.load(context.cache, context.progress))
    rows: list[np.ndarray] = []
    for text in texts:
        context.progress(len(rows) / len(texts), "comparing words in WordNet")
        rows.append(taxonomy.between(text.pair, context.options.aggregate, context.progress))
    return dict(zip(NAMES, np.reshape(rows, (-1, 3)).T, strict=True))
