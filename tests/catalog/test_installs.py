"""Small stand-ins for a CLI, confined, and installed where a run does not otherwise see."""

from support.clis import write_files


def test_a_worker_starts_through_a_wrapper_or_an_interpreter_and_sees_only_its_own(viva):
    root, home = viva.root, viva.owner_home
    look = 'cat "$1" "$SETTINGS" ~/.claude/projects/old ~/moved/old ~/.claude.json.* ~/.aws/credentials; helper'
    scripts = {
        "wrappers/agent": f'#!/bin/sh\n# not {home}/.aws/credentials\nPATH="{root}/tools/bin:$PATH"\n'
        'exec "$HOME/.claude/local/my cli" "$@"',
        "owner/.claude/local/my cli": f'#!/bin/sh\nexec {root}/real/cli "$@"',
        "real/cli": f"#!/bin/sh\n{look}",
        "tools/bin/helper": "#!/bin/sh\necho helped",
    }
    write_files(root, {**scripts, "plain/agent.sh": "echo interpreted", "a/arg": "argued ", "b/settings": "set "})
    for name in scripts:
        (root / name).chmod(0o755)
    write_files(home, dict.fromkeys(["moved/old", ".aws/credentials", ".claude.json.backup.17"], "PRIVATE"))
    (home / ".claude/projects").symlink_to(home / "moved")
    viva.catalog(
        workers=[
            {"name": "wrapped", "command": f"{root}/wrappers/agent"},
            {"name": "plain", "command": "sh", "args": [f"{root}/plain/agent.sh"]},
        ],
        engines=[
            {"id": "wrapped", "tool": "wrapped", "args": [f"{root}/a/arg"], "env": {"SETTINGS": f"{root}/b/settings"}},
            {"id": "plain", "tool": "plain"},
        ],
    )
    for name, words in (("wrapped", ["argued set ", "helped"]), ("plain", ["interpreted"])):
        run = viva.finish("Look.", viva.member(name, engine=name)["id"])
        output = viva.output(run["id"])
        assert run["success"] and all(word in output for word in words) and "PRIVATE" not in output, output
