"""The hosts that a run and its check were refused."""

from viva_proxy.policy import REFUSED, recorded
from vivad.model.check import Check
from vivad.model.execution import Execution
from vivad.store.checks import check_of
from vivad.store.store import Store


def refused_hosts(store: Store, execution: Execution) -> list[str]:
    """Until it is settled, the proxy's files know more than its record."""
    if execution.settled:
        return execution.refused_hosts
    check = check_of(store[Check], execution) if execution.phase == "checking" else None
    of_check = recorded(check.folder, REFUSED) if check else []
    return list(dict.fromkeys([*recorded(execution.folder, REFUSED), *of_check]))
