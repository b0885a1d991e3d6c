"""What a run's output says of it."""

from msgspec import Struct

from vivad.model.causes import Attention, FailureReason

Usage = dict[str, int]


def tokens(fresh: float, output: float, cache_read: float, cache_write: float = 0) -> Usage:
    """Usage with one meaning for every CLI: no token is in two of the four counts."""
    return {
        "input_tokens": max(int(fresh), 0),
        "output_tokens": int(output),
        "cache_read_tokens": int(cache_read),
        "cache_write_tokens": int(cache_write),
    }


class Spend(Struct, frozen=True):
    """Tokens and dollars; None is unknown, which is not zero."""

    usage: Usage | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Spend") -> "Spend":
        usages = [usage for usage in (self.usage, other.usage) if usage]
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Spend(
            {name: sum(usage.get(name, 0) for usage in usages) for name in usages[0]} if usages else None,
            sum(costs) if costs else None,
        )

    def since(self, earlier: "Spend") -> "Spend":
        """This total less an earlier one. A total that has shrunk was counted afresh, and stands as it is."""
        usage, cost = self.usage, self.cost_usd
        if usage and earlier.usage:
            less = {name: count - earlier.usage.get(name, 0) for name, count in usage.items()}
            usage = less if min(less.values()) >= 0 else usage
        if cost is not None and earlier.cost_usd is not None and cost >= earlier.cost_usd:
            cost -= earlier.cost_usd
        return Spend(usage, cost)


class Outcome(Struct, kw_only=True):
    summary: str | None = None
    session_id: str | None = None
    usage: Usage | None = None  # this run's own, also when it resumed a session
    cost_usd: float | None = None  # the CLI's own estimate
    failure_reason: FailureReason | None = None  # on a live run: going on is pointless
    attention: list[Attention] = []
    detail: str | None = None  # one sentence on why it failed or needs attention
    resets_at: float | None = None  # when a usage limit lifts, in seconds since the epoch
    one_model: bool = False  # the limit is on the run's model, and not on its whole account
    finished: bool = False  # a final result came, and no work is still to come
    results: int = 0  # how many turns have ended
    pending: bool = False  # the last one left background work running
    only_commands_left: bool = False  # and all of that is shell commands
    skills: list[str] = []  # those that the stream shows being loaded
    retrying: FailureReason | None = None  # the failure reason of an error that the CLI is still trying to get past
    retries: int = 0  # how often it has met that error
    acted: bool = False  # the model has said or done something, so starting over could repeat work
