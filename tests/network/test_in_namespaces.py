"""Runs `inside.py` on a machine of its own, whose only neighbour is a made-up internet. Nothing leaves the two."""

import subprocess
import sys
from pathlib import Path

import pytest

from support import servers

# The addresses in 11/8 count as public. The tests then run as an ordinary user, as a daemon does.
SCRIPT = """
set -e
python=$1 servers=$2 world=$3; shift 3
mkfifo "$world/in" "$world/out"
unshare --net "$python" "$servers" "$world" <"$world/in" >"$world/out" & internet=$!
exec 7>"$world/in"; read -r ready <"$world/out"
ip link add name near type veth peer name far netns $internet
ip -batch - <<END
link set lo up
link set near up
address add 11.0.0.1/24 dev near
address add 10.9.0.1/24 dev near
END
nsenter --net --target $internet ip -batch - <<END
link set far up
address add 11.0.0.2/24 dev far
address add 10.9.0.2/24 dev far
END
cat >"$world/hosts" <<END
127.0.0.1 localhost to-loopback.test
11.0.0.1 this-machine.test
11.0.0.2 registry.test outside.test locked.test downloads.test docs.python.org
10.9.0.2 intranet.test mirror.test
END
mount --bind "$world/hosts" /etc/hosts
WORLD=$world exec unshare --map-user=1000 --map-group=1000 "$python" -m pytest -q --tb=short -p no:cacheprovider "$@"
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it needs network namespaces")
@pytest.mark.timeout(600)
@pytest.mark.parametrize("which", ["not agent", "agent"])
def test_in_namespaces_of_its_own(tmp_path, which):
    (world := tmp_path / "world").mkdir()
    tests = [Path(__file__).with_name("inside.py"), "-k", which, f"--basetemp={tmp_path / 't'}"]
    apart = ["unshare", "--map-root-user", "--net", "--mount", "sh", "-c", SCRIPT, "sh"]
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    done = subprocess.run(
        [*apart, sys.executable, servers.__file__, world, *tests], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
