"""The fields of a system, which come from its method's options and its features'."""

from collections.abc import Callable
from typing import Any

from humor_core.specs import catalog, parsing, titles
from humor_core.specs.methods import Weighted
from humor_core.specs.options import ImportedOptions, Options
from humor_core.specs.systems import Ensemble, FeatureSystem, System
from humor_core.specs.targets import kinds_for
from humor_core.specs.toml import Unvalidated
from webapp.spec_form import fields, labels, widgets
from webapp.spec_form.available import Available
from webapp.spec_form.draft import Draft, feature_name, method_of, options_of, scores_words, targets_of
from webapp.spec_form.fields import Field, Group, Turn
from webapp.spec_form.widgets import Choice

FIRST_OPTIONS = 3
"""So many of a method's own options are shown unfolded, in the order of its class."""
SHARED = {*System.model_fields, *FeatureSystem.model_fields, *Weighted.model_fields, "revision", "standardize"}
LISTS = ("features", "members", "column")


def group(draft: Draft, position: int, available: Available) -> Group:
    """Make the group of fields for the system at this position, with a part for each feature that has options."""
    entry, prefix = draft.systems[position], f"systems.{position}."
    method, options, rows = method_of(entry), options_of(entry), parsing.row_names(entry)
    places = list(dict.fromkeys([parsing.system_key(entry, position + 1), *(f"systems.{row}" for row in rows)]))
    by_key = fields.of_options(options, entry, prefix, places)
    del by_key["method"]
    by_key["name"].help = "Its row in the table"
    _offer_choices(by_key, draft, position, available)
    _hide_what_does_not_apply(by_key, draft, entry, available)
    features = entry["features"] if "features" in by_key and isinstance(entry.get("features"), list) else []
    parts = [_feature_group(features, at, prefix, places, available) for at in range(len(features))]
    by_key["sweep"] = _sweep(entry, prefix, places, by_key, parts)

    required = [key for key in by_key if key in options.model_fields and options.model_fields[key].is_required()]
    first = [key for key in by_key if key not in (*SHARED, *LISTS, "sweep") and by_key[key].applies][:FIRST_OPTIONS]
    main = list(dict.fromkeys(["name", *first, *required, "targets", "sweep"]))
    main.sort(key=lambda key: by_key[key].widget.look not in ("line", "select", "flag"))
    more = sorted((key for key in by_key if key not in main), key=lambda key: key in SHARED)
    more.sort(key=lambda key: by_key[key].widget.look == "pairs")
    inputs = ", ".join(
        text if key == "members" else titles.feature_in_words(text)
        for key in LISTS
        if key in by_key
        for text in by_key[key].texts
        if not text.startswith("{")
    )
    summary = method.summary if method else "Its method is not installed"
    return Group(
        f"systems.{position}",
        widgets.text_of(entry.get("name")) or f"System {position + 1}",
        [by_key[key] for key in main],
        [by_key[key] for key in more],
        note=summary + (f": {inputs}" if inputs else "") + (f". {len(rows)} rows" if len(rows) > 1 else ""),
        parts=[part for part in parts if part.main],
        places=places,
    )


def _offer_choices(by_key: dict[str, Field], draft: Draft, position: int, available: Available) -> None:
    """Give menus to the fields whose values come from the dataset or the spec, such as features and members."""
    offer, entry = available.offer, draft.systems[position]
    imported = [Choice(name, name, group="Imported features") for name in offer.imported]

    def columns(names: list[str]) -> list[Choice]:
        return labels.column_choices((name for name in names if name not in targets_of(entry)), "The dataset's columns")

    computed = [
        Choice(feature.name, titles.feature(feature.name), feature.summary, "Computed by the lab")
        for feature in catalog.features().values()
        if (available.suits(feature) and feature.of_words == scores_words(entry)) or feature.name in draft.features
    ]
    of_texts = [] if scores_words(entry) else [*imported, *columns(offer.numbers)]
    above = [
        Choice(row, row, group="In this experiment")
        for other in draft.systems[:position]
        for row in parsing.row_names(other)
    ]
    earlier = [
        Choice({"system": old.system, "experiment": old.experiment}, old.system, f"experiment {old.experiment}", title)
        for old in offer.earlier
        if (title := f"{old.experiment}. {old.experiment_name}")
    ]
    pickers = {
        "features": widgets.Picks([*computed, *of_texts], "feature"),
        "members": widgets.Picks([*above, *earlier], "member"),
        "column": widgets.Picks([*columns(offer.columns), *imported], "column"),
    }
    for key, picker in pickers.items():
        if key in by_key and isinstance(by_key[key].widget, widgets.Values):
            by_key[key].widget, by_key[key].turn = picker, Turn.LIST
            by_key[key].put = lambda value, key=key: entry.update({key: value})  # type: ignore[misc]
    able = [
        name for name in dict.fromkeys([*draft.targets, *offer.targets]) if draft.takes(method_of(entry), name, offer)
    ]
    able = [name for name in able if name in draft.targets] if by_key["targets"].value else able
    by_key["targets"].widget = widgets.Ticks(labels.column_choices(able))
    by_key["targets"].help = ""
    free = [key for key in by_key if key not in options_of(entry).settled_keys]
    by_key["search"].widget = _table_of_values([Choice(key, by_key[key].label) for key in free])
    by_key["search"].applies = bool(free)
    by_key["published"].widget = widgets.Pairs(titles=("Metric", "Figure"))


