"""The form's five questions, with their fields, and where each of a spec's problems is shown."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from humor_core import specs
from humor_core.lab.experiments.submit.form_choices import Offer, OfferedTarget
from humor_core.specs.spec import DEFAULT_FOLDS
from humor_core.specs.targets import KINDS
from webapp.spec_form import editing, fields, labels, systems, widgets
from webapp.spec_form.available import Available
from webapp.spec_form.draft import Draft
from webapp.spec_form.fields import Field, Group, Turn
from webapp.spec_form.widgets import Choice, Select, Ticks


class Fault(NamedTuple):
    anchor: str
    where: str
    message: str
    is_in_toml: bool


@dataclass
class Layout:
    data: Group
    targets: Group
    test: Group
    systems: Group
    claims: Group
    queue: Group

    def sections(self) -> list[Group]:
        return [self.data, self.targets, self.test, self.systems, self.claims, self.queue]

    def fields(self) -> list[Field]:
        return [field for section in self.sections() for field in section.fields()]

    def show(self, problems: Mapping[str, str]) -> list[Fault]:
        """Put each problem at the field, or else the group, whose key comes nearest to its own."""
        at_place: dict[str, list[tuple[Field | Group, str]]] = defaultdict(list)
        for section in self.sections():
            for group in section.groups():
                for place in group.places:
                    at_place[place].append((group, group.title))
                for field in (*group.main, *group.more):
                    owner = next((f"{own.title}: " for own in section.parts if group in own.groups()), "")
                    for place in field.places:
                        at_place[place].append((field, owner + field.label))
        faults = []
        for key, problem in problems.items():
            place = max((own for own in at_place if not own or f"{key}.".startswith(f"{own}.")), key=len)
            # A key that has no field, such as a mistyped one, can only be put right in the TOML.
            rest = key[len(place) :].lstrip(".") if isinstance(at_place[place][0][0], Group) else ""
            message = f"In the TOML, “{rest}”: {problem}" if rest else labels.of_problem(problem)
            for holder, where in at_place[place]:
                if message not in holder.errors:
                    holder.errors.append(message)
                    faults.append(Fault(holder.name, where, message, is_in_toml=bool(rest)))
        return faults


def build(draft: Draft, available: Available) -> Layout:
    """Make a field for every key, even one that does not apply now, since it may have when the page was drawn."""
    own = fields.of_options(specs.Evaluation, draft.evaluation, "evaluation.", ["evaluation"])
    entries = [systems.group(draft, position, available) for position in range(len(draft.systems))]
    claims = [_claim(draft, position, available.offer) for position in range(len(draft.claims))]
    name = fields.of_key(draft.raw, "name", "", widgets.Text(), label="Name of the experiment", places=["name"])
    return Layout(
        Group("data", "Which data?", [_dataset(draft, available)]),
        _targets(draft, available.offer, own),
        _test(draft, available, own),
        Group("systems", "Which systems?", [_controls(draft, available.offer, own)], parts=entries, places=["systems"]),
        Group("claims", "What do you claim?", parts=claims, places=["claims"]),
        Group("queue", "The spec", [name], places=[""]),
    )


def _dataset(draft: Draft, available: Available) -> Field:
    choices = [Choice(own.name, own.name, f"{own.examples:,} examples", "In this lab") for own in available.datasets]
    choices += [Choice(name, name, group="Fetched when you queue") for name in available.fetchable]
    offer = available.offer
    sizes = ", ".join(f"{size:,} in {name}" for name, size in offer.splits.items())
    help = f"{'Set-ups with punchlines' if offer.has_pairs else 'Whole texts'}: {sizes}" if offer.examples else ""
    if draft.dataset in available.fetchable:
        help = "This lab does not have it yet, and fetches it when you queue"
    none = [] if draft.dataset else [Choice(None, "Choose one")]
    return fields.of_key(draft.raw, "dataset", "", Select(none + choices), help=help, places=["dataset"])


def _targets(draft: Draft, offer: Offer, own: dict[str, Field]) -> Group:
    choices = [
        Choice(name, labels.of_column(name), _kind_note(draft, offer, target)) for name, target in offer.targets.items()
    ]
    targets = Field(
        "targets",
        "Targets",
        Ticks(choices),
        draft.targets,
        lambda chosen: editing.choose_targets(draft, chosen, offer),
        help="Each system predicts those that it can",
        turn=Turn.TARGETS,
    )
    if offer.examples and not choices:
        targets.help = "This dataset has no column with two or more values to predict. Import one that has."
    given = own["kinds"].value if isinstance(own["kinds"].value, dict) else {}
    kinds = [
        Field(
            f"kinds.{widgets.text_of(name)}",
            f"Read “{labels.of_column(name)}” as",
            Select([Choice(None, "Its values suggest"), *(Choice(kind.name, kind.label) for kind in KINDS.values())]),
            given.get(name),
            partial(editing.choose_kind, draft, name),
            help="Choose where the values mislead, as codes for classes do",
            applies=name.startswith("extra.") or name == "rating",
            is_set=name in given,
            places=["evaluation.kinds", f"evaluation.kinds.{name}"] if name in given else [],
        )
        for name in dict.fromkeys([*draft.targets, *given])
    ]
    within, zero_fill = own["compare_within"], own["zero_fill"]
    within.widget = Select([Choice(None, "Nothing"), *(Choice(own, labels.of_column(own)) for own in offer.groupings)])
    within.help = "Also score how often it tells which of two examples of a group is the funnier"
    within.applies = draft.may_predict_numbers(offer) and bool(offer.groupings)
    zero_fill.help = "Such scores mostly measure detection"
    zero_fill.applies = "rating" in draft.targets and "label" in offer.targets
    return Group("predict", "What to predict?", [targets], [*kinds, within, zero_fill])


def _kind_note(draft: Draft, offer: Offer, target: OfferedTarget) -> str:
    kind = KINDS.get(draft.kind_of(target.name, offer) or "")
    if kind is None or target.name == "label":
        return ""
    return kind.counted_label.format(target.classes) if kind.counted_label and kind.name == target.kind else kind.label


def _test(draft: Draft, available: Available, own: dict[str, Field]) -> Group:
    offer, evaluation = available.offer, draft.evaluation
    has_test_set = "train" in evaluation
    protocols = [
        Choice("folds", "Cross-validation", "each example is tested once"),
        Choice("splits", "A fixed test set", "train once, as shared tasks do"),
    ]
    protocol = Field(
        "protocol",
        "Protocol",
        widgets.Radios(protocols),
        "splits" if has_test_set else "folds",
        lambda chosen: editing.choose_protocol(draft, offer, has_test_set=chosen == "splits"),
        turn=Turn.PROTOCOL,
    )
    splits = [Choice(name, name, f"{size:,}" if size else "") for name, size in offer.splits.items()]
    of_key = partial(fields.of_key, evaluation, prefix="evaluation.")
    own["folds"] = of_key("folds", widget=widgets.Widget(), default=DEFAULT_FOLDS, places=["evaluation.folds"])
    own["splits"] = of_key("splits", widget=Ticks(splits), default=list(offer.splits), places=["evaluation.splits"])
    own["train"].widget, own["train"].label, own["train"].help = Select(splits), "Train on", ""
    own["folds"].help = "Each is held out in turn"
    share = Choice(editing.SHARE, "A share of training")
    for part, label, none, help in [
        ("test", "Test on", [], ""),
        ("dev", "Development rows", [Choice(None, "None")], "Held out for stacks, thresholds and curves"),
    ]:
        field, fraction = own[part], own[f"{part}_fraction"]
        field.label, field.help, field.widget = label, help, Select([*none, *splits, share])
        field.value = field.value or (editing.SHARE if fraction.is_set else None)
        field.put, field.turn = partial(editing.choose_part, draft, part), Turn.LIST
        fraction.help = "Of the training rows, between 0 and 1"
    others = _other_datasets(draft, available)
    own["test_on"].widget, own["test_on"].help = Ticks(others), "Other datasets, scored apart"
    for key in (*editing.FOLD_KEYS, *editing.SPLIT_KEYS):
        own[key].applies = has_test_set == (key in editing.SPLIT_KEYS) and not key.endswith("_fraction")
    own["splits"].applies &= len(splits) > 1
    own["test_on"].applies &= bool(others)

    _offer_metrics(own["metric"], draft, offer)
    rivals = [Choice(name, name) for name in (*draft.rows, *draft.controls(offer))]
    own["reference"].widget = Select([Choice(None, "The best baseline"), *rivals])
    own["reference"].help = "Each system gets a paired test against it. By default it is a trivial one"
    own["grouped"].help = "They stay on one side of the test, so that it does not leak"
    seeds = fields.of_key(draft.raw, "seeds", "", widgets.Values(), default=[0], places=["seeds"])
    seeds.help = "Each repeats the whole test, as in 0, 1, 2"
    first = ("folds", "splits", "train", "test", "test_fraction", "dev", "dev_fraction", "metric")
    more = [own["reference"], seeds, own["grouped"], own["test_on"]]
    return Group("test", "How to test?", [protocol, *(own[key] for key in first)], more, places=["evaluation"])


def _other_datasets(draft: Draft, available: Available) -> list[Choice]:
    """A dataset's name alone means its split `test`, or else all of it."""
    choices, chosen = [], widgets.as_list(draft.evaluation.get("test_on"))
    for dataset in available.datasets:
        names = [split.split for split in dataset.splits]
        whole = Choice(dataset.name, dataset.name, "test" if "test" in names else "all of it")
        parts = [Choice(own, dataset.name, name) for name in names if (own := f"{dataset.name}:{name}") in chosen]
        if dataset.name != draft.dataset:
            choices += parts if parts and dataset.name not in chosen else [whole, *parts]
    return choices


