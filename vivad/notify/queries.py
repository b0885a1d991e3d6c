"""The SQL of messages that wait for a target. Their table is `letters`."""

from vivad.model.record import stamp
from vivad.store.store import Store


def put(store: Store, target: str, subject: str, kind: str, title: str, body: str) -> None:
    store.execute("REPLACE INTO letters VALUES (NULL, ?, ?, ?, ?, ?, ?)", target, subject, kind, title, body, stamp())


def waiting(store: Store, target: str) -> dict[str, tuple[int, int]]:
    """By kind, how many there are, and the number of the last."""
    rows = store.execute("SELECT kind, count(*), max(seq) FROM letters WHERE target = ? GROUP BY kind", target)
    return {kind: (count, last) for kind, count, last in rows}


def oldest(store: Store, target: str, kind: str, limit: int) -> list[tuple[str, str, str]]:
    sql = "SELECT title, body, at FROM letters WHERE target = ? AND kind = ? ORDER BY seq LIMIT ?"
    return store.execute(sql, target, kind, limit).fetchall()


def delete_sent(store: Store, target: str, kind: str, last: int) -> int:
    return store.execute("DELETE FROM letters WHERE target = ? AND kind = ? AND seq <= ?", target, kind, last).rowcount


def delete_older(store: Store, target: str, moment: str) -> int:
    return store.execute("DELETE FROM letters WHERE target = ? AND at < ?", target, moment).rowcount


def delete_all(store: Store, target: str) -> None:
    store.execute("DELETE FROM letters WHERE target = ?", target)
