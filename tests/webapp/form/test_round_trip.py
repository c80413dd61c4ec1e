"""Any valid spec survives the form and its TOML unchanged."""

import tomllib

import pytest
import tomlkit
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from humor_core import specs
from humor_core.base.errors import SpecError
from humor_core.lab.experiments.submit import recipes
from humor_core.specs import catalog, parsing
from humor_core.specs.targets import CHOOSABLE_KINDS
from tests.forms import ADDRESS, Form, Serverless
from webapp.spec_form.draft import Draft

AWKWARD = ["a, b", '"q"', "1", "true", "[x]", "<b>&amp;", "é😀", "a.b", "C=1 (x)", "a\\b", "#", "{x}", "it's", ":share"]
NAMES = st.sampled_from(AWKWARD) | st.text("abXY 0,.'\"=<é", min_size=1, max_size=6).map(lambda text: f"n{text}n")
TEXTS = NAMES | st.sampled_from([" query: ", "two\nlines {text}", "\n{text}\t"])
TARGETS = st.sampled_from(["label", "rating", "extra.votes", "extra.a, b", "share.votes_no"])


def values(key, schema):
    """Valid values of an option, from its schema, so that a new option is covered with no edit here."""
    if "anyOf" in schema:
        return st.one_of([values(key, option) for option in schema["anyOf"] if option.get("type") != "null"])
    if listed := schema.get("enum") or [schema[keyword] for keyword in ["const"] if keyword in schema]:
        return st.sampled_from(listed)
    low, high = schema.get("minimum", schema.get("exclusiveMinimum", -9)), schema.get("maximum", 0.99)
    match schema.get("type"):
        case "boolean":
            return st.booleans()
        case "integer":
            return st.integers(low, schema.get("maximum", 500))
        case "number":
            return st.floats(low, high, exclude_min="exclusiveMinimum" in schema)
        case "array":
            return st.lists(values(key, schema["items"]), min_size=1, max_size=3, unique=True)
        case "object":
            inner = schema.get("additionalProperties") or next(iter(schema["patternProperties"].values()))
            return st.dictionaries(NAMES, values(key, inner), min_size=2, max_size=3)
    return TEXTS if key in ("prefix", "template", "instruction", "tag") else NAMES


def options(model, *left_out):
    schemas = {key: schema for key, schema in model.model_json_schema()["properties"].items() if key not in left_out}
    return {key: values(key, schema) for key, schema in schemas.items()}


def is_valid(raw):
    try:
        return specs.parse(raw)
    except SpecError:
        return False


def enrich(draw, raw, holder, choices):
    """Sets some of these keys, each if the spec stays valid with it."""
    for key, strategy in choices.items():
        if key not in holder and draw(st.booleans()):
            holder[key] = draw(strategy)
            if not is_valid(raw):
                del holder[key]


def draw_feature(draw):
    name = draw(st.sampled_from([*catalog.features(), "extra.length", "my, own"]))
    strategies = options(catalog.features()[name].options) if name in catalog.features() else {}
    chosen = draw(st.fixed_dictionaries({}, optional=strategies))
    return {"name": name, **chosen} if chosen else name


def draw_system(draw, raw, name):
    method = catalog.methods()[draw(st.sampled_from(list(catalog.methods())))]
    above = [row for entry in raw["systems"] for row in parsing.row_names(entry)]
    members = st.sampled_from([*above, {"system": "old, one", "experiment": 3}])
    needed = {
        "features": lambda: [draw_feature(draw) for _ in range(draw(st.integers(1, 3)))],
        "members": lambda: draw(st.lists(members, min_size=1, max_size=2)),
        "column": lambda: draw(st.sampled_from(["extra.mine", ["imported"]])),
        "model": lambda: draw(NAMES),
    }
    known = method.options.model_fields
    entry = {"name": name, "method": method.name} | {key: make() for key, make in needed.items() if key in known}
    raw["systems"].append(entry)
    if not is_valid(raw):
        raw["systems"][-1] = {"name": name, "method": "tfidf"}
        return
    strategies = options(method.options, "name", "method", "targets", "search", *needed)
    varied = {
        key: st.lists(strategies[key], min_size=1, max_size=2)
        for key in strategies
        if key not in ("published", "answers")
    }
    table = st.sampled_from(list(varied)).flatmap(lambda key: st.fixed_dictionaries({key: varied[key]}))
    enrich(draw, raw, entry, {"targets": st.lists(TARGETS, min_size=1, unique=True), "sweep": table, "search": table})
    enrich(draw, raw, entry, {key: strategies[key] for key in strategies if key not in entry.get("sweep", ())})


