import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humor_core.lab.experiments.submit import recipes
from humor_core.specs.toml import read_toml, update_toml, write_toml

TEXT = """\
# The main table
name = "mine"  # see the paper

# How to test
[evaluation]
folds = 3  # few, for speed

# The baseline
[[systems]]
name = "words"
method = "tfidf"
C = 1  # tuned

# Ours
[[systems]]
name = "svm"
method = "svm"

# The inputs
[[systems.features]]
name = "surprisal"  # in nats

# The end
"""


def updated(change, text=TEXT):
    change(raw := read_toml(text))
    new_text = update_toml(text, raw)
    assert read_toml(new_text) == raw
    return new_text


def test_a_changed_value_keeps_every_comment_in_place():
    assert updated(lambda raw: raw["systems"][0].update(C=2, name="terms")) == (
        TEXT.replace("C = 1", "C = 2").replace("words", "terms")
    )
    assert updated(lambda raw: raw["systems"][1]["features"][0].update(name="glove")) == TEXT.replace(
        "surprisal", "glove"
    )


def test_a_new_key_goes_above_the_comment_of_the_next_table():
    assert updated(lambda raw: raw["evaluation"].update(metric="f1")) == TEXT.replace(
        "speed\n", 'speed\nmetric = "f1"\n'
    )
    assert updated(lambda raw: raw.update(seeds=[1, 2])) == TEXT.replace("paper\n", "paper\nseeds = [1, 2]\n")


def test_a_systems_comments_stay_and_go_with_it():
    baseline = TEXT[TEXT.index("# The baseline") : TEXT.index("# Ours")]
    assert updated(lambda raw: raw["systems"].pop(0)) == TEXT.replace(baseline, "")
    added = '[[systems]]\nname = "new"\n\n# Ours'
    assert updated(lambda raw: raw["systems"].insert(1, {"name": "new"})) == TEXT.replace("# Ours", added)


def test_a_system_that_was_typed_below_the_claims_keeps_its_comments():
    text = '[[systems]]\nname = "a"\n\n# Why\n[[claims]]\ntext = "b"\n\n# Late\n[[systems]]\nname = "c"  # mine\n'
    changed = updated(lambda raw: raw["systems"][1].update(C=2), text)
    assert all(comment in changed for comment in ("# Why", "# Late", "# mine"))


def test_a_sweep_keeps_the_order_of_its_keys():
    text = '[[systems]]\nname = "a"  # mine\n[systems.sweep]\nC = [1]\n'
    changed = updated(lambda raw: raw["systems"][0].update(sweep={"alpha": [2], "C": [1]}), text)
    assert list(read_toml(changed)["systems"][0]["sweep"]) == ["alpha", "C"]


KEYS = st.sampled_from(["name", "text", "features", "sweep", "kinds", "a.b", "é \x1b\x85", ""])
VALUES = st.recursive(
    st.integers(0, 2) | st.sampled_from(["a", 'q"\n#\x7f\x85', True, 0.5]),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(KEYS, values, max_size=2),
    max_leaves=4,
)
TABLES = st.dictionaries(KEYS, VALUES, max_size=3)
SPECS = st.fixed_dictionaries(
    {"systems": st.lists(TABLES, max_size=3)},
    optional={"name": VALUES, "evaluation": TABLES.filter(bool), "claims": st.lists(TABLES, min_size=1, max_size=2)},
)
ODD_TEXTS = [
    'evaluation.kinds.name = 1  # dotted\nevaluation.text = 2\nsystems = [{ name = "a" }]',
    "[[systems]]  # apart\n[evaluation.kinds]\ntext = 1\n[[systems]]\n[evaluation]\nname = 2\n[systems.kinds]\n",
    "[[systems]]\r\n  # indented\r\n  sweep.name = [1]\r\n  sweep.text = [2]\r\n  [systems.kinds.text]\r\n",
    "systems = []  # none\n[evaluation]\n# empty",
]


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(text=st.sampled_from([TEXT, *ODD_TEXTS]) | SPECS.map(write_toml), raw=SPECS)
def test_any_text_is_updated_to_say_exactly_the_spec(text, raw):
    assert read_toml(write_toml(raw)) == raw
    assert {"evaluation": {}} | read_toml(update_toml(text, raw)) == {"evaluation": {}} | raw


@pytest.mark.parametrize("name", recipes.RECIPES)
def test_a_recipe_keeps_its_text_but_for_the_change(name):
    text = recipes.toml_of(name)
    assert updated(lambda raw: raw.update(name="new"), text) == text.replace(f'name = "{name}"', 'name = "new"', 1)
