"""Near-duplicates: reposts that differ by case, signs or a few words.

A sparse top-n product over pairs of neighbouring words proposes a few candidates for each text, and `_are_copies`
judges them. Both steps take time in proportion to the number of words.
"""

import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
import regex
from rapidfuzz.distance import LCSseq
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sparse_dot_topn import sp_matmul_topn

from humor_core.base.progress import Progress, no_progress
from humor_core.corpus.duplicates.identity import identity

REWORDED_OVERLAP, REWORDED_IN_ORDER, ENDING_WORDS = 0.7, 0.6, 2
OVERLAP_WITH_ANOTHER_ENDING = 0.88
EDITED_OVERLAP, EDITED_WORDS = 0.62, 4
WORDS_COMPARED = 300
WORDS_SEARCHED = 40
"""Candidates are found by so many of a text's first words."""
CANDIDATES = 10
BLOCK = 50
"""Texts that share a commoner pair of words meet only in random blocks of this size, which keeps the time linear."""
UNSPACED_WORD = 4
"""A script without spaces is cut into overlapping pairs of letters, and one word touches about so many of them."""
ROUNDS = 5
CHUNK = 20_000

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = r"[\p{L}\p{M}\p{N}]"
_WORD = regex.compile(rf"[{_LETTER}--{_UNSPACED}]+", regex.V1)
_UNSPACED_LETTER = regex.compile(rf"[{_LETTER}&&{_UNSPACED}]", regex.V1)
_WORD_OR_LETTER = regex.compile(rf"({_WORD.pattern})|({_UNSPACED_LETTER.pattern})", regex.V1)
_UNSEEN = regex.compile(r"['’‘`´\p{Cf}\p{Variation_Selector}]")


def clusters(texts: Sequence[str], progress: Progress = no_progress) -> np.ndarray:
    """For each text, the position of the first text in its cluster: (texts,).

    Copies of copies are one cluster. Texts with one `identity` always are. Words are weighed by how rare they are
    among `texts`, so a formula that many of them share counts for little.
    """
    places: dict[str, int] = {}
    distinct = np.fromiter((places.setdefault(identity(text), len(places)) for text in texts), np.int64, len(texts))
    places.clear()
    _, firsts = np.unique(distinct, return_index=True)
    if len(firsts) < 2:
        return firsts[distinct]
    words = _Words.of([texts[at] for at in firsts.tolist()], progress)
    left, right = _candidates(words, progress)
    copies = _are_copies(words, left, right, progress)
    links = sparse.coo_array((np.ones(copies.sum(), bool), (left[copies], right[copies])), shape=(len(firsts),) * 2)
    component = connected_components(links, directed=False)[1][distinct]
    return np.unique(component, return_index=True)[1][component]


def settled_clusters(texts: Sequence[str], progress: Progress = no_progress) -> np.ndarray:
    """As `clusters`, but joined until their first texts are no copies of one another: (texts,).

    Dropping copies makes their words rarer, which may bring more copies to light, so the search is repeated.
    """
    firsts = np.arange(len(texts))
    for _ in range(ROUNDS):
        kept, cluster_of = np.unique(firsts, return_inverse=True)
        joined = kept[clusters([texts[at] for at in kept.tolist()], progress)]
        if (joined == kept).all():
            break
        firsts = joined[cluster_of]
    return firsts


def _cut(text: str) -> tuple[list[str], int]:
    """A text's words, and how many of them one dropped word may cost."""
    text = unicodedata.normalize("NFKC", _UNSEEN.sub("", text[: 20 * WORDS_COMPARED])).casefold()
    if text.isascii() or not _UNSPACED_LETTER.search(text):
        return _WORD.findall(text)[:WORDS_COMPARED], 1
    words, previous = [], ""
    for word, letter in _WORD_OR_LETTER.findall(text):
        if word or previous:
            words.append(word or previous + letter)
        previous = letter
    return words[:WORDS_COMPARED], UNSPACED_WORD


@dataclass
class _Words:
    """The words of many texts, in flat arrays."""

    ids: np.ndarray
    """All texts' words in a row, each as its place in the vocabulary."""
    starts: np.ndarray
    """Where each text's words begin in `ids`, and last where they all end: (texts + 1,)."""
    slack: np.ndarray
    """For each text, how many of its words one dropped word may cost."""
    vocabulary: int

    @classmethod
    def of(cls, texts: Sequence[str], progress: Progress) -> "_Words":
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        ids, starts, slack = array("i"), array("q", [0]), array("b")
        for done, text in enumerate(texts):
            if done % CHUNK == 0:
                progress(None, f"looking for near-duplicates: {done:,} texts read")
            words, text_slack = _cut(text)
            ids.extend(map(vocabulary.__getitem__, words))
            starts.append(len(ids))
            slack.append(text_slack)
        return cls(np.asarray(ids), np.asarray(starts), np.asarray(slack), len(vocabulary))

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def compare(self, first: int, second: int) -> tuple[int, bool]:
        """How many words two texts have in the same order, and whether either has the other's last words."""
        one, other = (self.ids[self.starts[at] : self.starts[at + 1]].tolist() for at in (first, second))
        ending = set(one[-ENDING_WORDS:]).issubset(other) or set(other[-ENDING_WORDS:]).issubset(one)
        return LCSseq.similarity(one, other), ending


