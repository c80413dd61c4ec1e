import random

import numpy as np
import pytest

from humor_core.corpus.duplicates import near_duplicates

ADDED = ["lol", "so", "true", "my", "dad", "told", "me", "this", "one", "today", "edit", "thanks", "classic", "sorry"]
FORMULAS = [
    "Knock knock. Who's there? Olive. Olive who? Olive next door.",
    "Knock knock. Who's there? Dishes. Dishes who? Dishes the plumber.",
    "Knock knock. Who's there? Tank. Tank who? You're welcome.",
    "What do you call a sleepy printer? A paper yawn.",
    "What do you call a nervous kettle? A steam wreck.",
    "What do you call a sleepy dragon? A snore hazard.",
    "How many dentists does it take to change a light bulb? Brace yourself.",
    "How many sailors does it take to change a light bulb? Knot many.",
    "How many poets does it take to change a light bulb? None.",
    "How many twins does it take to change a light bulb? Both.",
]


def repost(text, chance):
    """With a word dropped, a few words added, and other case and punctuation."""
    words = text.split()
    del words[chance.randrange(len(words))]
    added = chance.sample(ADDED, chance.randint(2, 3))
    words = chance.choice([added + words, words + added])
    return " ".join(word.strip(".,!?").upper() for word in words) + "!!"


@pytest.mark.parametrize(
    ("text", "copy"),
    [
        ("My ladder left me, and I have been down ever since.", "my ladder left me and I've been down ever since lol"),
        ("Моя лестница ушла от меня, и теперь я на самом дне.", "Ха! моя лестница ушла от меня и теперь я на дне"),
        ("मेरी सीढ़ी मुझे छोड़कर चली गई और अब मैं नीचे हूँ।", "मेरी सीढ़ी मुझे छोड़कर चली गई और मैं नीचे हूँ, सच में"),
        ("我的梯子昨天离开了我，从那以后我就一直很低落。", "哈哈，我的梯子离开了我，从那以后我就一直很低落"),
        ("บันไดของฉันทิ้งฉันไปเมื่อวานและฉันก็ตกต่ำตั้งแต่นั้นมา", "บันไดของฉันทิ้งฉันไปและฉันก็ตกต่ำตั้งแต่นั้นมา 555"),
        ("Ha!", "ha"),
    ],
)
def test_a_repost_is_found_in_any_script_and_a_shared_formula_is_not(text, copy):
    texts = [*FORMULAS, text, "我的猫昨天吃了三条鱼。", "😀", "🎉", copy]
    assert near_duplicates.clusters(texts).tolist() == [*range(len(texts) - 1), len(FORMULAS)]


@pytest.mark.parametrize(
    ("texts", "firsts"), [([], []), (["a"], [0]), (["a", "b", "A"], [0, 1, 0]), (["?", "!"], [0, 1])]
)
def test_very_few_texts(texts, firsts):
    assert near_duplicates.clusters(texts).tolist() == firsts


def random_texts(count, chance):
    return [" ".join(f"w{chance.randrange(3000)}" for _ in range(chance.randint(8, 20))) for _ in range(count)]


def test_the_search_finds_what_comparing_every_couple_finds():
    chance = random.Random(0)
    texts = [f"What do you call {text}" for text in random_texts(300, chance)]
    texts += [repost(text, chance) for text in texts[:60]]
    left, right = np.triu_indices(len(texts), 1)
    copies = near_duplicates._are_copies(
        near_duplicates._Words.of(texts, near_duplicates.no_progress), left, right, near_duplicates.no_progress
    )
    expected = np.arange(len(texts))
    expected[right[copies]] = left[copies]
    assert near_duplicates.clusters(texts).tolist() == expected.tolist() == [*range(300), *range(60)]


def test_a_joke_with_more_reposts_than_a_block_holds_is_one_cluster():
    chance = random.Random(0)
    joke = " ".join(f"j{at}" for at in range(25))
    texts = [repost(joke, chance) for _ in range(4 * near_duplicates.BLOCK)] + random_texts(2000, chance)
    assert sorted(set(near_duplicates.settled_clusters(texts).tolist())) == [
        0,
        *range(4 * near_duplicates.BLOCK, len(texts)),
    ]


def test_reposts_planted_among_real_jokes_are_found(real_data):
    chance = random.Random(0)
    texts = chance.sample((real_data / "imports/Jokes16000.txt").read_text(encoding="utf-8").splitlines(), 2000)
    firsts = near_duplicates.clusters(texts + [repost(text, chance) for text in texts[:100]])
    assert (firsts[:100] == firsts[2000:]).sum() >= 95
