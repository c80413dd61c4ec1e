"""The form's words for a spec's keys and values. Any other key is labelled by its title, or else by its own name."""

import re

LABELS = {
    "C": "Cost of an error, C",
    "aggregate": "Word pairs",
    "alpha": "Penalty, alpha",
    "chat": "Chat template",
    "class_weight": "Class weights",
    "column": "Predictions",
    "compare_within": "Rank within",
    "controls": "Add trivial baselines",
    "cuda_graphs": "CUDA graphs",
    "cues": "Surface cues",
    "dev_fraction": "Development share",
    "grouped": "Keep together",
    "high": "Upper threshold",
    "importance": "Feature importance",
    "low": "Lower threshold",
    "max_length": "Longest text",
    "max_tokens": "Longest reply",
    "metric": "Compare systems by",
    "min_leaf_rows": "Fewest rows in a leaf",
    "naive_bayes": "Naive Bayes weights",
    "of": "Parts to encode",
    "published": "Published figures",
    "published_by": "Published by",
    "reference": "Test against",
    "search": "Tune",
    "search_on": "Tune on",
    "server": "Use the server",
    "splits": "Splits to pool",
    "sweep": "Sweep",
    "targets": "Predicts",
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
    "members": "The systems whose predictions it combines",
    "of": "Each part gets a vector of its own",
    "published": "They are shown beside yours. Name a metric such as f1, accuracy or rmse",
    "search": "Still one row in the table: each run picks the best of these values, without its test rows",
    "sweep": "A row in the table for each value. Separate them by commas, as in 0.1, 1, 10",
}
"""Where a key's own description speaks of TOML."""

VALUES: dict[tuple[str, object], str] = {
    ("class_weight", None): "None",
    ("class_weight", "balanced"): "Balanced",
    ("grouped", True): "Groups and copies",
    ("grouped", "similar"): "Near-duplicates too",
    ("grouped", False): "Nothing",
    ("kernel", "rbf"): "RBF",
    ("kernel", "linear"): "Linear",
    ("of", "setup"): "set-up",
    ("of", "span"): "marked words",
    ("search_on", "dev"): "The development rows",
    ("search_on", "folds"): "Folds of the training rows",
}

METRICS = {"accuracy": "Accuracy", "f1": "F1", "f1_macro": "Macro F1", "f1_micro": "Micro F1"}

ADVICE = {
    r"Use train and test with dev or dev_fraction": "Under “How to test”, choose a fixed test set and development rows",
    r"Only the command line takes folders\.": "Give a name such as google-bert/bert-base-uncased.",
    r"must be listed above this system, or name its experiment": "is not a system above this one. Choose another",
    r"[Gg]ive evaluation\.kinds = \{.*?\}": "choose that kind under “What to predict”",
    r'Give compare_within = "group_id", or extra\.COLUMN': "Choose them under “Rank within”",
    r'Set kernel = "linear"': "Choose the linear kernel",
    r"needs a list of values for each option, such as .*": "needs values for each option, such as 0.1, 1, 10",
    r"neither the method nor its features have this key": "choose one of its options for these values",
}
"""What a message tells the author of a file to write, and what to do in the form instead."""
_KEY = re.compile(r"(?<![\w'./-])(?:evaluation\.)?([a-z]+(?:_[a-z]+)+)(?![\w'/-])")


def label(key: str) -> str:
    return LABELS.get(key) or key[:1].upper() + key[1:].replace("_", " ")


def of_value(key: str, value: str | float | bool | None) -> str:
    if (key, value) in VALUES:
        return VALUES[key, value]
    return "Default" if value is None else ("Yes" if value else "No") if isinstance(value, bool) else str(value)


def of_column(name: str) -> str:
    special = {"label": "Joke or not", "rating": "Rating", "group_id": "Each group"}
    if name.startswith("share."):
        return f"Share of {name.removeprefix('share.')}"
    return special.get(name) or name.removeprefix("extra.")


def of_problem(problem: str) -> str:
    """As a sentence that names fields by their labels."""
    for written, instead in ADVICE.items():
        problem = re.sub(written, instead, problem)
    problem = _KEY.sub(lambda match: f"“{LABELS[match[1]]}”" if match[1] in LABELS else match[0], problem)
    return problem[:1].upper() + problem[1:] + ("" if problem.endswith(".") else ".")
