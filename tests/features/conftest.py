import pytest

from humor_core import Scorer
from humor_core.features.lexical import wordnet
from humor_core.lab.store.settings import settings


@pytest.fixture(scope="package")
def scorer():
    return Scorer(device="cpu")


@pytest.fixture(scope="package")
def reader():
    return wordnet.load(settings().cache)
