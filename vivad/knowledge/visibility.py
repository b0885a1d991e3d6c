"""Who sees what. Briefs, searches, look-ups and mounted files all take their filter from `Visibility`."""

from msgspec import Struct

from vivad.knowledge.records import TEAM
from vivad.model.execution import Execution


class Engagement(Struct, frozen=True):
    """What a run is engaged in. A part that is set leaves out the entries that are marked for something else."""

    domain: str | None = None
    project_id: str | None = None
    counterpart: str | None = None
    activity: str | None = None


class Visibility(Struct, frozen=True):
    run: Execution | None = None  # None is the owner, who sees everything
    engagement: Engagement = Engagement()

    @property
    def owners(self) -> list[str] | None:
        """Those whose entries it sees; None for all."""
        return list(filter(None, (TEAM, self.run.member_id, self.run.project_id))) if self.run else None


def tag(text: str | None) -> str | None:
    """A domain, counterpart or activity as it is compared."""
    return " ".join((text or "").casefold().split()) or None
