"""Ranked search in SQLite's full-text index, at a bounded cost.

Scoring every row that holds a common word takes too long. So the rows that hold the query's rarest words are scored
first, all of them. Only if they are too few do the common words pick rows: the newest that have them all in the title,
then anywhere, then any of them.
"""

import sqlite3
from collections.abc import Iterator
from itertools import accumulate

from msgspec import Struct

from vivad.store.words import indexed, terms_of

Filter = tuple[str, list[object]]  # SQL and its parameters
MOST_WEIGHED = 250  # terms of a query whose rarity is looked up
MOST_SCORED = 16  # common terms that count toward a score
ENOUGH_RARE = 32  # terms, beside which the common ones no longer change the order
SAMPLE = 50  # matches from which a term's frequency is estimated
REMEMBERED = 20_000  # terms whose sample is kept
ROWS = 1000  # scored for the rare terms
COMMON_ROWS = 200  # scored in each round for the common ones
POSTINGS = 40_000  # BM25 counts every row of each term that it scores by
_OWNER = "\ue000"  # a letter to SQLite but not to `words`, so no text can pass for an owner


class TextIndex(Struct, frozen=True):
    table: str
    join: str  # to the tables that a filter speaks of
    sampled: dict[str, int] = {}  # the row at which a term's sample is full; rows are only added, so it stays true

    def add(self, db: sqlite3.Connection, seq: int, owner: str, title: str, body: str) -> None:
        row = (seq, _OWNER + owner, indexed(title), indexed(body))
        db.execute(f"INSERT INTO {self.table} (rowid, owner, title, body) VALUES (?, ?, ?, ?)", row)

    def search(
        self, db: sqlite3.Connection, query: str, owners: list[str] | None, filter: Filter, limit: int
    ) -> list[int]:
        """Row numbers, best first. `owners` only saves work; `filter` decides."""
        counts = self._frequencies(db, terms_of(query)[:MOST_WEIGHED])
        among = f" AND {_any([_OWNER + owner for owner in owners])}" if owners else ""
        select = f"""SELECT {self.table}.rowid, bm25({self.table}, 0, 4, 1) FROM {self.table} {self.join}
            WHERE {self.table} MATCH ? AND {filter[0]} ORDER BY {self.table}.rowid DESC LIMIT ?"""
        found: dict[int, None] = {}
        for expression, most in _rounds(counts):
            rows = db.execute(select, (expression + among, *filter[1], max(most, limit)))
            found |= dict.fromkeys(seq for seq, _ in sorted(rows, key=lambda row: row[1]))
            if len(found) >= limit:
                break
        return list(found)[:limit]

    def _frequencies(self, db: sqlite3.Connection, terms: list[str]) -> dict[str, int]:
        """About how many rows hold each term that any row holds, rarest first."""
        (rows,) = db.execute(f"SELECT max(id) FROM {self.table}_docsize").fetchone()
        sample = f"SELECT count(*), max(rowid) FROM (SELECT rowid FROM {self.table}(?) LIMIT {SAMPLE})"
        counts = {}
        for term in terms:
            last = self.sampled.get(term)
            count, last = (SAMPLE, last) if last else db.execute(sample, (f'"{term}"',)).fetchone()
            if count == SAMPLE and len(self.sampled) < REMEMBERED:
                self.sampled[term] = last
            if count:
                counts[term] = count if count < SAMPLE else count * rows // last
        return dict(sorted(counts.items(), key=lambda item: item[1]))


def _rounds(counts: dict[str, int]) -> Iterator[tuple[str, int]]:
    """Expressions to match, in order, each with the most rows to score."""
    terms, totals = list(counts), list(accumulate(counts.values()))
    rare = terms[: sum(total <= ROWS for total in totals)]
    common = terms[len(rare) : max(min(sum(total <= POSTINGS for total in totals), len(rare) + MOST_SCORED), 2)]
    common = common or terms[len(rare) : len(rare) + 1]
    if common and 0 < len(rare) < ENOUGH_RARE:
        # The second group is there for the score: every row of the first is in it
        yield f"{_any(rare)} AND {_any(rare + common)}", ROWS
    elif rare:
        yield _any(rare), ROWS
    if 0 < len(common) <= 4:
        every = " AND ".join(f'"{term}"' for term in common)
        yield f"title : ({every})", COMMON_ROWS
        if len(common) > 1:
            yield f"({every})", COMMON_ROWS
    if common:
        yield _any(common), COMMON_ROWS


def _any(terms: list[str]) -> str:
    return "(" + " OR ".join(f'"{term}"' for term in terms) + ")"
