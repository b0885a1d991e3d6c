"""Every event of the journal. The tag is its `type`, and the fields are its `data`."""

from typing import Any, Self

from msgspec import UNSET, Struct, UnsetType, field

from vivad.model.candidate import Flag
from vivad.model.execution import Authority, EngineUsed, Request
from vivad.model.grant import Grant
from vivad.model.schedule import Terms
from vivad.model.team import Mode
from vivad.model.work import WorkLocation
from vivad.protocol.command import reply_from


class EventData(Struct):
    """Stored events are decoded to these, so a field that is added later needs a default."""

    @classmethod
    def of(cls, record: object, /, **others: object) -> Self:
        return reply_from(cls, record, **others)

    @classmethod
    def type(cls) -> str:
        return str(cls.__struct_config__.tag)


# A table: one field or none stays on the line of its class.
# ruff: noqa: E701
# fmt: off
class _Identified(EventData): id: str
class _Named(_Identified): name: str
class _Located(_Identified): path: str
class _Explained(EventData): reason: str
class _Change(EventData):
    was: Any = field(name="from")
    to: Any

class TaskCreated(EventData, tag="task.created"):
    title: str
    kind: str
    parent_id: str | None
class TaskUnfinished(EventData, tag="task.unfinished"): text: str
class TaskDelivered(EventData, tag="task.delivered"): deliveries: list[dict[str, Any]]
class TaskApproved(EventData, tag="task.approved"):
    repository: str
    commit: str
    flags: list[Flag]
class FollowBegun(EventData, tag="follow.begun"):
    repo: str
    pr: int
class FollowEnded(_Explained, tag="follow.ended"): ...
class TaskClosed(_Explained, tag="task.closed"): ...
class HostsAllowed(EventData, tag="task.hosts_allowed"):
    hosts: list[str]
    repository: str | None
class TaskEdited(_Change, tag="task.edited"): what: str
class TaskReopened(EventData, tag="task.reopened"): ...
class VariantPicked(EventData, tag="variant.picked"): variant: str | None

class DispatchQueued(_Identified, tag="dispatch.queued"):
    mode: Mode
    request: Request
    grant_id: str | None
class DispatchClaimed(_Identified, tag="dispatch.claimed"): machine: str
class DispatchPostponed(_Identified, tag="dispatch.postponed"): reason: str | None
class DispatchDropped(_Identified):
    reason: str
    request: Request
class DispatchFailed(DispatchDropped, tag="dispatch.failed"): ...
class DispatchCancelled(DispatchDropped, tag="dispatch.cancelled"): ...

class ExecutionStarted(EventData, tag="execution.started"):
    role: str
    engine: EngineUsed
    tool: str
    work_location: WorkLocation
    request: Request
    authority: Authority
    sandbox: str
    pid: int | None
    continues: str | None
    machine: str | None = None
class ExecutionOutOfReach(_Explained, tag="execution.out_of_reach"): ...
class ExecutionInReach(EventData, tag="execution.in_reach"): ...
class ExecutionAdopted(EventData, tag="execution.adopted"): pid: int | None
class ExecutionAsked(EventData, tag="execution.asked"): question: str
class ExecutionAnswered(EventData, tag="execution.answered"): ...
class ExecutionStopped(EventData, tag="execution.stopped"):
    reason: str | None
    detail: str | None
class ExecutionFinished(EventData, tag="execution.finished"):
    status: str
    exit_code: int | None
    success: bool
    failure_reason: str | None
    attention: list[str]
    summary: str | None
    cost_usd: float | None
    changed: bool | None
class ExecutionNotContinued(_Explained, tag="execution.not_continued"): ...
class RoundQueued(_Identified, tag="round.queued"):
    order: str
    number: int
    cause: str
class ReviewConcluded(EventData, tag="review.concluded"):
    task_id: str
    commits: list[str]
    conclusion: str
class CheckStarted(EventData, tag="check.started"): command: str
class CheckFinished(EventData, tag="check.finished"):
    passed: bool | None
    exit_code: int | None