def _candidates(words: _Words, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Couple each text with those that share most of its rare word pairs. Each couple comes once, the lower first."""
    shared = _word_pairs(words)
    texts, couples = shared.shape[0], [np.empty(0, np.int64)]
    transposed = shared.T.tocsr()
    for start in range(0, texts if shared.nnz else 0, CHUNK):
        progress(None, f"looking for near-duplicates: {start:,} texts searched")
        best = sp_matmul_topn(shared[start : start + CHUNK], transposed, top_n=CANDIDATES + 1).tocoo()
        searched, other = best.row.astype(np.int64) + start, best.col.astype(np.int64)
        couples.append((np.minimum(searched, other) * texts + np.maximum(searched, other))[searched != other])
    return np.divmod(np.unique(np.concatenate(couples)), texts)


def _word_pairs(words: _Words) -> sparse.csr_matrix:
    """Which texts hold which pairs of neighbouring words: (texts, blocks).

    A column is one pair in up to `BLOCK` texts. The rarer pairs weigh more.
    """
    texts = len(words.lengths)
    pairs = np.clip(words.lengths, 1, WORDS_SEARCHED) - 1
    rows = np.repeat(np.arange(texts, dtype=np.int32), pairs)
    at = np.arange(len(rows)) + np.repeat(words.starts[:-1] - (np.cumsum(pairs) - pairs), pairs)
    keys = words.ids[at].astype(np.int64) * words.vocabulary + words.ids[at + 1]
    order = np.random.default_rng(0).permutation(len(keys))
    order = order[np.argsort(keys[order], kind="stable")]
    _, first, holders = np.unique(keys[order], return_index=True, return_counts=True)
    rank = np.arange(len(order)) - np.repeat(first, holders)
    holders = np.repeat(holders, holders)
    kept = holders > 1
    columns = np.cumsum(rank[kept] % BLOCK == 0) - 1
    weights = np.log1p(texts / holders[kept]).astype(np.float32)
    return sparse.csr_matrix((weights, (rows[order][kept], columns)), shape=(texts, columns.max(initial=0) + 1))


def _are_copies(words: _Words, left: np.ndarray, right: np.ndarray, progress: Progress) -> np.ndarray:
    """Whether one text of each couple is the other reworded, or edited.

    Their overlap is the Dice coefficient of their sets of words, each weighed by its inverse document frequency.
    A reworded copy has a high overlap, the same ending, and most of its words in the same order. In an edited copy,
    all but one word of the shorter text stand in order in the longer. Two jokes of one formula are neither: each has
    words of its own, and above all in its punchline.
    """
    overlap = _overlap(words, left, right, progress)
    close = np.flatnonzero(overlap >= EDITED_OVERLAP)
    left, right = left[close], right[close]
    in_order, ending = np.array(list(map(words.compare, left.tolist(), right.tolist()))).reshape(-1, 2).T
    shorter = np.minimum(words.lengths[left], words.lengths[right])
    slack = np.minimum(words.slack[left], words.slack[right])
    needed = np.where(ending, REWORDED_OVERLAP, OVERLAP_WITH_ANOTHER_ENDING)
    reworded = (overlap[close] >= needed) & (in_order >= np.maximum(REWORDED_IN_ORDER * shorter, 3))
    edited = in_order >= np.maximum(shorter - slack, EDITED_WORDS + slack - 1)
    copies = np.zeros(len(overlap), bool)
    copies[close] = reworded | edited
    return copies


def _overlap(words: _Words, left: np.ndarray, right: np.ndarray, progress: Progress) -> np.ndarray:
    """Each couple's Dice coefficient of their sets of words, weighed by inverse document frequency: (couples,)."""
    shape = (len(words.lengths), max(words.vocabulary, 1))
    has = sparse.csr_matrix((np.ones(len(words.ids), bool), words.ids.copy(), words.starts.copy()), shape=shape)
    has.sum_duplicates()
    # As scikit-learn smooths it.
    rarity = np.log((1 + shape[0]) / (1 + np.bincount(has.indices, minlength=shape[1]))).astype(np.float32) + 1
    totals, overlap = has @ rarity, np.empty(len(left))
    for start in range(0, len(left), CHUNK):
        progress(None, f"looking for near-duplicates: {start:,} of {len(left):,} couples compared")
        one, other = left[start : start + CHUNK], right[start : start + CHUNK]
        overlap[start : start + CHUNK] = 2 * (has[one].multiply(has[other]) @ rarity) / (totals[one] + totals[other])
    return overlap
