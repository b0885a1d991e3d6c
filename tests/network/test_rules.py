import asyncio
import zipfile
from ipaddress import ip_address

import pytest

from support.clis import write_files
from support.harness import git
from viva_proxy.hosts import Host, is_public, parse_host
from viva_proxy.java_registries import java_registries
from viva_proxy.upstream import proxy_for
from viva_supervisor.fence import seatbelt_fence
from viva_supervisor.job import Fence
from vivad.git.hosts import locked_hosts, remote_hosts
from vivad.model.errors import VivaError
from vivad.model.hosts import checked_host
from vivad.sandbox.mirrors import named_by

CLOSED = """0.0.0.0 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 192.0.0.192
    224.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 fe80::1 fc00::1 fd00:ec2::254 fec0::1
    ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1"""


def test_which_addresses_are_public():
    assert [each for each in CLOSED.split() if is_public(ip_address(each), by_name=True)] == []
    assert all(
        is_public(ip_address(each)) for each in ("8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "64:ff9b::808:808")
    )
    assert is_public(ip_address("198.18.0.7"), by_name=True) and not is_public(ip_address("198.18.0.7"))


def test_how_hosts_are_written():
    good = {
        "Example.COM.": "example.com",
        "*.example.com:8443": "*.example.com:8443",
        "[0::1]:5432": "[::1]:5432",
        "例子.中国": "xn--fsqu00a.xn--fiqs8s",
    }
    assert {text: str(checked_host(text)) for text in good} == good
    bad = [
        "",
        "*",
        "*.com",
        "a b",
        "a;b",
        "$(x)",
        "a:0",
        "a:70000",
        "0x7f.1",
        "2130706433",
        "a..b",
        "-a",
        "a\nb",
        "localhost",
    ]
    for text in bad:
        with pytest.raises(VivaError):
            checked_host(text)
    with pytest.raises(VivaError) as refused:
        checked_host("https://example.com/x")
    assert refused.value.hint == "Write it as example.com."
    assert parse_host("*.example.com") is None  # a run cannot have the owner offered a whole domain


@pytest.mark.parametrize(
    ("entry", "asked", "covered"),
    [
        ("a.test", "a.test:22", True),
        ("a.test:443", "a.test:80", False),
        ("a.test", "b.a.test:443", False),
        ("*.a.test", "b.a.test:443", True),
        ("*.a.test", "ba.test:443", False),
        ("localhost:5432", "127.0.0.1:5432", True),
        ("localhost:5432", "127.0.0.1:5433", False),
    ],
)
def test_what_an_entry_covers(entry, asked, covered):
    assert checked_host(entry).covers(parse_host(asked)) is covered


def test_which_hosts_go_through_the_owners_proxy():
    upstream = {"https": "proxy.test:3128", "no": ".corp.test, 10.0.0.0/8"}
    hosts = {"a.test": True, "corp.test": False, "x.corp.test": False, "10.1.2.3": False, "localhost": False}
    assert {name: bool(proxy_for(Host(name, 443), "https", upstream)) for name in hosts} == hosts


def test_the_owners_settings_name_mirrors_and_proxies(tmp_path):
    files = {
        ".npmrc": "\ufeff@co:registry=https://npm.test/\r\n# registry=https://old.test\r\nproxy=http://127.0.0.1:7890\r\n",
        ".config/uv/uv.toml": '[[index]]\nurl = "https://me:pw@py.test:8443/simple"\n',
        ".m2/settings.xml": '<settings xmlns="http://schema.test/x"><!-- <url>http://no.test</url> --><url>http://m.test</url>',
        ".cargo/registry/index/index.test-1949cf/config.json": {"dl": "https://dl.test/c", "api": "https://api.test"},
    }
    write_files(tmp_path, files)
    named = named_by({"HOME": str(tmp_path), "GOPROXY": "https://go.test,direct"})
    found = {str(host) for host in named.hosts if host.name.endswith(".test")}
    assert found == {"npm.test:443", "py.test:8443", "m.test:80", "index.test:443", "dl.test:443", "go.test:443"}
    assert named.proxies == ["http://127.0.0.1:7890"]


def test_the_mirror_with_which_maven_blocks_http_opens_nothing(tmp_path):
    write_files(tmp_path, {".m2/settings.xml": "<mirror><url>http://0.0.0.0/</url><blocked>true</blocked></mirror>"})
    assert not any(host.is_loopback for host in named_by({"HOME": str(tmp_path)}).hosts)


def test_lock_files_count_only_where_the_owner_wrote_them(repo):
    lock = '{"resolved": "https://npm.test/a.tgz",\n"funding": {"url": "https://sponsor.test"}}'
    write_files(repo, {"web/package-lock.json": lock, "uv.lock": 'sdist = { url = "https://files.test/a" }'})
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Lock")
    git(repo, "checkout", "-qb", "viva/t1/work")
    write_files(repo, {"uv.lock": 'url = "https://members.test/a"'})
    git(repo, "commit", "-qam", "Lock more")
    git(repo, "checkout", "-q", "main")
    git(repo, "remote", "add", "origin", "git@forge.test:me/x.git")
    for commit in ("main", "viva/t1/work"):
        assert {host.name for host in asyncio.run(locked_hosts(repo, commit))} == {"npm.test", "files.test"}
    assert asyncio.run(remote_hosts(repo)) == [Host("forge.test", 443)]


def test_seatbelt_closes_the_network_and_then_opens_the_jobs_ports(tmp_path):
    lines = seatbelt_fence(Fence(tmp_path, b"", [50123]))
    assert lines[0] == '(deny network-outbound (remote ip "*:*"))'
    assert [line for line in lines if line.startswith("(allow network-outbound")] == [
        '(allow network-outbound (remote ip "localhost:50123"))'
    ]


def test_maven_and_gradle_name_their_own_repositories(tmp_path):
    jars = {
        "maven/lib/maven-model-builder-3.jar": ("m/pom-4.0.0.xml", "https://schema.test/a <url>https://m.test/maven2<"),
        ".gradle/wrapper/dists/g/1/g/lib/gradle-core-api-9.jar": (
            "a/ArtifactRepositoryContainer.class",
            "%https://g.test/maven2/\1",
        ),
    }
    write_files(tmp_path, dict.fromkeys([*jars, "maven/lib/maven-model-builder-broken.jar", "maven/bin/mvn"], ""))
    (tmp_path / "maven/bin/mvn").chmod(0o755)
    for path, member in jars.items():
        with zipfile.ZipFile(tmp_path / path, "w") as jar:
            jar.writestr(*member)
    found = java_registries({"HOME": str(tmp_path), "PATH": str(tmp_path / "maven/bin")})
    assert found == [Host("m.test", 443), Host("g.test", 443)]
