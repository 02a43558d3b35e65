"""Group names are taken as written."""

import pytest


@pytest.mark.parametrize(
    ("names", "codes"),
    [
        (["c1ccccc1", "C1CCCCC1", "c1ccccc1", "CCO"], [2, 0, 2, 1]),
        (["1.1", "1.10", "007", "7"], [0, 1, 2, 3]),
        (["10", "9", "10", "2"], [2, 1, 2, 0]),
        (["x²", "x2", "a b", "a  b"], [3, 2, 1, 0]),
        (["ann", "ann ", "bob", " bob"], [0, 0, 1, 1]),
    ],
)
def test_each_spelling_is_a_group(read, warned, names, codes):
    rows = "".join(f"{at * at}.5,{name},{at % 2}\n" for at, name in enumerate(names))
    assert read(f"size,family,label\n{rows}", group="family").train.groups.tolist() == codes
    assert not warned
