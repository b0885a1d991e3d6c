"""Conclude the review of a task's work."""

import typer

from vivactl.derive import prints
from vivactl.text import say
from vivad.model.feedback import Review
from vivad.protocol.review import CHANGES, PASS

app = typer.Typer()


@prints(CHANGES, app)
@prints(PASS, app)
def _print(review: Review) -> None:
    say(f"Recorded for commit {review.commits[0][:8]} of task {review.task_id}: {review.conclusion}.")
