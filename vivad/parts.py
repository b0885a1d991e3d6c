"""The daemon holds one of each, as `viva[Class]`. They are made in this order, so their hooks are called in it too."""

from vivad.accounts.budget import Budget
from vivad.accounts.comebacks import Comebacks
from vivad.accounts.holds import Holds
from vivad.accounts.network import Network
from vivad.accounts.reserves import Reserves
from vivad.accounts.secrets import RunSecrets
from vivad.archive.hold import ImportHold
from vivad.control.server import Server
from vivad.dispatch.crew import Crews
from vivad.dispatch.ending import Endings
from vivad.dispatch.followers import Followers
from vivad.dispatch.logins import Logins
from vivad.dispatch.offspring import Offspring
from vivad.dispatch.queue import Queue
from vivad.dispatch.readings import Readings
from vivad.dispatch.runs import Runs
from vivad.dispatch.starter import Starter
from vivad.dispatch.watchdog import Watchdog
from vivad.github.delivery import Deliveries
from vivad.github.issues import IssueGuard
from vivad.grants.briefing import GrantBriefing
from vivad.grants.ledger import Ledger
from vivad.knowledge.recall import Recall
from vivad.knowledge.recovery import Sessions
from vivad.notify.outbox import Outbox
from vivad.places.cleaning import Cleaner
from vivad.places.defaults import Defaults
from vivad.places.dependencies import Dependencies
from vivad.places.disk import Retention, Room
from vivad.places.ports import Ports
from vivad.report.daily import DailyReport
from vivad.schedule.awake import Awake
from vivad.schedule.gates import Gates
from vivad.schedule.limits import Limits
from vivad.schedule.results import Results
from vivad.schedule.schedules import Schedules
from vivad.setup.safekeeping import Safekeeping
from vivad.setup.upgrade import Upgrade
from vivad.terminals.desks import Desks
from vivad.terminals.interactive import Interactive
from vivad.terminals.pulse import Pulse

PARTS = (
    Runs,
    Logins,  # before those that read the login when a run has ended
    Comebacks,  # before those that must see a continued task as still under way
    Queue,
    Starter,
    Ledger,
    Server,
    Readings,
    Endings,
    Upgrade,
    RunSecrets,
    Crews,
    Reserves,
    Budget,
    Watchdog,
    Holds,
    Network,
    Sessions,
    ImportHold,
    Safekeeping,
    Recall,
    Offspring,
    Defaults,  # settles the variant, which Dependencies needs
    Dependencies,
    Cleaner,
    Room,
    Retention,
    Deliveries,
    IssueGuard,
    GrantBriefing,
    Followers,
    Outbox,
    Ports,
    DailyReport,
    Limits,
    Awake,
    Results,
    Gates,
    Schedules,
    Desks,
    Pulse,
    Interactive,
)