@st.composite
def valid_specs(draw):
    split, share = st.sampled_from(AWKWARD[:-1]), st.floats(0.01, 0.99)
    protocol = draw(st.sampled_from([{}, {"train": "train", "test": "test"}, {"train": "all", "test_fraction": 0.3}]))
    raw = {"name": draw(NAMES), "dataset": draw(st.just("texts") | NAMES), "evaluation": dict(protocol), "systems": []}
    if protocol:
        raw["evaluation"] |= draw(st.just({}) | st.fixed_dictionaries({"dev": split}) | st.just({"dev_fraction": 0.2}))
    for name in draw(st.lists(NAMES, min_size=1, max_size=3, unique=True)):
        draw_system(draw, raw, name)
    assume(spec := is_valid(raw))
    rows = st.sampled_from([system.name for system in spec.systems] + ["Random"])
    kinds = st.dictionaries(st.sampled_from(spec.targets), st.sampled_from(list(CHOOSABLE_KINDS)), min_size=1)
    within = st.sampled_from(["group_id", "extra.a, b"])
    special = {"compare_within": within, "kinds": kinds, "reference": rows, "dev_fraction": share}
    enrich(draw, raw, raw["evaluation"], special | options(specs.Evaluation, *special))
    # Choosing "No training" puts the pooled splits aside, so typing both at once cannot keep them.
    assume("splits" not in raw["evaluation"] or Draft(raw).protocol != "untrained")
    claims = [st.fixed_dictionaries({"text": NAMES, "system": rows, "beats": st.lists(rows, min_size=1, unique=True)})]
    if used := [use.name for system in spec.systems for use in system.used_features]:
        claims.append(st.fixed_dictionaries({"text": NAMES, "feature": st.sampled_from(used)}))
    seeds = st.lists(st.integers(0, 2**31 - 1), min_size=1, max_size=3, unique=True)
    enrich(draw, raw, raw, {"seeds": seeds, "claims": st.lists(st.one_of(claims), min_size=1, max_size=2)})
    return raw


def outline(raw):
    """No more than the buttons that add systems, features and claims would make."""

    def names(entry):
        return [use if isinstance(use, str) else use["name"] for use in entry["features"]]

    systems = [
        {"method": system["method"]} | ({"features": names(system)} if "features" in system else {})
        for system in raw["systems"]
    ]
    targets = [{"targets": system["targets"]} if "targets" in system else {} for system in raw["systems"]]
    claims = [{} for _ in raw.get("claims", ())]
    return {"systems": [system | more for system, more in zip(systems, targets, strict=True)], "claims": claims}


def meaning(raw):
    """The order in which boxes were ticked is not kept."""
    spec = specs.parse(raw).as_raw()
    uses = [use for system in spec["systems"] for use in system.get("features", ())]
    for holder in (spec["evaluation"], *spec["claims"], *uses):
        for key in {"beats", "test_on", "splits", "of"} & set(holder):
            holder[key].sort()
    return spec


@pytest.fixture(scope="module")
def site():
    return Serverless()


def assert_survives(site, raw):
    form = Form.of_spec(site, raw)
    assert form.errors == {}
    fields = [(name, value) for name, value in form.data() if name not in ("toml", "origin")]
    download = [("action", "download")]

    def downloaded(data):
        return {"evaluation": {}} | tomllib.loads(site.request("POST", ADDRESS, data=data + download).text)

    assert downloaded(form.data()) == downloaded(fields) == {"evaluation": {}} | raw
    # The fields alone hold all of it: typed into an empty outline, they give the same spec.
    typed = [(name, tomlkit.dumps(outline(raw)) if name == "spec" else value) for name, value in fields]
    assert meaning(downloaded(typed)) == meaning(raw)


@settings(derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck))
@given(raw=valid_specs())
def test_any_valid_spec_survives(site, raw):
    assert_survives(site, raw)


def test_an_answer_stays_a_text_or_a_number(site):
    system = {"name": "p", "method": "prompt", "model": "m", "answers": {"a": "1", "b": '"q"', "c": 1.5, "d": "true"}}
    assert_survives(site, {"name": "n", "dataset": "texts", "systems": [system]})


@pytest.mark.parametrize("name", recipes.RECIPES)
def test_a_shipped_recipe_survives(site, name):
    assert_survives(site, specs.read_toml(recipes.toml_of(name)))