def _offer_metrics(metric: Field, draft: Draft, offer: Offer) -> None:
    names = [name for kind in draft.kinds(offer) & KINDS.keys() for name in KINDS[kind].metrics]
    choices = [Choice(name, label) for name, label in labels.METRICS.items() if name in (*names, metric.value)]
    if not names:
        choices = [Choice("accuracy" if metric.value == "pair_accuracy" else metric.value, "RMSE")]
    if draft.evaluation.get("compare_within"):
        choices.append(Choice("pair_accuracy", "Pair accuracy"))
    metric.widget, metric.applies = Select(choices), len(choices) > 1
    is_mixed = names and draft.may_predict_numbers(offer)
    metric.help = "A number is compared by RMSE" if is_mixed else "The table shows the others too"


def _controls(draft: Draft, offer: Offer, own: dict[str, Field]) -> Field:
    names = ", ".join(draft.controls(offer))
    own["controls"].help = "They show how far one gets with no sense of humor" + (f": {names}" if names else "")
    return own["controls"]


def _claim(draft: Draft, position: int, offer: Offer) -> Group:
    claim, place = draft.claims[position], f"claims.{position + 1}"
    own = fields.of_options(specs.Claim, claim, f"claims.{position}.", [place])
    rows = [Choice(name, name) for name in dict.fromkeys([*draft.rows, *draft.controls(offer)])]
    own["text"].label = "In your words"
    own["system"].widget = Select(rows)
    own["beats"].widget = Ticks(
        [row for row in rows if row.value != claim.get("system") or row.text in own["beats"].texts]
    )
    own["beats"].label = "Beats each of"
    own["feature"].widget = Select([Choice(name, labels.of_column(name)) for name in editing.claimable_features(draft)])
    own["feature"].label = "Higher in jokes"
    own["feature"].applies = "feature" in claim
    own["system"].applies = own["beats"].applies = "feature" not in claim
    return Group(f"claims.{position}", f"Claim {position + 1}", list(own.values()), places=[place])
