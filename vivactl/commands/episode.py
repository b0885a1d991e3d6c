"""Each piece of work, from request to outcome."""

from typing import Any

import typer

from vivactl.derive import prints
from vivactl.text import details, say, table, when
from vivad.model.wording import dollars
from vivad.protocol.episode import LIST, SHOW, Episode, Story

app = typer.Typer()
_TELLING = ("id", "mode", "tool", "status", "reason", "command", "passed", "question", "text", "domain", "activity")


@prints(LIST, app)
def _print_list(episodes: list[Episode]) -> None:
    rows = ((e.id, when(e.requested_at), e.member, e.execution_id, e.outcome, e.title) for e in episodes)
    table(rows, ("id", "requested", "member", "run", "outcome", "task"), "No episodes.")


def _gist(data: dict[str, Any]) -> list[str]:
    return [f"{name} {data[name]}" for name in _TELLING if data.get(name) is not None]


@prints(SHOW, app)
def _print(episode: Story) -> None:
    request, engine = episode.request, episode.engine
    say(f"{episode.id}  {episode.outcome}", "bold")
    details(
        {
            "Asked by": "the owner" if request.kind == "user" else f"{request.kind} {request.id}",
            "Task": f"{episode.task_id}: {episode.intent[:2000]}",
            "Prompt": episode.prompt,
            "Member": list(filter(None, (episode.member, engine and engine.id, engine and engine.model))),
            "Run": episode.execution_id,
            "Offered": episode.offered,
            "Used": episode.used,
            "Learnt": "\n".join(f"{each.id} ({each.status}): {each.title}" for each in episode.learnt),
            "Cost": dollars(episode.cost_usd),
            "Summary": episode.summary,
        }
    )
    say()
    table((when(event.at), event.type, _gist(event.data)) for event in episode.events)
