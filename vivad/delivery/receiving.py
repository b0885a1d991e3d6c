"""Works out the delivery of another machine's work. Every commit that the owner's branch gets is made here."""

from collections import defaultdict
from pathlib import Path

from msgspec.structs import replace

from vivad.delivery.advancing import tip_to_move
from vivad.delivery.changesets import Changeset
from vivad.delivery.landing import Tested, Way, plan_move, preview, starting_point
from vivad.delivery.queries import last_pushed
from vivad.delivery.records import Shipment
from vivad.delivery.sending import plan_sending
from vivad.git.evidence import Diffstat, own_commits
from vivad.git.git import git
from vivad.git.named_branches import is_branch_name
from vivad.git.own_objects import own_objects
from vivad.model.branches import is_tasks_branch
from vivad.model.candidate import Candidate
from vivad.model.errors import VivaError
from vivad.model.home import Home
from vivad.model.language import english
from vivad.model.origin import Link, Origin
from vivad.model.places import Worktree
from vivad.model.record import stamp
from vivad.model.work import GitHubLink, Task
from vivad.protocol.github import Delivered, Delivery
from vivad.protocol.homeward import Footing, Order, Parcel, Shipping, Target
from vivad.protocol.land import Landing
from vivad.store.store import Store
from vivad.system.component import component


class _ToldAccount:
    def __init__(self, parcel: Parcel) -> None:
        self._parcel = parcel

    async def confirm(self) -> None:
        """The other machine has just done so, with the base as fetched here."""

    def notes(self) -> list[str]:
        return list(self._parcel.notes)

    def text(self, hosted_as: str, pushed: str) -> str:
        return self._parcel.text.replace(self._parcel.commit, pushed)


@component
class Receiving:
    store: Store
    home: Home
    environ: dict[str, str]

    async def footing(self, target: Target) -> Footing:
        repository = Path(target.origin)
        await _require_branch(repository, target.into)
        return await starting_point(repository, target.into, _way(target.order))

    async def has_moved(self, footings: list[Footing]) -> bool:
        return any([await tip_to_move(Path(each.origin), each.into) != each.old for each in footings])

    async def preview(self, parcel: Parcel, order: Order) -> Delivered:
        return await preview(await self._unpack(parcel), parcel.notes, order.landing or Landing())

    async def plan(self, asked: Shipping) -> tuple[list[Shipment], dict[str, VivaError]]:
        """With what stops each of the other tasks. Those that were tested together go together, or not at all."""
        groups: dict[tuple[str, str], list[Parcel]] = defaultdict(list)
        for each in asked.parcels:
            groups[each.origin, each.into if asked.order.merges else each.task_id].append(each)
        shipments, stopped = [], dict[str, VivaError]()
        for group in groups.values():
            try:
                shipments.append(await (self._move(group, asked) if asked.order.merges else self._send(group, asked)))
            except VivaError as error:
                if asked.order.named:
                    raise
                stopped |= {each.task_id: error for each in group}
        while blocked := next((each for each in shipments if each.task_ids & stopped.keys()), None):
            cause = stopped[min(blocked.task_ids & stopped.keys())]
            stopped = dict.fromkeys(blocked.task_ids, cause) | stopped
            shipments.remove(blocked)
        for part in (part for each in shipments for part in each.parts):
            part.machine = asked.machine
        return shipments, stopped

    async def _move(self, group: list[Parcel], asked: Shipping) -> Shipment:
        first = group[0]
        footing = next(
            (each for each in asked.footings if (each.origin, each.into) == (first.origin, first.into)), None
        )
        if footing is None or first.tested is None:
            raise _unfit(first, english("without its test"))
        changesets = [await self._with_commits(each) for each in group]
        tested = Tested(first.tested, {each.task_id: list(each.notes) for each in group})
        return await plan_move(self.store, self.home, changesets, _way(asked.order), footing, tested)

    async def _send(self, group: list[Parcel], asked: Shipping) -> Shipment:
        parcel, landing = group[0], asked.order.landing or Landing()
        delivery = asked.order.delivery or Delivery(
            parcel.task_id, squash=landing.squash, message=landing.message, no_verify=landing.no_verify
        )
        changeset = await self._with_commits(parcel)
        return await plan_sending(self.store, self.environ, changeset, delivery, _ToldAccount(parcel))

    async def _with_commits(self, parcel: Parcel) -> Changeset:
        """They decide whether the owner's hooks may run, so they are read here."""
        changeset = await self._unpack(parcel)
        with own_objects(changeset.repository):
            commits, total, _ = await own_commits(changeset.repository, parcel.base, parcel.commit, parcel.into)
        return replace(changeset, commits=commits, commits_total=total)

    async def _unpack(self, parcel: Parcel) -> Changeset:
        repository, branch = Path(parcel.origin), parcel.branch
        await _require_branch(repository, parcel.into)
        # It may be pushed under that name, which must then be neither the owner's nor another task's.
        malformed = (await git(repository, "check-ref-format", f"refs/heads/{branch}", ok=None)).code
        if malformed or not (is_tasks_branch(branch) and f"viva/{parcel.task_id}" in branch):
            raise _unfit(parcel, english(f"on {branch[:100]!r}, which is not its branch"))
        link, pull = parcel.github or GitHubLink(), parcel.pull
        if pull:
            link = GitHubLink(branch=pull.branch, pr=pull.number)
        pushed = pull or (link.branch and last_pushed(self.store, repository, link.branch))
        task = Task(
            id=parcel.task_id,
            title=parcel.title,
            intent=parcel.title,
            kind="implementation",
            github=GitHubLink(branch=link.branch, pr=link.pr) if pushed else None,
            origin=Origin(pull=pull),
            created_at=stamp(),
        )
        worktree = Worktree(
            id=parcel.worktree_id,
            task_id=task.id,
            variant=parcel.variant,
            repository=parcel.origin,
            path=str(self.home.worktrees / "elsewhere"),
            branch=branch,
            base=parcel.base,
            base_ref=parcel.into,
            created_at=task.created_at,
            candidate=Candidate(parcel.head, parcel.on_record, None),
            link=Link(pull.branch, parcel.base, parcel.base) if pull else parcel.link,
        )
        return Changeset(
            task, worktree, [], Candidate(parcel.head, parcel.commit, None), parcel.into, [], 0, Diffstat()
        )


def _way(order: Order) -> Way:
    return Way.of(order.delivery or order.landing or Landing())


async def _require_branch(repository: Path, name: str) -> None:
    if not await is_branch_name(repository, name):
        raise VivaError("INVALID", f"{name[:100]!r} is no branch to merge into", "Name one with `deliver --into`.")


def _unfit(parcel: Parcel, how: str) -> VivaError:
    return VivaError("INVALID", f"task {parcel.task_id} came {how}", "Nothing was changed. Check the other machine.")
