import pytest

from manual.transcript import agrees, renewed


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("x5nv9ph at e2f1d0bea2, Mon 04 Jan 21:36, 3s", "xa2b3c4  at 0123456789, Fri 17 Sep 07:05, 1m02s", True),
        ("daily-2027-01-04.db, old-2027-01-04-214742-28", "daily-2028-11-30.db, old-2028-11-30-000102-3", True),
        ("a|...|d", "a|b|c|d", True),
        ("a|...|d", "a|d", True),
        ("a|...|d", "a|d|e", False),
        ("a", "a|b", False),
        ("t9kr5gg is held", "t2hp6pp is held", False),
        ("1 ready, ~$0.12", "2 ready, ~$0.12", False),
        ("1 ready, ~$0.12", "1 ready, ~$0.24", False),
    ],
)
def test_only_what_varies_may_differ(shown, printed, same):
    assert agrees(shown.split("|"), printed.split("|")) == same


def test_a_refresh_leaves_out_what_was_left_out():
    assert renewed(["a", "old", "...", "old", "z"], [*"abcdez"]) == ["a", "b", "...", "e", "z"]
