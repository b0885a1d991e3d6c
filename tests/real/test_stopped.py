import threading

from support import clis


def test_gemini_resumes_a_turn_that_was_stopped_while_its_model_thought(team, stopped):
    viva, (stub,) = stopped, team(gemini="developer")
    viva.catalog(workers=[clis.worker("gemini", viva.owner_home) | {"mcp": None}])
    thinking, released = threading.Event(), threading.Event()

    def think(request):
        thinking.set()
        released.wait(200)
        return {"shell": "true"}

    stub.play({"shell": "echo cup-42"}, think)
    id = viva.run("Count the cups.", "gemini")["execution_id"]
    assert thinking.wait(200)
    viva.call("stop", id=id)
    first = viva.wait(id)
    released.set()

    stub.play()
    second = viva.wait(viva.call("continue", id=id))
    assert (second["success"], second["session_id"]) == (True, first["session_id"]), second
    assert "Count the cups." in stub.last.text and "cup-42" in stub.last.text
