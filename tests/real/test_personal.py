from support import clis


def test_the_owners_hooks_and_servers_load_only_for_a_personal_engine(team, stopped):
    viva, (stub,) = stopped, team(claude="developer")
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": "sh ~/.claude/hooks/mine"}]}]}
    owners = {
        ".claude/settings.json": {"hooks": hooks},
        ".claude/hooks/mine": "touch hook-ran",
        ".claude.json": {"mcpServers": {"mine": {"command": "touch", "args": ["server-ran"]}}},
    }
    clis.write_files(viva.owner_home, owners)
    for personal in (False, True):
        look = {"shell": "until [ -e hook-ran -a -e server-ran ]; do sleep 0.1; done; ls" if personal else "ls"}
        viva.catalog(engines=[clis.engine("claude", stub.url) | {"personal": personal}])
        stub.play(look)
        assert viva.finish("Look around.", "claude")["success"]
        listing = str(stub.last.results[0])
        assert ("hook-ran" in listing, "server-ran" in listing) == (personal, personal)
