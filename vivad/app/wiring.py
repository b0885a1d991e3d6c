"""The daemon holds one of each, as `viva[Class]`. They are made in this order, so their hooks are called in it too."""

from vivad.agents.members import Members
from vivad.api.server import Server
from vivad.archive.hold import ImportHold
from vivad.delivery.cleaning import Cleaner
from vivad.delivery.delivery import Deliveries
from vivad.delivery.issues import IssueGuard
from vivad.followup.auto_continue import AutoContinue
from vivad.knowledge.recall import Recall
from vivad.knowledge.session_capture import Sessions
from vivad.maintenance.daily_backup import DailyBackup
from vivad.maintenance.upgrade import Upgrade
from vivad.notify.outbox import Outbox
from vivad.policy.budget import Budget
from vivad.policy.defaults import Defaults
from vivad.policy.dependencies import Dependencies
from vivad.policy.disk import DiskGuard, Retention
from vivad.policy.grant_brief import GrantBriefing
from vivad.policy.grants import Grants
from vivad.policy.holds import Holds
from vivad.policy.limits import Limits
from vivad.policy.network import Network
from vivad.policy.ports import Ports
from vivad.policy.reserves import Reserves
from vivad.report.daily import DailyReport
from vivad.runs.child_runs import ChildRuns
from vivad.runs.ending import Endings
from vivad.runs.log_waiters import LogWaiters
from vivad.runs.logins import Logins
from vivad.runs.output_monitor import OutputMonitor
from vivad.runs.queue import Queue
from vivad.runs.runs import Runs
from vivad.runs.secrets import RunSecrets
from vivad.runs.starter import Starter
from vivad.runs.watchdog import Watchdog
from vivad.schedule.awake import Awake
from vivad.schedule.preconditions import Preconditions
from vivad.schedule.results import Results
from vivad.schedule.schedules import Schedules
from vivad.terminals.board_feed import BoardFeed
from vivad.terminals.interactive import Interactive
from vivad.terminals.terminal_sessions import TerminalSessions

PARTS = (
    Runs,
    Logins,  # before those that read the login when a run has ended
    AutoContinue,  # before those that must see a continued task as still under way
    Queue,
    Starter,
    Grants,
    Server,
    OutputMonitor,
    Endings,
    Upgrade,
    RunSecrets,
    Members,
    Reserves,
    Budget,
    Watchdog,
    Holds,
    Network,
    Sessions,
    ImportHold,
    DailyBackup,
    Recall,
    ChildRuns,
    Defaults,  # settles the variant, which Dependencies needs
    Dependencies,
    Cleaner,
    DiskGuard,
    Retention,
    Deliveries,
    IssueGuard,
    GrantBriefing,
    LogWaiters,
    Outbox,
    Ports,
    DailyReport,
    Limits,
    Awake,
    Results,
    Preconditions,
    Schedules,
    TerminalSessions,
    BoardFeed,
    Interactive,
)
