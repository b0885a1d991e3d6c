import asyncio

from viva_supervisor.system import Events


def test_new_names_and_removals_are_announced_until_forgotten(bench):
    async def check():
        events, seen, file = Events(), set(), bench.write("file")
        entry = events.on_entry(bench.work, lambda: seen.add("entry"))
        removal = events.on_removal(file, lambda: seen.add("removal"))
        (bench.work / ("a long name " * 5)).touch()
        file.unlink()
        await bench.until(lambda: seen == {"entry", "removal"})
        events.forget(entry)
        events.forget(removal)

        events.on_entry(bench.root, lambda: seen.add("later"))
        seen.clear()
        (bench.work / "unwatched").touch()
        bench.write("watched")
        await bench.until(lambda: seen)
        assert seen == {"later"}

    asyncio.run(check())
