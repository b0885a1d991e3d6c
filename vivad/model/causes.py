"""The codes with which an execution says what went wrong."""

from typing import Literal

FailureReason = Literal[
    "auth_failed",  #: There is no login, or the service refused it again after the CLI's refresh.
    "rate_limited",  #: A usage limit, a quota or an empty balance.
    "overloaded",  #: The service is overloaded or down for the moment, as with a 529 or a 503.
    #: The session no longer fits the model. The work goes on at once in a fresh one, unless the brief alone is too
    #: long.
    "context_full",
    "model_unavailable",  #: The service or the CLI does not have the model.
    #: The CLI could not connect, was refused for its region, or could not refresh its login just now.
    "network_unreachable",
    "over_budget",  #: A cost limit was reached.
    "timeout",  #: It was still at work after its `timeout`.
    "stalled",  #: It wrote nothing for as long as its `stall`.
    "out_of_memory",  #: It passed its `memory`, or `max_processes`.
    "output_limit",  #: Output was lost: it passed `max_output_mb`, or the disk was full.
    "not_returned",  #: It was for another machine of the pool, and could not start there or its work did not arrive.
    "agent_error",  #: Any other error, an empty or cut-off answer, an exit code other than 0, or no final result.
]
Attention = Literal[
    "agent_error",  #: The CLI exited with 0 although the run failed.
    #: The CLI refused a tool call, or the sandbox an edit. A command that the sandbox refused counts only in write
    #: mode, and only if no call succeeded after it, so a reviewer's tests may fail to write their cache.
    "permission_denied",
    #: The CLI reported a fallback, or another model answered than was asked for. A date or a vendor's prefix makes no
    #: other model, nor does an alias such as `opus` that your settings map to one.
    "model_substituted",
    "question",  #: It asked you something.
    "check_pending",  #: Its check is running.
    "check_failed",  #: Its check failed, was stopped, passed `check_timeout` or was cut off by a reboot.
    "outcome_unknown",  #: Its output could not be read, or its end could not be followed through.
]
