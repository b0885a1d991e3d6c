"""Recall among 50,000 entries, beside one plain BM25 query on the same index, which is also the judge of its ranking.

The entries are made up: words drawn by Zipf's law, so the commonest are in nearly every entry. Half are Chinese.
"""

import asyncio
import random
import statistics
import time
from contextlib import closing
from itertools import accumulate

from measure import report, scratch
from vivad.knowledge.curation import accept, record
from vivad.knowledge.queries import search_entries
from vivad.knowledge.recall import Recall
from vivad.knowledge.records import KnowledgeEntry
from vivad.knowledge.visibility import Engagement, Visibility
from vivad.model.execution import Execution, Request, RunSpec
from vivad.model.home import Home
from vivad.model.options import RunOptions
from vivad.model.team import OWNER, Member
from vivad.model.work import Task
from vivad.store.database import open_database
from vivad.store.store import Store
from vivad.store.words import terms_of

ENTRIES, WORDS, MEMBERS, ROUNDS = 50_000, 20_000, 5, 40
chance = random.Random(1)
ZIPF = list(accumulate(1 / rank for rank in range(1, WORDS + 1)))
HAN = [chr(0x4E00 + number) for number in range(3000)]
LANGUAGES = {
    "English": (" ", ["".join(chance.choices("bcdfghklmnprtvaeiou", k=7)) for _ in range(WORDS)]),
    "Chinese": ("", ["".join(chance.choices(HAN, cum_weights=ZIPF[: len(HAN)], k=2)) for _ in range(WORDS)]),
}
PLAIN = """SELECT id FROM knowledge_index JOIN knowledge ON seq = knowledge_index.rowid WHERE knowledge_index MATCH ?
    AND knowledge.owner IN ('team', 'm0') ORDER BY bm25(knowledge_index, 0, 4, 1) LIMIT 10"""


def prose(language, count):
    space, words = LANGUAGES[language]
    return space.join(chance.choices(words, cum_weights=ZIPF, k=count))


def fill(store):
    """Some of the entries that the first member sees, by language."""
    known = {language: [] for language in LANGUAGES}
    with store.transaction():
        for number in range(MEMBERS):
            id = f"m{number}"
            store[Member].insert(Member(id=id, name=id, role="", engine="", tools=[], notes="", created_at=""))
        for _ in range(ENTRIES):
            language, member = chance.choice(list(LANGUAGES)), chance.choice([None, f"m{chance.randrange(MEMBERS)}"])
            kind = "personal_memory" if member else "team_knowledge"
            text = {"title": prose(language, 6), "body": prose(language, 60), "provenance": "made up"}
            entry = accept(
                store, record(store, KnowledgeEntry(kind=kind, member_id=member, author=OWNER, **text)), None
            )
            if member in (None, "m0"):
                known[language].append(entry)
    return known


def queries(language, known):
    """Each is a text, and the entry that it was taken from, if any."""
    space, words = LANGUAGES[language]

    def about(count):
        entry = chance.choice(known)
        return space.join([prose(language, count // 2), entry.title, prose(language, count // 2)]), entry.id

    return {
        "a title": lambda: about(0),
        "a title in a task of 30 words": lambda: about(24),
        "a title in a task of 300 words": lambda: about(294),
        "1 of the 10 commonest words": lambda: (chance.choice(words[:10]), None),
        "3 of the 50 commonest words": lambda: (" ".join(chance.sample(words[:50], 3)), None),
    }


async def compare(store, run, name, query):
    ours, cpu, plain, hits = [], [], [], [0, 0]
    for _ in range(ROUNDS):
        text, wanted = query()
        task = Task(id="t", title="", intent=text, kind="research", created_at="")
        start, spent = time.perf_counter(), time.process_time()
        await Recall(store).recall(run, task, Engagement())
        ours.append((time.perf_counter() - start) * 1000)
        cpu.append((time.process_time() - spent) * 1000)
        start = time.perf_counter()
        best = store.execute(PLAIN, " OR ".join(f'"{term}"' for term in terms_of(text))).fetchall()
        plain.append((time.perf_counter() - start) * 1000)
        hits[0] += wanted in [entry.id for entry in await search_entries(store, Visibility(run), text, 10)]
        hits[1] += (wanted,) in best
    median, p95 = statistics.median(ours), statistics.quantiles(ours, n=20)[18]
    ratio = median / statistics.median(plain)
    figure = f"{median:.1f} ms, p95 {p95:.1f}, CPU {statistics.median(cpu):.1f}; {ratio:.2f}x plain BM25"
    report(name, figure + (f"; top 10: {hits[0]}, plain {hits[1]} of {ROUNDS}" if wanted else ""), "20 ms")


async def main():
    with scratch() as root:
        home = Home(root)
        home.create()
        with closing(open_database(home)) as db:
            store = Store(db)
            known = fill(store)
            unused = dict.fromkeys(Execution.__struct_fields__)
            spec = RunSpec(member_id="m0", mode="write", options=RunOptions(), request=Request("user", "owner"))
            run = Execution(**unused | {"member_id": "m0", "spec": spec})
            for language in LANGUAGES:
                for name, query in queries(language, known[language]).items():
                    await compare(store, run, f"recall, 50,000 entries, {language}: {name}", query)


if __name__ == "__main__":
    asyncio.run(main())
