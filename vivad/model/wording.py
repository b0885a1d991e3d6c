"""Numbers, as people read them."""

from vivad.model.language import commas, trn


def dollars(cost: float | None) -> str | None:
    """Costs are estimates, which the tilde says."""
    return None if cost is None else f"~${cost:.2f}" if cost >= 0.01 or not cost else f"~${cost:.4f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size_of_change(files: int, insertions: int, deletions: int) -> str:
    return commas([trn("{n:,} file", "{n:,} files", files), f"+{insertions} -{deletions}"])
