from typing import Any

from vivactl.client import Record, call
from vivactl.declare import TaskId, shown, with_options
from vivactl.text import say
from vivad.model.github import Delivery


def _print(result: Record) -> None:
    for each in result["deliveries"]:
        what = f"{each['branch']}{', signed,' if each['signed'] else ''}"
        if each["merged_into"]:
            say(f"Merged {what} into {each['merged_into']} in {each['repository']}.")
        else:
            say(f"Pushed {what} to {each['pushed_to']}.")
        if each["url"]:
            say(f"{'Opened' if each['opened'] else 'Updated'} {each['url']}", "bold")
        for note in each["notes"]:
            say(note)
    if result["status"] == "closed":
        say(f"Task {result['task_id']} is closed.")


@shown(_print)
@with_options(Delivery, without=("id",))
def command(options: Record, id: TaskId) -> Any:
    """Push a task's branch and open or update its pull request, or merge it locally."""
    return call("deliver", id=id, **options)
