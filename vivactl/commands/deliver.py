from vivactl.derive import prints
from vivactl.text import say
from vivad.protocol.github import DELIVER, DeliveredTask


@prints(DELIVER)
def command(delivered: DeliveredTask | list[DeliveredTask]) -> None:
    for result in delivered if isinstance(delivered, list) else [delivered]:
        _print_task(result)


def _print_task(result: DeliveredTask) -> None:
    for each in result.deliveries:
        what = f"{each.branch}{', signed,' if each.signed else ''}"
        if each.merged_into:
            say(f"Merged {what} into {each.merged_into} in {each.repository}.")
        else:
            say(f"Pushed {what} to {each.pushed_to}.")
        if each.url:
            say(f"{'Opened' if each.opened else 'Updated'} {each.url}", "bold")
        for note in each.notes:
            say(note)
    if result.status == "closed":
        say(f"Task {result.task_id} is closed.")