class IntegrationJudged(EventData, tag="integration.judged"):
    commit: str
    base: str
    outcome: str
    detail: str | None
    clashes_with: list[str]
    flaky: bool

class SetupFailed(EventData, tag="setup.failed"):
    exit_code: int | None
    output_path: str
class WorktreeAdded(_Identified, tag="worktree.added"):
    repository: str
    path: str
    branch: str
    base: str
    base_ref: str
    note: str | None
class WorktreeChanged(_Identified, tag="worktree.changed"):
    commit: str
    previous: str
class WorktreeMissing(_Located, tag="worktree.missing"): ...
class WorktreeRemoved(_Located, tag="worktree.removed"):
    state: str
    recovery: str | None
class WorktreeArtifactsFreed(_Identified, tag="worktree.artifacts_freed"): bytes: int

class GrantIssued(EventData, tag="grant.issued"): grant: Grant
class GrantRevoked(_Identified, tag="grant.revoked"):
    reason: str
    through: str
class AuthorityRefused(_Explained, tag="authority.refused"): attempted: dict[str, Any]
class HandOverRefused(_Explained, tag="hand_over.refused"): attempted: dict[str, Any]
class AccountHeld(EventData, tag="account.held"):
    account: str
    reason: str
    until: str | None
class AccountResumed(EventData, tag="account.resumed"):
    account: str
    why: str

class MemberAdded(EventData, tag="member.added"):
    name: str
    role: str
    engine: str
class MemberRenamed(_Change, tag="member.renamed"): ...
class MemberRetired(EventData, tag="member.retired"): ...
class MemberReturned(EventData, tag="member.returned"): ...
class MemberRoleChanged(_Change, tag="member.role_changed"): ...
class MemberEngineChanged(_Change, tag="member.engine_changed"): ...
class MemberToolsChanged(_Change, tag="member.tools_changed"): ...
class MemberNotesChanged(_Change, tag="member.notes_changed"): ...

class WorkspaceAdded(_Named, tag="workspace.added"): path: str | None
class WorkspaceOpened(EventData, tag="workspace.opened"): id: str | None
class WorkspaceRemoved(_Named, tag="workspace.removed"): ...
class ProjectAdded(_Named, tag="project.added"):
    workspace_id: str
    repositories: list[str]
class ProjectBound(_Identified, tag="project.bound"): repository: str
class ProjectUnbound(_Identified, tag="project.unbound"): repository: str
class ProjectMoved(_Named, tag="project.moved"): workspace_id: str
class ProjectRemoved(_Named, tag="project.removed"): ...
class RepositoryRegistered(_Located, tag="repository.registered"): ...
class RepositoryChanged(_Located, tag="repository.changed"):
    allow_write: list[str]
    allow_socket: list[str]
    pass_env: list[str]
    setup_env: list[str]
    allow_host: list[str] = []
    setup_hosts: list[str] = []
    network: str | UnsetType | None = UNSET
    setup: str | UnsetType | None = UNSET
    on: str | UnsetType | None = UNSET
    check: str | UnsetType | None = UNSET
    memory: str | UnsetType | None = UNSET
    ports: int | UnsetType | None = UNSET
    fix: int | UnsetType | None = UNSET
    review: str | UnsetType | None = UNSET
    review_prompt: str | UnsetType | None = UNSET
    branch_prefix: str | UnsetType | None = UNSET
    test_path: list[str] = []
    allow_read: list[str] | UnsetType = UNSET
    sibling: list[str] | UnsetType = UNSET
class RepositoryMoved(_Located, tag="repository.moved"): previous: str
class RepositoryRemoved(_Located, tag="repository.removed"): ...

class PoolStarted(EventData, tag="pool.started"): ...
class PoolStopped(EventData, tag="pool.stopped"): ...
class PoolJoined(EventData, tag="pool.joined"): machine: str
class PoolLeft(EventData, tag="pool.left"): machine: str

