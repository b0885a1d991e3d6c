"""Each piece of work, from request to outcome."""

from typing import Annotated, Any

import typer

from vivactl.client import Record, call
from vivactl.declare import Limit, TaskOption, shown
from vivactl.entries import MemberOption
from vivactl.text import details, say, table, when
from vivad.model.wording import dollars

app = typer.Typer()
_TELLING = ("id", "mode", "tool", "status", "reason", "command", "passed", "question", "text", "domain", "activity")


def _print_list(episodes: list[Record]) -> None:
    rows = (
        (e["id"], when(e["requested_at"]), e["member"], e["execution_id"], e["outcome"], e["title"]) for e in episodes
    )
    table(rows, ("id", "requested", "member", "run", "outcome", "task"), "No episodes.")


def _gist(data: Record) -> list[str]:
    return [f"{name} {data[name]}" for name in _TELLING if data.get(name) is not None]


def _print(episode: Record) -> None:
    request, engine = episode["request"], episode["engine"] or {}
    say(f"{episode['id']}  {episode['outcome']}", "bold")
    details(
        {
            "Asked by": "the owner" if request["kind"] == "user" else f"{request['kind']} {request['id']}",
            "Task": f"{episode['task_id']}: {episode['intent'][:2000]}",
            "Prompt": episode["prompt"],
            "Member": list(filter(None, (episode["member"], engine.get("id"), engine.get("model")))),
            "Run": episode["execution_id"],
            "Offered": episode["offered"],
            "Used": episode["used"],
            "Learnt": "\n".join(f"{each['id']} ({each['status']}): {each['title']}" for each in episode["learnt"]),
            "Cost": dollars(episode["cost_usd"]),
            "Summary": episode["summary"],
        }
    )
    say()
    table((when(event["at"]), event["type"], _gist(event["data"])) for event in episode["events"])


@app.command("list")
@shown(_print_list)
def list_(member: MemberOption = None, task: TaskOption = None, limit: Limit = None) -> Any:
    """List episodes, newest first."""
    return call("episode.list", member=member, task=task, limit=limit)


@app.command()
@shown(_print)
def show(id: Annotated[str, typer.Argument(help="An episode, an execution, or a task for its latest.")]) -> Any:
    """Tell one episode."""
    return call("episode.show", id=id)
