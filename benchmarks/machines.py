"""What driving another machine costs, through a real sshd on loopback."""

from measure import daemon, medians, process, report, scratch, vivactl
from support.harness import make_repository
from support.two_machines import add, disconnect, server_for


def driving():
    with daemon() as laptop, server_for(laptop, shell="/bin/sh") as server, scratch() as folder:
        server.start().member("dev")
        (alone,) = medians([vivactl(laptop, "status")], 20)
        add(laptop, server)
        bare = process("ssh", *server.sshd.arguments, server.sshd.destination, "true")
        remote, both = vivactl(laptop, "--machine", "server", "status"), vivactl(laptop, "status")
        ssh, warm, everywhere = medians([bare, remote, both], 20)
        report("status of another machine", f"{warm:.0f} ms, {warm / ssh:.2f} of `ssh true`'s {ssh:.0f} ms", "2")
        _, cold = medians([lambda: disconnect(laptop), remote], 10)
        report("the same, with no connection open", f"{cold:.0f} ms, {cold / ssh:.2f} of `ssh true`", "2")
        report("status of both machines", f"{everywhere:.0f} ms; {alone:.0f} ms with none added")

        run = ["run", "true", "--to", "dev", "--repo", make_repository(folder / "repo"), "--not-before", "in 5h"]
        here, there = medians([vivactl(laptop, *run), vivactl(laptop, "--machine", "server", *run)], 10)
        report("run on another machine, which has the commits", f"{there:.0f} ms; {here:.0f} ms on this one")

        server.sshd.freeze()
        silent, morning = medians([both, vivactl(laptop, "report")], 10)
        report("status again, while the other machine is silent", f"{silent:.0f} ms")
        report("the report, while it is silent", f"{morning:.0f} ms")


if __name__ == "__main__":
    driving()
