"""Costs, as people read them."""


def dollars(cost: float | None) -> str | None:
    """Costs are estimates, which the tilde says."""
    return None if cost is None else f"~${cost:.2f}" if cost >= 0.01 or not cost else f"~${cost:.4f}"
