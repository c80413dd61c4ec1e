"""The fuzzer's targets on seeded changes to their starting inputs, and on input that has broken them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from humor_core.base.errors import HumorError
from tests.fuzz.targets import TARGETS

PIECES = st.binary(max_size=4) | st.sampled_from([bytes([mark]) for mark in b'"[]{},;=.\n\t 1e-'])


@pytest.mark.parametrize("name", TARGETS)
@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(data=st.data())
def test_changed_input_gives_a_result_or_an_error_for_the_user(name, data):
    content = data.draw(st.sampled_from(TARGETS[name].seeds))
    for _ in range(data.draw(st.integers(1, 4))):
        start, dropped = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 6))
        content = content[:start] + data.draw(PIECES) + content[start + dropped :]
    TARGETS[name](content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("spec", b"systems = 5"),
        ("spec", b"seeds = [" + b"1" * 5000 + b"]"),
        ("settings", b"seeds=" + b"[" * 2000),
        ("settings", b"seeds=" + b"1" * 5000),
    ],
    ids=["systems", "digits", "brackets", "digits in a setting"],
)
def test_input_that_once_crashed_is_refused(name, content):
    with pytest.raises(HumorError):
        TARGETS[name].parse(content)
