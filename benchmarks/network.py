"""What the fence costs: a large download, and the CPU time of a launch."""

import statistics

import psutil

from measure import batch, daemon, drain, report, scratch
from support.servers import web_server

SIZE, JOBS = 1000 << 20, 300


def download():
    with daemon() as viva, scratch() as folder, web_server(folder=folder) as server:
        (folder / "files").mkdir()
        with open(folder / "files/large", "wb") as file:
            file.truncate(SIZE)
        host = f"localhost:{server.port}"

        def speed(flags, **options):
            text = f"curl -fsS -o /dev/null -w '%{{speed_download}}' {flags} http://{host}/files/large"
            return statistics.median(float(viva.finish(text, **options)["summary"]) / 1e6 for _ in range(3))

        direct = speed("", network="host")
        for way, flags in (("a tunnel, as for HTTPS", "--noproxy '' -p"), ("plain HTTP", "--noproxy ''")):
            ours = speed(flags, allow_host=[host])
            figure = f"{ours:.0f} MB/s, {ours / direct:.2f} of direct's {direct:.0f}"
            report(f"a download through the proxy: {way}", figure, "0.8, or 200 MB/s")


def launches():
    """bubblewrap's own processes count, but not what the kernel does later to take a namespace down."""
    costs = {}
    for network in ("host", "listed"):
        with daemon(8) as viva:
            viva.finish("true", network=network)
            family = [psutil.Process(viva.process.pid), *psutil.Process(viva.process.pid).children(recursive=True)]
            before = sum(sum(each.cpu_times()[:4]) for each in family)
            batch(viva, "true", JOBS, network=network)
            drain(viva)
            costs[network] = (sum(sum(each.cpu_times()[:4]) for each in family) - before) * 1000 / JOBS
            proxy = sum(each.memory_info().rss for each in family[1:]) / 2**20
    figure = (
        f"{costs['listed']:.1f} ms, {costs['listed'] / costs['host']:.2f} of --network host's {costs['host']:.1f} ms"
    )
    report("CPU for a fenced job", figure)
    report("the proxy, one for all runs", f"{proxy:.0f} MiB")


if __name__ == "__main__":
    download()
    launches()
