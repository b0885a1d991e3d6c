import asyncio
import time

import pytest
import time_machine

from vivad.system import alarms as module
from vivad.system.alarms import Alarms


@pytest.fixture(autouse=True)
def quick_looks(monkeypatch):
    monkeypatch.setattr(module, "LOOK_EVERY", 0.02)


def test_alarms_ring_once_in_order_and_then_the_loop_sleeps():
    async def scenario():
        alarms, rung, done, now = Alarms(), [], asyncio.Event(), time.time()
        alarms.set("before start", now - 3600, lambda: (rung.append("late"), alarms.clear("cleared when due")))
        alarms.start()
        alarms.set("cleared when due", now - 1, lambda: rung.append("cleared when due"))
        alarms.set("broken", now, lambda: 1 / 0)
        alarms.set("cleared", now + 0.1, lambda: rung.append("cleared"))
        alarms.set("moved", now, lambda: rung.append("unmoved"))
        alarms.set("moved", now + 0.15, lambda: (rung.append(time.time()), alarms.set("moved", 0, done.set)))
        alarms.clear("cleared")
        await done.wait()
        assert rung[0] == "late" and rung[1] >= now + 0.15 and len(rung) == 2
        while any(not timer.cancelled() for timer in asyncio.get_running_loop()._scheduled):
            await asyncio.sleep(0.05)
        alarms.close()

    asyncio.run(scenario())


def test_a_suspend_is_noticed_before_the_alarms_that_it_made_due():
    async def scenario(clock):
        alarms, heard = Alarms(), asyncio.Queue()
        alarms.start()
        alarms.on_wake(lambda: heard.put_nowait("woke"))
        alarms.set("morning", time.time() + 8 * 3600, lambda: heard.put_nowait("morning"))
        clock.shift(-3600)
        assert await heard.get() == "woke"
        clock.shift(10 * 3600)
        assert [await heard.get(), await heard.get()] == ["woke", "morning"]
        alarms.close()

    with time_machine.travel(time.time()) as clock:
        asyncio.run(scenario(clock))
