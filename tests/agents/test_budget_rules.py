import pytest

from vivad.model.accounting import Accounting
from vivad.policy.budget_rules import Allowance, may_overspend, waits_for_share, why_not_today

EXACT = Accounting("cli", limit_usd=2)
IMPLIED = Accounting("cli", limit_usd=2, implied_prices={"input": 3})


def test_only_a_runs_own_limit_is_lessened_by_what_it_spent():
    assert Allowance().left(1) == {}
    left = {"its limit of 2 USD": 1.5, "its grant's cost limit": 3, "the day's limit of 10 USD": 6}
    assert Allowance(2, 3, 10, 4).left(0.5) == left


@pytest.mark.parametrize(
    ("allowance", "unreserved", "share"),
    [
        (Allowance(), None, None),
        (Allowance(2, 3, 10), 3, 2),
        (Allowance(5, 3, 10), 3, 3),
        (Allowance(5, 3, 10, 9), 3, 1),
        (Allowance(5, 3), 0.5, 0.5),
        (Allowance(5, 3), 0, 3),
        (Allowance(5, 3), float("-inf"), 3),
    ],
)
def test_a_run_starts_with_its_tightest_limit(allowance, unreserved, share):
    assert allowance.share(unreserved) == share


@pytest.mark.parametrize(
    ("allowance", "cost", "accounting", "reports_cost", "why"),
    [
        (Allowance(), None, EXACT, True, None),
        (Allowance(2), 1.9, EXACT, True, None),
        (Allowance(2), 2, EXACT, True, "It reached its limit of 2 USD"),
        (Allowance(2, 0), 1, EXACT, True, "It reached its grant's"),
        (Allowance(2, 1, 5, 5), 1, EXACT, True, "It reached the day's limit of 5 USD"),
        (Allowance(2), None, EXACT, True, "Its CLI has no price"),
        (Allowance(2), None, EXACT, False, None),
        (Allowance(2), 2.5, IMPLIED, False, None),
        (Allowance(2, 0), 1, IMPLIED, False, "It reached its grant's"),
    ],
)
def test_who_must_stop(allowance, cost, accounting, reports_cost, why):
    said = allowance.why_stop(cost, accounting, reports_cost)
    assert said.startswith(why) if why else said is None


@pytest.mark.parametrize(
    ("basis", "spent", "why"),
    [("cli", 4.99, None), ("cli", 5, "used up"), ("engine", 6, "used up"), ("free", 6, None), (None, 0, "be priced")],
)
def test_who_may_start_under_the_days_limit(basis, spent, why):
    said = why_not_today("e", basis, 5, spent)
    assert why in said if why else said is None


@pytest.mark.parametrize(("limits", "may"), [([None], False), ([2, 3], False), ([3, 3], True), ([1, None], True)])
def test_runs_side_by_side(limits, may):
    assert may_overspend(limits, 5) is may


@pytest.mark.parametrize(
    ("own", "granted", "unreserved", "waits"),
    [
        (1, None, None, False),
        (5, 3, 3, False),
        (2, 3, 2, False),
        (2, 3, 1, True),
        (None, 3, 1, False),
        (None, 3, 0, True),
    ],
)
def test_who_waits_for_reserved_money(own, granted, unreserved, waits):
    assert waits_for_share(own, granted, unreserved) is waits
