"""A run's engagement. It is no record: it is the run's options, or else the last change in the journal."""

import msgspec

from vivad.knowledge import queries
from vivad.knowledge.visibility import Engagement, tag
from vivad.model.execution import Execution
from vivad.protocol.events import EngagementChanged
from vivad.store.store import Store


def at_launch(run: Execution) -> Engagement:
    return Engagement(tag(run.options.domain), None, tag(run.options.counterpart), tag(run.options.activity))


def engagements(store: Store, run: Execution) -> list[Engagement]:
    """All that it has had. The last is in force."""
    changes = queries.events_of_run(store, run, EngagementChanged.type())
    return [at_launch(run), *(msgspec.convert(change.data, Engagement) for change in changes)]
