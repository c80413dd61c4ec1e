"""The fuzzer's targets on seeded changes to their starting inputs, and on what the fuzzer has found."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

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
