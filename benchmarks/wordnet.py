"""The three WordNet measures against NLTK, called for each pair of senses and in each direction."""

import numpy as np

from benchmarks.measuring import real_pairs, timed
from humor_core.features.lexical import wordnet
from humor_core.features.similarity import Taxonomy
from humor_core.lab.store.settings import settings
from tests.twins import nltk_between

STEP = 50

pairs, reader = real_pairs(), wordnet.load(settings().cache)
taxonomy = Taxonomy(reader)
seconds, ours = timed(lambda: [taxonomy.between(pair) for pair in pairs])
nltk_between(reader, pairs[1])  # NLTK finds each taxonomy's depth once
its_seconds, theirs = timed(lambda: [nltk_between(reader, pair) for pair in pairs[::STEP]])
np.testing.assert_allclose(ours[::STEP], theirs, rtol=0, atol=1e-9)
scaled = its_seconds * len(pairs) / len(theirs)
print(f"ours, from cold tables: {seconds:.1f} s for {len(pairs):,} pairs")
print(
    f"NLTK: {its_seconds:.1f} s for {len(theirs)} of them, so {scaled:,.0f} s for all; we are {scaled / seconds:.0f}×"
)
