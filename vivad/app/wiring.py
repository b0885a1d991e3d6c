"""Builds the daemon, and lists in order the steps that each run goes through."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

from sqlite_utils import Database

from viva_supervisor import Supervisor
from viva_supervisor.platform import NATIVE, Platform
from vivad.agents.catalog.files import Catalogs
from vivad.agents.members import Members
from vivad.agents.tariffs import Tariffs
from vivad.agents.workers.keys import engine_secrets
from vivad.api.command import Handler, bind
from vivad.api.gate import Gate
from vivad.api.handlers.account import AccountHandlers
from vivad.api.handlers.approve import ApproveHandlers
from vivad.api.handlers.archive import ArchiveHandlers
from vivad.api.handlers.backup import BackupHandlers
from vivad.api.handlers.chat import ChatHandlers
from vivad.api.handlers.check import CheckHandlers
from vivad.api.handlers.config import ConfigHandlers
from vivad.api.handlers.copies import CopyHandlers
from vivad.api.handlers.engage import EngageHandlers
from vivad.api.handlers.engine import EngineHandlers
from vivad.api.handlers.episode import EpisodeHandlers
from vivad.api.handlers.events import EventsHandlers
from vivad.api.handlers.execution import ExecutionHandlers
from vivad.api.handlers.existing import ExistingWorkHandlers
from vivad.api.handlers.github import GithubHandlers
from vivad.api.handlers.github_reading import GitHubReadingHandlers
from vivad.api.handlers.grant import GrantHandlers
from vivad.api.handlers.homeward import OfferingHandlers, ReceivingHandlers
from vivad.api.handlers.knowledge import KnowledgeHandlers
from vivad.api.handlers.land import LandHandlers
from vivad.api.handlers.logs import LogsHandlers
from vivad.api.handlers.member import MemberHandlers
from vivad.api.handlers.network import NetworkHandlers
from vivad.api.handlers.notify import NotifyHandlers
from vivad.api.handlers.pool import PoolHandlers
from vivad.api.handlers.principle import PrincipleHandlers
from vivad.api.handlers.queue import QueueHandlers
from vivad.api.handlers.repo import RepoHandlers
from vivad.api.handlers.report import ReportHandlers
from vivad.api.handlers.review import ReviewHandlers
from vivad.api.handlers.run import RunHandlers
from vivad.api.handlers.schedule import ScheduleHandlers
from vivad.api.handlers.session import SessionHandlers
from vivad.api.handlers.setup import SetupHandlers
from vivad.api.handlers.skill import SkillHandlers
from vivad.api.handlers.status import StatusHandlers
from vivad.api.handlers.task import TaskHandlers
from vivad.api.handlers.trigger import TriggerHandlers
from vivad.api.handlers.variants import VariantsHandlers
from vivad.api.handlers.wait import WaitHandlers
from vivad.api.handlers.web import WebHandlers
from vivad.api.handlers.why import WhyHandlers
from vivad.api.handlers.workbench import WorkbenchHandlers
from vivad.api.handlers.workspace import WorkspaceHandlers
from vivad.api.handlers.worktree import WorktreeHandlers
from vivad.api.peers import Peers
from vivad.api.requests import RunRequests
from vivad.api.server import Server
from vivad.api.trigger_access import TriggerAccess
from vivad.api.unseen_paths import UnseenPaths
from vivad.api.vetting import Vetting
from vivad.app.pool_wiring import PoolWiring
from vivad.archive.exporting import Exporter
from vivad.archive.hold import ImportHold
from vivad.archive.importing import Importer
from vivad.archive.masked import MaskGuard
from vivad.channels.ahead import LookingAhead
from vivad.channels.channels import Channels
from vivad.chat.chats import Chats
from vivad.delivery.answered import AnsweredTasks
from vivad.delivery.cleaning import Cleaner
from vivad.delivery.delivery import Deliveries
from vivad.delivery.integration.integration import Integration
from vivad.delivery.integration.timing import IntegrationTiming
from vivad.delivery.integration.trials import Trials
from vivad.delivery.issues import IssueGuard, Issues
from vivad.delivery.landing import Landings
from vivad.delivery.reading import GitHubReading
from vivad.delivery.receiving import Receiving
from vivad.followup.auto_continue import AutoContinue
from vivad.followup.continuation import Continuations
from vivad.followup.held import HeldNotices
from vivad.followup.merged_work import note_merged_work
from vivad.followup.orders import StandingOrders
from vivad.followup.pulls.following import Following
from vivad.followup.reviews import Reviews
from vivad.followup.round_brief import RoundBriefing
from vivad.followup.unfinished import clear_finished_notes
from vivad.knowledge.recall import Recall
from vivad.knowledge.resuming import ImportedSessions
from vivad.knowledge.secrets import KnownSecrets
from vivad.knowledge.session_capture import Sessions
from vivad.maintenance.daily_backup import DailyBackup
from vivad.maintenance.engine_trial import EngineTrials
from vivad.maintenance.repo_check import RepoChecks
from vivad.maintenance.upgrade import Upgrade
from vivad.model.execution import RunSpec
from vivad.model.home import Home
from vivad.model.settings import ACCOUNT_LIMITS, DAILY_MAX_COST, DAILY_REPORT, MEMBER_LIMITS
from vivad.notify.outbox import Outbox
from vivad.policy.addresses import Addresses
from vivad.policy.agents_only import AgentsOnly
from vivad.policy.budget import Budget
from vivad.policy.defaults import Defaults
from vivad.policy.dependencies import Dependencies
from vivad.policy.disk import DiskGuard, Retention
from vivad.policy.grant_brief import GrantBriefing
from vivad.policy.grants import Grants
from vivad.policy.holds import Holds
from vivad.policy.limits import Limits
from vivad.policy.memory import MemoryGuard
from vivad.policy.network import Network
from vivad.policy.order_terms import OrderTerms
from vivad.policy.ports import Ports
from vivad.policy.reserves import Reserves
from vivad.policy.waiting import Waits
from vivad.protocol.channel import Channel
from vivad.protocol.chat import CHATS
from vivad.protocol.pool import KEEPER, WORKER
from vivad.protocol.trigger import TRIGGERS
from vivad.protocol.web import WEB
from vivad.report.building import Reports
from vivad.report.daily import DailyReport
from vivad.report.why import Explanations
from vivad.report.why_schedule import ScheduleExplanations
from vivad.runner.local import LocalRunner
from vivad.runner.memory import MemoryWatch
from vivad.runner.runner import Runner
from vivad.runner.shell_step import ShellSteps
from vivad.runs.attachments import Attachments
from vivad.runs.checks import Checks
from vivad.runs.child_runs import ChildRuns
from vivad.runs.ending import Endings
from vivad.runs.intake import Intake
from vivad.runs.language_brief import brief_on_language
from vivad.runs.launch import Launcher
from vivad.runs.log_waiters import LogWaiters
from vivad.runs.logins import Logins
from vivad.runs.object_guard import ObjectGuard
from vivad.runs.output_monitor import OutputMonitor
from vivad.runs.place_brief import brief_on_place
from vivad.runs.queue import Queue
from vivad.runs.rechecks import Rechecks
from vivad.runs.recovery import Recovery
from vivad.runs.runs import Runs
from vivad.runs.secrets import RunSecrets
from vivad.runs.starter import Starter
from vivad.runs.steps import Steps
from vivad.runs.tasks import Tasks
from vivad.runs.watchdog import Watchdog
from vivad.sandbox.fences import Fences
from vivad.sandbox.mirrors import Mirrors
from vivad.sandbox.passed import PassedValues
from vivad.sandbox.proxy import ProxyProcess
from vivad.sandbox.spec import Sandboxes
from vivad.schedule.awake import Awake
from vivad.schedule.condition import Conditions
from vivad.schedule.firing import Firings
from vivad.schedule.payloads import Payloads
from vivad.schedule.preconditions import Preconditions
from vivad.schedule.requests import TriggerRequests
from vivad.schedule.results import Results
from vivad.schedule.schedules import Schedules
from vivad.schedule.turns import Turns
from vivad.selftest.jobs import ProbeJobs
from vivad.selftest.self_test import SelfTest
from vivad.store.language import OwnersLanguage
from vivad.store.store import Store
from vivad.system.alarms import Alarms
from vivad.system.background import Background
from vivad.system.component import component
from vivad.terminals.board import BoardBuilder
from vivad.terminals.board_feed import BoardFeed
from vivad.terminals.interactive import Interactive
from vivad.terminals.runner import TerminalRunner
from vivad.terminals.terminal_sessions import TerminalSessions
from vivad.worktrees.preparation import WorktreePreparation
from vivad.worktrees.pruning import prune_objects
from vivad.worktrees.results import forget_seen
from vivad.worktrees.setup import WorktreeSetup


@component
class Daemon:
    """What `main` starts and ends."""

    store: Store
    background: Background
    alarms: Alarms
    recovery: Recovery
    queue: Queue
    server: Server
    upgrade: Upgrade
    commands: dict[str, Handler]
    ready: list[Callable[[], object]]  # runs are adopted, and the queue is about to move
    closing: list[Callable[[], object]]


def build(home: Home, db: Database, platform: Platform = NATIVE) -> Daemon:
    environ, background, alarms, supervisor, steps = dict(os.environ), Background(), Alarms(), Supervisor(), Steps()
    store = Store(db, background)
    catalogs = Catalogs(home.config, lambda catalog: store.secrets.keep(engine_secrets(catalog, environ)))
    language = OwnersLanguage(store, home, environ)
    command_table: dict[str, Handler] = {}

    # A run's life, from the queue to its end
    tariffs = Tariffs(environ, catalogs)
    members = Members(store, environ, catalogs, tariffs)
    passed_values = PassedValues(store, home, environ)
    proxy = ProxyProcess(home, environ)
    fences = Fences(store, Mirrors(environ), proxy, platform)
    sandboxes = Sandboxes(store, home, environ, catalogs, fences, passed_values, platform)
    memory_watch = MemoryWatch(store, background)
    shell_steps = ShellSteps(store, background, supervisor, memory_watch)
    setup = WorktreeSetup(store, home, passed_values, sandboxes, shell_steps)
    preparation = WorktreePreparation(store, home, setup)
    local_runner = LocalRunner(store, home, environ, supervisor, sandboxes, shell_steps)

    def runner_for(spec: RunSpec) -> Runner:
        if spec.machine:
            return pool.runner(spec.machine)
        return terminal_runner if spec.options.interactive else local_runner

    checks = Checks(store)
    runs = Runs(store, background, catalogs, steps, checks)
    output_monitor = OutputMonitor(store, background, steps, catalogs)
    starter = Starter(store, background, runs)
    endings = Endings(store, background, steps, runner_for, checks, output_monitor, runs)
    launcher = Launcher(store, home, background, steps, members, preparation, runner_for, starter)
    queue = Queue(store, background, alarms, steps, launcher, runs)
    rechecks = Rechecks(store, background, steps, runner_for, checks, queue)
    intake = Intake(store, steps, members, queue)
    child_runs = ChildRuns(queue, runs)
    tasks = Tasks(store, steps, child_runs, passed_values, queue, runs)
    recovery = Recovery(store, home, background, runner_for, queue, runs)
    watchdog = Watchdog(store, runs)
    logins = Logins(store, environ, catalogs)
    run_secrets = RunSecrets(store, environ, catalogs, passed_values)
    log_waiters = LogWaiters(store, runs)

    # What a run is given, and what may start
    known_secrets = KnownSecrets(store, home, environ, catalogs, passed_values)
    attachments = Attachments(store, home)
    recall = Recall(store)
    sessions = Sessions(store, home, background, passed_values)
    grants = Grants(store, alarms, queue, runs)
    grant_briefing = GrantBriefing(store, grants)
    holds = Holds(store, environ, background, alarms, catalogs, members, queue, runs)
    addresses = Addresses(store, environ, background, catalogs)
    network = Network(store, environ, background, addresses, holds, members, queue)
    reserves = Reserves(store, grants, members, queue)
    budget = Budget(store, alarms, tariffs, grants, members, queue, reserves, runs)
    limits = Limits(store, alarms, catalogs, members, queue, runs)
    defaults = Defaults(store, home, passed_values, setup)
    order_terms = OrderTerms(store, members)
    dependencies = Dependencies(store, queue, runs)
    waits = Waits(child_runs, dependencies, queue, runs)
    memory_guard = MemoryGuard(store, alarms, members, memory_watch, queue, runs)
    object_guard = ObjectGuard(background)
    disk_guard = DiskGuard(store, home, alarms, queue)
    retention = Retention(store, home, background, alarms)
    ports = Ports(store, queue, runs)

    # Delivery, and what makes the next run
    trials = Trials(store, home, background, passed_values, ports, queue, sandboxes, shell_steps)
    integration = Integration(store, trials)
    integration_timing = IntegrationTiming(store, background, alarms, integration, queue, runs, trials)
    issues = Issues(store, environ, tasks)
    issue_guard = IssueGuard(store)
    github_reading = GitHubReading(store, environ)
    cleaner = Cleaner(store, dependencies, queue, runs, setup, tasks)
    deliveries = Deliveries(store, home, environ, background, cleaner, dependencies, queue, tasks)
    landings = Landings(store, home, integration)
    answered_tasks = AnsweredTasks(store, tasks)
    continuations = Continuations(store, intake, members, queue, runs)
    auto_continue = AutoContinue(store, continuations)
    held_notices = HeldNotices(store)
    standing_orders = StandingOrders(store, continuations, intake, members)
    round_briefing = RoundBriefing(store)
    reviews = Reviews(store, queue, runs)
    following = Following(store, environ, background, deliveries, dependencies, standing_orders, queue, tasks)
    payloads = Payloads(store, home)
    conditions = Conditions(store, home, background, payloads, sandboxes, shell_steps)
    firings = Firings(store, intake, issues, limits, members, passed_values, queue, runs, tasks)
    results = Results(store, background, cleaner, queue, tasks)
    preconditions = Preconditions(store, background, conditions, firings, issues, payloads, results, runs)
    turns = Turns(store, firings, results, runs)
    schedules = Schedules(store, background, alarms, firings, payloads, preconditions, runs)
    awake = Awake(store, background, queue, runs, alarms, platform)

    # Telling the owner, and upkeep
    outbox = Outbox(store, home, background, platform, language)
    reports = Reports(store, integration_timing, queue)
    explanations = Explanations(store, queue, runs)
    daily_report = DailyReport(store, background, alarms, outbox, reports)
    terminals = TerminalSessions(store, home, environ, background, queue, runs)
    board_feed = BoardFeed(store, background, runs, terminals)
    board_builder = BoardBuilder(store, board_feed, members, queue, runs, terminals)
    terminal_runner = TerminalRunner(store, home, environ, supervisor, sandboxes, shell_steps, terminals, language)
    interactive = Interactive(store, home, runs, terminals)
    upgrade = Upgrade(store, background)
    daily_backup = DailyBackup(store, home, background)
    engine_trials = EngineTrials(store, home, environ, sandboxes, supervisor, tariffs)
    repo_checks = RepoChecks(store, home, background, ports, sandboxes, setup, shell_steps)
    import_hold = ImportHold(store)
    exporter = Exporter(store, home, catalogs, known_secrets, sessions)
    importer = Importer(store, home, environ, background, catalogs, runs, import_hold, queue, upgrade)

    # The sockets
    gate = Gate(store, grants, runs)
    peers = Peers(store, runs)
    vetting = Vetting(store, home, attachments, members, sandboxes)
    server = Server(store, home, command_table, gate, peers, runs, platform, language)
    known_channels: list[Channel[Any]] = [WEB, TRIGGERS, *CHATS.values(), KEEPER, WORKER]
    channels = Channels(home, environ, background, known_channels, server.open_for_channel, server.close_for_channel)
    looking_ahead = LookingAhead(reports, channels, background)
    trigger_access = TriggerAccess(store, home, background, channels)
    agents_only = AgentsOnly(store, members, known_channels)
    chats = Chats(store, channels)
    pool: PoolWiring = PoolWiring(
        store,
        home,
        environ,
        background,
        steps,
        channels,
        holds,
        local_runner,
        logins,
        members,
        memory_guard,
        output_monitor,
        queue,
        run_secrets,
        setup,
        watchdog,
    )
    self_test = SelfTest(store, home, environ, sandboxes, ProbeJobs(supervisor, sandboxes), server.listen)
    setting_notes: dict[str, Callable[[Any], str | None]] = {
        DAILY_MAX_COST.key: budget.note_on_limit,
        MEMBER_LIMITS.key: limits.require_members,
        ACCOUNT_LIMITS.key: limits.require_accounts,
        DAILY_REPORT.key: daily_report.note_on_time,
    }
    requests = RunRequests(store, tariffs, grants, intake, passed_values, queue, tasks, UnseenPaths(store, sandboxes))
    run_handlers = RunHandlers(agents_only, continuations, interactive, requests, sandboxes, vetting)
    member_handlers = MemberHandlers(store, catalogs, members)
    schedule_handlers = ScheduleHandlers(
        store, trigger_access, firings, passed_values, queue, schedules, vetting, platform
    )
    github_handlers = GithubHandlers(store, environ, deliveries, interactive, issues, landings)
    land_handlers = LandHandlers(store, environ, answered_tasks, deliveries, interactive, landings, queue, tasks)
    handlers = [
        ConfigHandlers(store, environ, catalogs, setting_notes),
        EpisodeHandlers(store),
        EventsHandlers(store),
        KnowledgeHandlers(store),
        PrincipleHandlers(store),
        WorkspaceHandlers(store),
        BackupHandlers(daily_backup),
        EngageHandlers(store, recall, runs),
        member_handlers,
        NotifyHandlers(store, outbox),
        SessionHandlers(store, known_secrets, sessions),
        SetupHandlers(
            store,
            home,
            environ,
            catalogs,
            member_handlers,
            members,
            outbox,
            sandboxes,
            self_test,
            channels,
            chats,
            pool.findings,
        ),
        SkillHandlers(store, known_secrets),
        LogsHandlers(store, log_waiters, passed_values, queue, runs),
        ArchiveHandlers(store, home, exporter, importer),
        ExecutionHandlers(store, child_runs, grants, queue, runs, integration_timing, rechecks),
        GitHubReadingHandlers(github_reading),
        GrantHandlers(store, tariffs, grants),
        QueueHandlers(store, holds, queue),
        CheckHandlers(store, integration, queue, rechecks),
        NetworkHandlers(store, proxy),
        ReportHandlers(reports, pool.is_joined),
        PoolHandlers(pool.first, pool.guests),
        WebHandlers(store, channels, looking_ahead),
        WhyHandlers(store, trigger_access, explanations, ScheduleExplanations(store, explanations), integration_timing),
        ReviewHandlers(reviews),
        ApproveHandlers(store),
        RepoHandlers(store, home, members, passed_values, proxy, queue, repo_checks, vetting),
        TaskHandlers(store, attachments, requests, queue, runs, tasks, integration_timing),
        WaitHandlers(store, background, dependencies, queue, runs, waits, integration_timing, rechecks),
        AccountHandlers(store, catalogs, budget, holds, network, tariffs),
        EngineHandlers(home, environ, catalogs, engine_trials, tariffs),
        run_handlers,
        ChatHandlers(store, chats, run_handlers, sandboxes),
        WorkbenchHandlers(store, board_builder, board_feed, terminals),
        WorktreeHandlers(store, cleaner, retention),
        VariantsHandlers(store, dependencies, queue, requests, vetting),
        ExistingWorkHandlers(store, environ, tasks),
        schedule_handlers,
        TriggerHandlers(store, trigger_access, TriggerRequests(store, schedules), schedule_handlers),
        github_handlers,
        land_handlers,
        CopyHandlers(store, home),
        OfferingHandlers(store, deliveries, github_handlers, interactive, land_handlers, landings),
        ReceivingHandlers(store, deliveries, Receiving(store, home, environ)),
        StatusHandlers(
            store,
            home,
            background,
            catalogs,
            command_table,
            gate,
            holds,
            queue,
            runs,
            schedules,
            integration_timing,
            sandboxes,
            pool.is_joined,
        ),
    ]
    command_table |= bind(handlers)

    # A request for a run is accepted, and waits in the queue.
    steps.authorize = [grants.accept]
    steps.place = [pool.place]
    steps.accept = [
        agents_only.accept,
        budget.require_price,
        watchdog.limit_member,
        defaults.complete,  # settles the variant, which the next one needs
        dependencies.resolve,
        order_terms.settle,
        reviews.recognise,
        issue_guard.guard,
        payloads.guard,
        attachments.accept,
        held_notices.accept,
    ]
    steps.admit = [
        continuations.why_wait,
        grants.why_wait,
        reserves.why_wait,
        budget.why_wait,
        holds.why_wait,
        network.why_wait,
        dependencies.why_wait,
        turns.why_wait,
        reviews.why_wait,
        cleaner.why_wait,
        rechecks.why_wait,
        disk_guard.why_wait,
        limits.after_hours,
        limits.crowded,
        memory_guard.why_wait,
    ]
    steps.dropped = [
        server.close_for_dropped,
        lambda dispatch, _: dependencies.reconsider(dispatch.task_id),
        results.record_drop,
        lambda dispatch, _: held_notices.reconsider(dispatch.task_id),
        lambda dispatch, _: integration_timing.task_moved(dispatch.task_id),
    ]

    # It is prepared and launched.
    steps.preflight = [holds.preflight, network.preflight]
    steps.prepare = [
        MaskGuard(store).guard_launch,
        logins.take_turn,
        server.open_for_launch,
        budget.allot,
        holds.note_login,
        ImportedSessions(store, home, known_secrets).take_up,
        attachments.brief,
        recall.brief_earlier_runs,
        recall.brief,
        dependencies.brief,
        partial(brief_on_place, store),
        partial(brief_on_language, language),
        round_briefing.explain,
        reviews.begin,
        issue_guard.guard_launch,
        turns.brief,
        payloads.brief,
        agents_only.guard_launch,
        github_reading.brief,
        grant_briefing.explain,
        ports.assign,
    ]
    steps.started = [queue.forget_started, recall.record_offers]

    # It runs.
    steps.watch = [
        logins.relay,
        lambda run: server.open_for(run.execution),
        output_monitor.watch,
        endings.watch,
        run_secrets.relearn,
        watchdog.watch,
        memory_guard.watch,
        object_guard.watch,
        lambda _: awake.follow(),
        interactive.end_if_stranded,
    ]
    steps.progressed = [budget.enforce, watchdog.hear, holds.lift_if_proven, addresses.learn, board_feed.note_progress]
    steps.other_work = [awake.follow]
    steps.stopped = [child_runs.stop_with_parent]

    # It ends.
    steps.ended = [
        logins.put_away,  # before those that read the login
        server.close_for_run,
        run_secrets.learn_refreshed,
        watchdog.forget,
        recall.unmount,
        interactive.keep_screen,
        partial(note_merged_work, store),
    ]
    steps.concluded = [
        memory_guard.conclude,
        run_secrets.strike_from_log,
        holds.hold_if_refused,
        interactive.find_session,
    ]
    steps.follow = [continuations.is_followed_up, standing_orders.follow_run]
    steps.settled = [
        partial(forget_seen, store),
        partial(clear_finished_notes, store),
        auto_continue.go_on,  # before those that must see a continued task as still under way
        lambda _: store.after_commit(queue.wake),
        grants.cancel_unaffordable,
        output_monitor.forget,
        reserves.forget_prices,
        budget.count,
        memory_guard.record_peak,
        object_guard.forget,
        addresses.forget_run,
        sessions.note_run,
        recall.count_loaded_skills,
        dependencies.reconsider_after,
        log_waiters.announce_end,
        lambda execution: held_notices.reconsider(execution.subject),  # before a success is told
        outbox.tell_of_success,
        limits.recount,
        lambda _: store.after_commit(awake.follow),
        results.record_run,
        following.note_run,
        board_feed.note_end,
        answered_tasks.close_old,
        lambda execution: integration_timing.task_moved(execution.subject),
    ]
    steps.rechecked = [
        standing_orders.follow_task,
        lambda task: held_notices.reconsider(task.id),
        lambda task: dependencies.reconsider(task.id),
        lambda task: integration_timing.task_moved(task.id),
    ]
    steps.closed = [
        lambda task: held_notices.reconsider(task.id),
        lambda task: integration_timing.task_moved(task.id),
        results.withdraw_notice,
        following.note_close,
        lambda _: store.after_commit(queue.wake),
    ]

    # What follows other changes.
    store.journal.on_append = [integration_timing.hear]
    deliveries.on_record = [following.note_delivery]
    store.notices.on_post = [outbox.tell_of_notice, chats.tell_of_notice]
    integration.proved = [
        lambda worktree: standing_orders.follow(worktree.task_id, worktree.variant),
        lambda worktree: held_notices.reconsider(worktree.task_id),
        looking_ahead.soon,
    ]
    store.on_standing = [held_notices.reconsider]
    store.on_candidate = [
        lambda worktree: held_notices.reconsider(worktree.task_id),
        lambda worktree: integration_timing.task_moved(worktree.task_id),
    ]
    store.settings.on_change = [
        queue.wake,
        following.wake,
        budget.review,
        watchdog.reconsider,
        import_hold.lift_if_resumed,
        retention.follow_setting,
        daily_report.arm,
        awake.follow,
        awake.follow_schedules,
        schedules.load_timers,
        integration_timing.follow_settings,
    ]
    schedules.moved = [awake.follow_schedules]
    alarms.on_wake(queue.wake)
    alarms.on_wake(partial(store.persist_soon, schedules.follow_clock_back))
    terminals.surveyed = [board_feed.note_survey]

    ready: list[Callable[[], object]] = [
        logins.recall_secrets,
        trigger_access.take_up,
        proxy.watch,
        grants.watch_queued,
        upgrade.watch,
        budget.review,
        holds.load,
        network.forget_notices,
        sessions.catch_up_later,
        import_hold.lift_if_resumed,
        daily_backup.begin,
        lambda: background.spawn(prune_objects(store)),
        retention.follow_setting,
        outbox.wake,
        daily_report.arm,
        deliveries.take_up,
        results.take_up,
        rechecks.take_up,
        integration_timing.take_up,
        preconditions.take_up,
        schedules.await_ended_runs,
        schedules.load_timers,
        terminals.watch,
        following.wake,
        channels.take_up,
        pool.take_up,
    ]
    closing: list[Callable[[], object]] = [queue.close, server.close, daily_backup.take_at_close, alarms.close]
    return Daemon(store, background, alarms, recovery, queue, server, upgrade, command_table, ready, closing)
