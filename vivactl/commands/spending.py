from vivactl.derive import prints
from vivactl.text import say, table, when
from vivad.model.wording import dollars
from vivad.protocol.account import SPENDING, Spending


@prints(SPENDING)
def command(spent: Spending) -> None:
    unpriced = f", and {spent.unpriced_runs} without a price" if spent.unpriced_runs else ""
    priced = spent.runs - spent.unpriced_runs
    say(f"Since {when(spent.since)}: an estimated {dollars(spent.cost_usd)} for {priced} runs{unpriced}.")
    if spent.engines:
        rows = (
            (e.engine, e.runs, dollars(e.cost_usd) if e.runs > e.unpriced_runs else None, e.unpriced_runs)
            for e in spent.engines
        )
        table(rows, ("engine", "runs", "cost", "unpriced"))
    if spent.daily_max_cost is not None:
        say(f"Today: {dollars(spent.today_usd)} of ${spent.daily_max_cost:g}, with the live runs.")