class ScheduleSaved(_Named):
    rule: str
    terms: Terms
class ScheduleAdded(ScheduleSaved, tag="schedule.added"): ...
class ScheduleEdited(ScheduleSaved, tag="schedule.edited"): ...
class SchedulePaused(_Named, tag="schedule.paused"): reason: str | None
class ScheduleResumed(_Named, tag="schedule.resumed"): ...
class ScheduleRewound(_Named, tag="schedule.rewound"): reason: str
class ScheduleRemoved(_Named, tag="schedule.removed"): ...
class _Firing(_Identified):
    schedule_id: str
    schedule: str
    due_at: str
    count: int
    outcome: str
    reason: str | None
class ScheduleFired(_Firing, tag="schedule.fired"): ...
class ScheduleSkipped(_Firing, tag="schedule.skipped"): ...
class TriggerSecretMade(_Named, tag="trigger.secret_made"): ...
class TriggerRequested(_Named, tag="trigger.requested"):
    firing_id: str
    event: str | None
    delivery: str | None

class KnowledgeProposed(_Identified, tag="knowledge.proposed"):
    kind: str
    execution_id: str
class KnowledgeDecided(_Identified):
    kind: str
    reason: str | None
class KnowledgeAdded(KnowledgeDecided, tag="knowledge.added"): ...
class KnowledgeAccepted(KnowledgeDecided, tag="knowledge.accepted"): ...
class KnowledgeRejected(KnowledgeDecided, tag="knowledge.rejected"): ...
class KnowledgeRetracted(KnowledgeDecided, tag="knowledge.retracted"): ...
class KnowledgeSuperseded(KnowledgeDecided, tag="knowledge.superseded"): ...
class KnowledgeUsed(_Identified, tag="knowledge.used"): via: str
class EngagementChanged(EventData, tag="engagement.changed"):
    domain: str | None
    project_id: str | None
    counterpart: str | None
    activity: str | None
class SkillChanged(EventData): name: str
class SkillSynced(SkillChanged, tag="skill.synced"): ...
class SkillRestored(SkillChanged, tag="skill.restored"): ...
class SkillForgotten(SkillChanged, tag="skill.forgotten"): ...
class SessionImported(_Identified, tag="session.imported"): tool: str

class NoticePosted(_Identified, tag="notice.posted"):
    kind: str
    text: str
class NoticeCleared(EventData, tag="notice.cleared"):
    ids: list[str]
    count: int
class WebStarted(EventData, tag="web.started"):
    port: int
    origin: str | None
class WebRevoked(EventData, tag="web.revoked"): ...
class WebEnded(EventData, tag="web.stopped"): ...
class NotifyAdded(EventData, tag="notify.added"):
    name: str
    service: str
class NotifyRemoved(EventData, tag="notify.removed"): name: str
class _OfChat(EventData): service: str
class ChatAdded(_OfChat, tag="chat.added"): app_id: str
class ChatPaired(_OfChat, tag="chat.paired"): sender: str
class ChatUnpaired(_OfChat, tag="chat.unpaired"): ...
class ChatRemoved(_OfChat, tag="chat.removed"): ...
class NotificationSent(EventData, tag="notification.sent"):
    target: str
    title: str
    count: int
class NotificationFailed(EventData, tag="notification.failed"):
    target: str
    problem: str
class NotificationRefused(EventData, tag="notification.refused"):
    target: str
    count: int
    problem: str
class NotificationExpired(EventData, tag="notification.expired"):
    target: str
    count: int

class ConfigChanged(EventData, tag="config.changed"):
    key: str
    was: Any = field(name="from")
    to: Any
class DaemonStarted(EventData, tag="daemon.started"): version: str
class DaemonUpgraded(_Change, tag="daemon.upgraded"): ...
class DatabaseRestored(EventData, tag="database.restored"): backup: str
class LogsExpired(EventData, tag="logs.expired"): runs: int
class HomeImported(EventData, tag="home.imported"):
    path: str
    member: str | None
    exported_at: str
