"""A run's engagement. It is no record: it is the run's options, or else the last change in the journal."""

import msgspec

from vivad.knowledge.visibility import Engagement, Visibility, tag
from vivad.model.execution import Execution
from vivad.protocol.events import EngagementChanged
from vivad.store.store import Store


def at_launch(run: Execution) -> Engagement:
    return Engagement(tag(run.options.domain), None, tag(run.options.counterpart), tag(run.options.activity))


def engagement_of(store: Store, run: Execution) -> Engagement:
    latest = "task_id = ? AND +type = ? AND execution_id = ? ORDER BY seq DESC LIMIT 1"
    changes = store.journal.where(latest, run.task_id, EngagementChanged.type(), run.id)
    return (
        msgspec.convert(changes[0].decode(EngagementChanged), Engagement, from_attributes=True)
        if changes
        else at_launch(run)
    )


def engaged_sight(store: Store, run: Execution | None) -> Visibility:
    return Visibility(run, engagement_of(store, run)) if run else Visibility(None)
