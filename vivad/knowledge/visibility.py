"""Who sees what. Briefs, searches, look-ups and mounted files all take their filter from `Visibility`."""

from msgspec import Struct
from msgspec.structs import asdict

from vivad.knowledge.entry import TEAM
from vivad.model.execution import Execution

Filter = tuple[str, list[object]]  # SQL and its parameters


class Engagement(Struct, frozen=True):
    """What a run is engaged in. A part that is set leaves out the entries that are marked for something else."""

    domain: str | None = None
    project_id: str | None = None
    counterpart: str | None = None
    activity: str | None = None


class Visibility(Struct, frozen=True):
    run: Execution | None  # None is the owner, who sees everything
    engagement: Engagement = Engagement()

    @property
    def owners(self) -> list[str] | None:
        """Those whose entries it sees; None for all."""
        return list(filter(None, (TEAM, self.run.member_id, self.run.project_id))) if self.run else None

    def entries(self) -> Filter:
        """A filter on `knowledge`. Engagement only adds conditions, so it cannot widen what is seen."""
        clauses, parameters = ["1"], list[object]()
        if owners := self.owners:
            # The unary plus keeps SQLite from walking these wide indexes when a query has a narrower one.
            clauses.append(f"+knowledge.status = 'active' AND +knowledge.owner IN ({', '.join('?' * len(owners))})")
            parameters += owners
        for column, value in asdict(self.engagement).items():
            if value is not None:
                clauses.append(f"coalesce(knowledge.{column} = ?, 1)")
                parameters.append(value)
        return " AND ".join(clauses), parameters

    def sessions(self) -> Filter:
        """A filter on `sessions`."""
        return ("sessions.member_id = ?", [self.run.member_id]) if self.run else ("1", [])


def tag(text: str | None) -> str | None:
    """A domain, counterpart or activity as it is compared."""
    return " ".join((text or "").casefold().split()) or None
