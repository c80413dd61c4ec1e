"""The parts that sentences on results share, so that a figure reads the same wherever it stands."""

from collections.abc import Sequence

from humor_core.base.rounding import fixed, significant
from humor_core.evaluation.result import FEWEST_GROUPS, LEVEL, Comparison


def p_value(p: float) -> str:
    """A p-value with two digits, or with as many more as it takes to see its side of the level."""
    if p < 0.001:
        return "p < 0.001"
    texts = (significant(p, digits) for digits in range(2, 14))
    return f"p = {next((text for text in texts if float(text) != LEVEL), LEVEL)}"


def p_of(p: float, unadjusted: float) -> str:
    """The p-value that decides a verdict, named as corrected if it is."""
    return p_value(p) if p == unadjusted else f"corrected {p_value(p)}"


def p_with_unadjusted(p: float, unadjusted: float) -> str:
    """`p_of`, and the unadjusted value too if only the correction keeps it from being a finding."""
    return p_of(p, unadjusted) + (f" ({p_value(unadjusted)} before correction)" if unadjusted < LEVEL <= p else "")


def difference_of(test: Comparison) -> str:
    """A comparison's difference with its interval, as in "+0.250 [+0.110, +0.390]"."""
    ends = "" if test.low is None or test.high is None else f" [{_signed(test.low)}, {_signed(test.high)}]"
    return _signed(test.difference) + ends


def evidence_of(test: Comparison) -> str:
    """A comparison's difference, interval and p-value, with what limits it."""
    parts = [f"difference {_signed(test.difference)}"]
    if test.low is not None and test.high is not None:
        parts.append(f"95% interval {_signed(test.low)} to {_signed(test.high)}")
    parts.append(p_with_unadjusted(test.p, test.p_unadjusted))
    if test.runs < test.planned_runs:
        parts.append(f"from {test.runs} of {test.planned_runs} runs")
    if test.differing_groups == 0:
        parts.append("with the same score on every test group")
    elif test.differing_groups < FEWEST_GROUPS:
        parts.append(f"from a difference on {only_groups(test.differing_groups)}, which is too little to tell")
    text = ", ".join(parts)
    if test.verdict != "no clear difference" or test.differing_groups < FEWEST_GROUPS:
        return text
    if test.detectable is None:
        return f"{text}. These data are too few to show a difference of any size"
    return f"{text}. These data could have shown a difference of about {about(test.detectable)}"


def about(size: float) -> str:
    """A size of effect, with two decimals or as many as it needs."""
    return fixed(size, 2) if size >= 0.02 else fixed(size, 3 if size >= 0.002 else 4)


def only_groups(count: int) -> str:
    return "only one test group" if count == 1 else f"only {count} test groups"


def joined(names: Sequence[str], most: int = 4) -> str:
    """Names as in "A, B and C". Of more than `most`, the rest are counted."""
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else names[0]


def _signed(value: float) -> str:
    return fixed(value, signed=True)
