"""Tables of queries and passages."""

import pytest

from burnish import InputError
from burnish._readers.queries import read_collection
from burnish._readers.request import Request


def read(tmp_path, rows):
    (file := tmp_path / "pairs.csv").write_text("query,passage,relevance\n" + "\n".join(rows))
    return read_collection(Request(file, [], ""))


def test_the_pairs_keep_the_order_and_the_repeats_of_the_rows(tmp_path):
    pairs = [["who won", "we did"], ["how far", "two miles"], ["who won", "not us"]] * 2
    assert read(tmp_path, [f"{query},{passage},1" for query, passage in pairs]).pairs == pairs


@pytest.mark.parametrize("relevance", ["nan", "inf", "high"])
def test_a_relevance_must_be_a_finite_number(tmp_path, relevance):
    with pytest.raises(InputError, match=f"in line 3, the relevance is '{relevance}'"):
        read(tmp_path, ["who won,we did,1", f"how far,two miles,{relevance}"])
