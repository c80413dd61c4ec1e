import pytest

from humor_core.corpus import unlabelled
from humor_core.corpus.columns import ReadOptions
from humor_core.corpus.rows import Source


@pytest.mark.parametrize(
    ("content", "options", "ids"),
    [
        ("tweet_id,text\n901,a\n77,b\n", {}, ["901", "77"]),
        ("user_id,tweetId,text\n5,901,a\n5,77,b\n", {}, ["901", "77"]),
        ("user_id,tweet_id,text\n5,901,a\n6,77,b\n", {}, None),
        ("user_id,tweet_id,text\n5,901,a\n6,77,b\n", {"id": "tweet_id"}, ["901", "77"]),
        ("id,text\n2,a\n,b\n", {}, ["2", None]),
        ("valid,text\n1,a\n0,b\n", {}, None),
    ],
)
def test_ids_are_the_files_own_or_none(write, content, options, ids):
    assert unlabelled.read(Source(write(content), "rows.csv"), ReadOptions(**options)).ids == ids