def _hide_what_does_not_apply(by_key: dict[str, Field], draft: Draft, entry: Unvalidated, available: Available) -> None:
    kinds = {draft.kind_of(name, available.offer) for name in targets_of(entry)}
    numeric = set(kinds_for("regression"))
    has_classes, has_number = not kinds or not kinds <= numeric, bool(kinds & {*numeric, None})
    applies = {
        "targets": len(draft.targets) > 1 or not targets_of(entry),
        "zero_fill": "rating" in targets_of(entry) and "label" in available.offer.targets,
        "search_on": bool(entry.get("search")),
        "published_by": bool(entry.get("published")),
        "class_weight": has_classes,
        "alpha": has_number or "C" not in by_key,
        "regression_weight": has_classes and has_number,
        "cuda_graphs": available.has_gpu,
        "mark_span": available.offer.has_spans and not scores_words(entry),
        "masked_learning_rate": bool(entry.get("masked_epochs")),
        "masked_on": bool(entry.get("masked_epochs")),
        "folds": entry.get("fit_on") != "dev",
    }
    for key in applies.keys() & by_key.keys():
        by_key[key].applies = applies[key]
    by_key["targets"].is_set = False  # "What to predict" shows it


def _feature_group(features: list[Any], at: int, prefix: str, places: list[str], available: Available) -> Group:
    """Make the fields for the options of the feature at position `at` of a system's `features`."""
    name = feature_name(features[at])
    feature = catalog.features().get(name)
    options = feature.options if feature else Options if name.startswith("extra.") else ImportedOptions
    use = dict(features[at]) if isinstance(features[at], dict) else {"name": features[at]}
    places = [f"{place}.features.{name}" for place in places]
    by_key = fields.of_options(options, use, f"{prefix}features.{at}.", places)

    def writing_back(put: Callable[[Any], None]) -> Callable[[Any], None]:
        def put_and_write(value: Any) -> None:
            put(value)
            features[at] = use if len(use) > 1 else name

        return put_and_write

    for field in by_key.values():
        field.put = writing_back(field.put)
    if "precision" in by_key:
        by_key["precision"].applies = available.has_gpu
    if "vectors" in by_key:
        files = [Choice(value, file) for value, file in available.vector_files.items()]
        by_key["vectors"].widget = widgets.Select([Choice(None, "GloVe 6B 50d, from the hub"), *files])
        by_key["vectors"].help = "Upload other files under the list of systems"
    return Group(f"{prefix}features.{at}", titles.feature_in_words(widgets.text_of(name)), list(by_key.values()))


def _sweep(entry: Unvalidated, prefix: str, places: list[str], by_key: dict[str, Field], parts: list[Group]) -> Field:
    """Make a system's field for its sweep. A swept option's field is hidden, and its problems are shown here."""
    fixed = ("name", "targets", "revision", "vectors", "search_on", "published_by", "importance")
    swept = entry["sweep"] if isinstance(entry.get("sweep"), dict) else {}
    keyed = [*by_key.items(), *((field.name.rpartition(".")[2], field) for part in parts for field in part.main)]
    keys: dict[str, Choice] = {}
    places = [f"{place}.sweep" for place in places]
    for key, field in keyed:
        if key not in fixed and field.applies and field.widget.look in ("line", "select", "flag"):
            keys.setdefault(key, Choice(key, field.label))
        if key in swept and (key not in by_key or field is by_key[key]):
            places, field.places, field.applies = places + field.places, [], False
    widget = _table_of_values(list(keys.values()))
    return fields.of_key(entry, "sweep", prefix, widget, help=labels.HELP["sweep"], places=places, applies=bool(keys))


def _table_of_values(keys: list[Choice]) -> widgets.Pairs:
    return widgets.Pairs(widgets.Values(), keys, ("Option", "Values"))


def uses_vectors(draft: Draft) -> bool:
    """Whether any of the draft's features reads word vectors."""
    used = [catalog.features().get(name) for name in draft.features]
    return any(feature and "vectors" in feature.options.model_fields for feature in used)


def method_choices(draft: Draft, available: Available) -> list[Choice]:
    """Return the methods that can predict one of the targets. The controls are last, since submission adds them."""
    choices = []
    for method in sorted(catalog.methods().values(), key=lambda method: method.control is not None):
        kind = "Ensembles" if issubclass(method.options, Ensemble) else "Methods"
        if draft.kinds(available.offer) & set(method.kinds):
            title, kind = (
                (method.control.title, "Controls") if method.control else (method.name.replace("_", " "), kind)
            )
            choices.append(Choice(method.name, title, method.summary, kind))
    return choices
