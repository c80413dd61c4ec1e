"""The form's words for a spec's keys and values. Any other key is labelled by its title, or else by its own name."""

from collections.abc import Iterable

from humor_core.base import wording
from humor_core.specs import titles
from webapp.spec_form.widgets import Choice

LABELS = {
    "C": "Cost of an error, C",
    "aggregate": "Word pairs",
    "alpha": "Penalty, alpha",
    "break_down_by": "Break down by",
    "chat": "Chat template",
    "class_weight": "Class weights",
    "column": "Predictions",
    "compare_within": "Rank within",
    "controls": "Add controls",
    "cuda_graphs": "CUDA graphs",
    "cues": "Surface cues",
    "dev_fraction": "Development share",
    "fit_on": "Learn the weights on",
    "grouped": "Keep together",
    "high": "Upper threshold",
    "importance": "Feature importance",
    "layer_decay": "Rate from layer to layer",
    "low": "Lower threshold",
    "mark_span": "Show the marked words",
    "masked_epochs": "Masked-word epochs",
    "masked_learning_rate": "Masked-word learning rate",
    "masked_on": "Masked-word data",
    "max_length": "Longest text",
    "max_tokens": "Longest reply",
    "metric": "Compare systems by",
    "min_leaf_rows": "Fewest rows in a leaf",
    "naive_bayes": "Naive Bayes weights",
    "of": "Parts to encode",
    "on": "Tested on",
    "options": "The feature's options",
    "published": "Published figures",
    "published_by": "Published by",
    "reference": "Test against",
    "search": "Tune",
    "search_on": "Tune on",
    "server": "Use the server",
    "shrink": "Stay near the average",
    "splits": "Splits to pool",
    "sweep": "Sweep",
    "targets": "Predicts",
    "alter": "Also test on altered texts",
    "test_fraction": "Test share",
    "test_on": "Also test on",
    "train_fraction": "Training share",
    "tune": "Tune the thresholds",
    "tune_threshold": "Tune the threshold",
    "vectors": "Word vectors",
    "warmup": "Warm-up",
    "zero_fill": "Non-jokes are rated 0",
}

HELP = {
    "answers": "Each answer and what it stands for. By default Yes is 1 and No is 0, or the answers are the classes",
    "class_weight": "Balanced, each class weighs the same. That helps when one is rare",
    "column": "The column or imported feature that holds them, one for each target",
    "features": "The numbers that it learns from",
    "kernel": "A linear one scales to any size",
    "masked_on": "Datasets, separated by commas. Name one split as in jokes:train. By default the training texts",
    "members": "The systems whose predictions it combines",
    "of": "Each part gets a vector of its own",
    "published": "They are shown beside yours. Name a metric such as f1, accuracy or rmse",
    "search": "Still one row in the table: each run picks the best of these values, without its test examples",
    "sweep": "A row in the table for each value. Separate them by commas, as in 0.1, 1, 10",
    "template": "With {text}, {setup}, {punchline}, {span}, {answers}, {class}, or a column as in {extra.topic}",
}
"""The help for the keys whose description in their options class speaks of TOML."""

VALUES: dict[tuple[str, object], str] = {
    ("class_weight", None): "None",
    ("class_weight", "balanced"): "Balanced",
    ("fit_on", "dev"): "The development examples",
    ("fit_on", "folds"): "Folds of the training examples",
    ("grouped", True): "Groups and copies",
    ("grouped", "similar"): "Near-duplicates too",
    ("grouped", False): "Nothing",
    ("kernel", "rbf"): "RBF",
    ("kernel", "linear"): "Linear",
    ("of", "setup"): "set-up",
    ("of", "span"): "marked words",
    ("search_on", "dev"): "The development examples",
    ("search_on", "folds"): "Folds of the training examples",
}

FIXES = {
    "choose_kind": "choose that kind under “What to predict”",
    "dev_rows": "Under “How to test”, choose a fixed test set and development examples",
    "group_similar": "clone the experiment, and choose “Near-duplicates too” under “Keep together”",
    "hub_name": "Give a name such as google-bert/bert-base-uncased",
    "linear_kernel": "Choose the linear kernel",
    "member_above": "is not a system above this one. Choose another",
    "pair_groups": "Choose them under “Rank within”",
    "sweep_option": "choose one of its options for these values",
    "sweep_values": "values for each option, such as 0.1, 1, 10",
}
"""What to do in the form, by the key of a fix that tells the author of a file what to write."""


def label(key: str) -> str:
    """Return the label of a spec's key."""
    return LABELS.get(key) or key[:1].upper() + key[1:].replace("_", " ")


def of_value(key: str, value: str | float | bool | None) -> str:
    """Return the label of one of a key's values."""
    if (key, value) in VALUES:
        return VALUES[key, value]
    return "Default" if value is None else ("Yes" if value else "No") if isinstance(value, bool) else str(value)


def column_choices(names: Iterable[str], group: str = "") -> list[Choice]:
    return [Choice(name, titles.column(name), group=group) for name in names]


def feature_choices(names: Iterable[str]) -> list[Choice]:
    return [Choice(name, titles.feature(name)) for name in names]


def of_message(message: str) -> str:
    """Word a message with the form's labels for a spec's keys, and the form's fixes."""
    return wording.for_spec_form(message, lambda key: FIXES.get(key) or f"“{label(key)}”")


def of_problem(problem: str) -> str:
    """Word a spec's problem as a sentence."""
    problem = of_message(problem)
    return problem[:1].upper() + problem[1:] + ("" if problem.endswith(".") else ".")
