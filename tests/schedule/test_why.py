def test_why_gives_the_cause_and_the_next_step(viva):
    def why(id):
        answer = viva.call("why", id=id)
        return "\n".join([answer["why"], *answer["details"], *answer["next"]])

    failed = viva.finish("echo no such table; exit 3")
    said = viva.ctl("why", failed["task_id"]).stdout
    assert "exit code 3" in said and "no such table" in said and f"vivactl logs {failed['id']}" in said
    checked = viva.finish("true", check="echo 2 tests fail; false")
    assert "Its check failed" in why(checked["id"]) and "2 tests fail" in why(checked["id"])
    running = viva.run("sleep 60")["execution_id"]
    assert "is running" in why(running)
    viva.call("stop", id=running)
    assert "stopped by you" in why(viva.wait(running)["id"])
    assert "vivactl dispatch" in why(viva.call("task.add", text="Later", no_repo=True)["id"])

    viva.call("queue.pause")
    viva.call("schedule.add", name="t", text="true", to="dev", no_repo=True, cron="@yearly")
    assert "fires next" in why("t")
    task = viva.call("schedule.run", id="t")["task_id"]
    assert "vivactl queue resume" in why(task) and "vivactl queue resume" in why("t")
    skipped = viva.call("schedule.run", id="t")
    assert f"skipped: the last firing, task {task}, is still queued" in why(skipped["id"])
    viva.call("queue.resume")
    viva.wait(task)
    assert "it changed nothing" in why(task)
    viva.call("schedule.pause", id="t")
    assert "vivactl schedule resume" in why("t")
    assert viva.refused("why", id="zzz").code == "NOT_FOUND"
