"""`vivactl mcp`, through the official SDK's client."""

import asyncio
import json
import resource
import subprocess

import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import MCPError

from support.harness import BIN, until


def connect(command, env, cwd):
    return Client(StdioServerParameters(command=str(command), args=["mcp"], env=env, cwd=cwd))


async def use(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else json.loads(result.content[0].text)


def test_the_owner_hands_off_work_and_a_run_gets_only_its_share(viva, repo):
    async def as_a_run(id):
        async with connect(viva.home / "runs" / id / "files/vivactl", {}, repo) as run:
            tools = {tool.name for tool in (await run.list_tools()).tools}
            assert {"ask", "show", "member_list"} <= tools and not {"run", "stop", "member_add"} & tools
            assert (await use(run, "member_add", name="x", role="developer", engine="shell")).startswith("FORBIDDEN")
            assert viva.events("authority.refused")[0]["data"]["attempted"]["command"] == "member.add"

    async def as_the_owner():
        async with connect(BIN / "vivactl", viva.env, repo) as owner:
            tools = {tool.name: tool for tool in (await owner.list_tools()).tools}
            assert set(tools["run"].input_schema["required"]) == {"text", "to"} and not {"ask", "daemon_stop"} & {
                *tools
            }
            assert all(tool.description and "." not in name for name, tool in tools.items())
            assert "prefixItems" not in repr(tools)
            for spelling in ("daemon_stop", "daemon.stop"):
                assert (await use(owner, spelling)).startswith("NOT_FOUND")
            assert (await use(owner, "run", text="true", to="dev", tiemout="1m")).startswith("INVALID")

            with pytest.raises(MCPError, match="Unknown tool"):
                await use(owner, "nonesuch")

            id = (await use(owner, "run", text="sleep 600 # 好", to="dev"))["execution_id"]
            waiting = asyncio.create_task(use(owner, "wait", id=id, seconds=50))
            await as_a_run(id)
            assert (await use(owner, "task_list"))[0]["repositories"] == [str(repo)] and not waiting.done()
            await use(owner, "stop", id=id)
            assert (await waiting)["execution"]["status"] == "stopped"

            viva.kill()
            assert "vivactl daemon start" in await use(owner, "status")
            with pytest.raises(MCPError, match="DAEMON_NOT_RUNNING"):
                await owner.list_tools()
            viva.start()
            assert (await use(owner, "show", id=id))["status"] == "stopped"

    asyncio.run(as_the_owner())


def test_the_server_of_a_run_rests_between_calls_and_survives_bad_input(viva):
    id = viva.run("sleep 600")["execution_id"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([viva.home / "runs" / id / "files/vivactl", "mcp"], env={}, **pipes) as server:

        def ask(line):
            print(line if isinstance(line, str) else json.dumps({"id": 7} | line), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        assert ask("{")["error"]["code"] == -32700
        assert ask({"method": "resources/list"})["error"]["code"] == -32601
        assert ask({"method": "tools/call", "params": {"name": "show", "arguments": 3}})["error"]["code"] == -32602
        assert ask({"method": "tools/call", "params": {"name": "nonesuch"}})["error"]["code"] == -32602
        until(lambda: "-ISB" in psutil.Process(server.pid).cmdline())
        shown = ask({"method": "tools/call", "params": {"name": "show", "arguments": {"id": id}}})
        assert shown["id"] == 7 and json.loads(shown["result"]["content"][0]["text"])["id"] == id
        if hasattr(resource, "prlimit"):  # With no descriptor to spare, a call fails in a way that nothing foresees.
            until(lambda: ask({"method": "ping"}) and resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (3, 64)))
            assert ask({"method": "tools/list"})["id"] == 7
    assert server.returncode == 0
