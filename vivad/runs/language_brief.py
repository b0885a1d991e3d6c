"""What the brief says of the owner's language."""

from vivad.runs.plan import Plan
from vivad.store.language import OwnersLanguage

_CHINESE = (
    "The owner reads Simplified Chinese (简体中文). Write in it all that is meant for the owner: your last message, "
    "your questions, notes on unfinished work and the findings of a review. Commands, paths and names stay as they "
    "are, and code, comments and commit messages follow the repository's own habits."
)


async def brief_on_language(language: OwnersLanguage, plan: Plan) -> None:
    """A resumed session is told too, since the setting may have changed."""
    if language.current == "zh":
        plan.changes.append(f"## Language\n\n{_CHINESE}")
