"""What of the owner's is kept from every run: credentials, histories, and sockets that act with the owner's powers."""

import os
import pwd
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from viva_supervisor.rules import Rule
from vivad.system.environment import CERTIFICATES
from vivad.system.settings_files import holds_secret, linked_files

# A path starts from the home, or from a variable. A variable with a default stands for both places.
_DEFAULTS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
    "XDG_CACHE_HOME": ".cache",
    "CARGO_HOME": ".cargo",
    "GRADLE_USER_HOME": ".gradle",
    "HF_HOME": ".cache/huggingface",
    "COMPOSER_HOME": ".composer",
    "ZDOTDIR": "",
}

_KEYS = """.ssh .gnupg $GNUPGHOME .password-store $PASSWORD_STORE_DIR .pki .1password .vault-token .age .authinfo
    $XDG_DATA_HOME/{keyrings,kwalletd,python_keyring,gopass,pki} .gnome2/keyrings
    $XDG_CONFIG_HOME/{op,1Password,Bitwarden,sops,age,keepassxc} $SOPS_AGE_KEY_FILE .Xauthority $XAUTHORITY"""
_GIT = """.git-credentials .git-credential-cache .gcm .netrc $NETRC $GH_CONFIG_DIR $GLAB_CONFIG_DIR .subversion/auth
    $XDG_CONFIG_HOME/{git,gh,hub,glab-cli,tea,github-copilot} $XDG_CACHE_HOME/git"""
_REGISTRIES = """.npmrc $NPM_CONFIG_USERCONFIG $npm_config_userconfig .pypirc .gem/credentials .m2 .ivy2/.credentials
    $CARGO_HOME/{credentials,credentials.toml} $GRADLE_USER_HOME/gradle.properties .sbt/.credentials .nuget/NuGet
    $COMPOSER_HOME/auth.json .hex/hex.config .pub-cache/credentials.json $HF_HOME/{token,stored_tokens} .huggingface
    $XDG_CONFIG_HOME/{pypoetry/auth.toml,composer/auth.json,NuGet,pnpm/rc,pnpm/auth.ini,dart,containers/auth.json}
    $XDG_DATA_HOME/{uv/credentials,gem/credentials} $REGISTRY_AUTH_FILE .docker $DOCKER_CONFIG .dockercfg
    $DOCKER_CERT_PATH $XDG_CONFIG_HOME/npm/npmrc"""
_CLOUDS = """.aws $AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE $AWS_WEB_IDENTITY_TOKEN_FILE .azure $AZURE_CONFIG_DIR
    $CLOUDSDK_CONFIG $GOOGLE_APPLICATION_CREDENTIALS .boto .gsutil .s3cfg .kube $KUBECONFIG .minikube .oci .aliyun
    .ossutilconfig .tccli .cos.conf .hcloud .terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json
    .fly/config.yml .wrangler .cloudflared .databrickscfg .kaggle .pgpass .my.cnf .mylogin.cnf .railway/config.json
    $XDG_CONFIG_HOME/{gcloud,doctl,hcloud,rclone,helm,netlify,.wrangler,configstore,stripe,heroku}
    $XDG_DATA_HOME/com.vercel.cli $CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE $BOTO_CONFIG $TF_CLI_CONFIG_FILE $PGPASSFILE
    $RCLONE_CONFIG"""
_BROWSERS = """.mozilla .thunderbird .librewolf .var/app snap/{firefox,chromium,thunderbird}
    $XDG_CONFIG_HOME/{google-chrome,google-chrome-beta,chromium,BraveSoftware,microsoft-edge,vivaldi,opera,mozilla}
    $XDG_CONFIG_HOME/{Slack,discord,Signal,Code,Cursor}"""
_HISTORIES = """$HISTFILE .bash_history $ZDOTDIR/{.zsh_history,.zhistory,.zsh_sessions} .histfile .sh_history
    .bash_sessions .python_history .node_repl_history .psql_history .mysql_history .sqlite_history .rediscli_history
    .viminfo $XDG_DATA_HOME/{fish/fish_history,atuin} $XDG_STATE_HOME/{bash,zsh}"""
_SOCKETS = """/run /var/run/docker.sock /var/snap/lxd/common/lxd /var/lib/incus $XDG_RUNTIME_DIR $SSH_AUTH_SOCK
    .viva .colima .lima .orbstack .rd/docker.sock .keychain $XDG_DATA_HOME/containers/podman/machine
    $XDG_RUNTIME_DIR/{bus,docker.sock,podman,gnupg,keyring,systemd}"""
_MACOS = """Library/{Cookies,Safari,Mail,Messages,Containers,Group?Containers}
    Library/Application?Support/{Google/Chrome,Chromium,Firefox,BraveSoftware,Microsoft?Edge,Arc,Slack,Code,Cursor}
    Library/Application?Support/{com.vercel.cli,doctl,pypoetry/auth.toml} Library/Preferences/{netlify,.wrangler}"""
_HIDDEN = " ".join([_KEYS, _GIT, _REGISTRIES, _CLOUDS, _BROWSERS, _HISTORIES, _SOCKETS, _MACOS])

# Settings that ordinary work needs, for a mirror or a toolchain, and in which some people keep a token.
_SETTINGS = """.bashrc .bash_profile .profile $ZDOTDIR/{.zshrc,.zshenv,.zprofile} .env .envrc .curlrc .wgetrc
    .gitconfig .yarnrc .yarnrc.yml .bunfig.toml .condarc .gemrc .bundle/config .pip/pip.conf $PIP_CONFIG_FILE
    $CARGO_HOME/{config,config.toml} $UV_CONFIG_FILE
    $XDG_CONFIG_HOME/{pip/pip.conf,uv/uv.toml,go/env,nix/nix.conf,fish/config.fish,fish/fish_variables}"""

# Folders whose files a dotfile manager links one by one to somewhere else.
_LINKING = """.ssh .gnupg $GNUPGHOME .aws .azure .kube .docker $DOCKER_CONFIG .m2 $GH_CONFIG_DIR
    $XDG_CONFIG_HOME/{git,gh,gcloud}"""

# What is needed from /run: name lookup, removable disks, and the programs of NixOS and Guix.
# From ~/.cache: the environments of Poetry and uvx, whose Python a hook of pre-commit's names.
_SHOWN = """/etc/resolv.conf /run/{systemd/resolve,nscd,media,current-system,opengl-driver}
    .cache/{pypoetry/virtualenvs,uv}"""
# These may lie under /tmp or ~/.cache, which a run does not otherwise see.
_INSTALLED = [*CERTIFICATES, "PLAYWRIGHT_BROWSERS_PATH", "UV_PYTHON_INSTALL_DIR", "RUSTUP_HOME", "JAVA_HOME", "GOROOT"]

NAMED = sorted({*re.findall(r"\$(\w+)", _HIDDEN + _SETTINGS), *_INSTALLED})
_ADDRESSES = ["DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS", "TMUX", "TMUX_TMPDIR"]


def owner_rules(owner_home: Path, environ: Mapping[str, str]) -> list[Rule]:
    """Call it for each launch: whether a settings file holds a secret can change."""
    variables = tuple((name, value) for name in (*NAMED, *_ADDRESSES) if (value := environ.get(name)))
    fixed, settings, linking = _rules(owner_home, variables, _entries(owner_home))
    hidden = [*filter(holds_secret, settings), *(link for folder in linking for link in linked_files(folder))]
    return [*fixed, *(Rule(path, "hide") for path in hidden)]


def _entries(home: Path) -> frozenset[str] | None:
    """Linux hides only what exists, and one listing rules most places out. None: every place counts."""
    if sys.platform == "linux" and os.access(home, os.R_OK):
        return frozenset(name.lower() for name in os.listdir(home) if name.startswith("."))
    return None


@lru_cache(maxsize=4)
def _rules(
    home: Path, variables: tuple[tuple[str, str], ...], entries: frozenset[str] | None
) -> tuple[list[Rule], list[Path], list[Path]]:
    environ = dict(variables)

    def places(patterns: str) -> list[Path]:
        return [path for path in _expand(patterns, home, environ) if not _is_absent(path, home, entries)]

    shown = [home, *places(" ".join([_SHOWN, *(f"${name}" for name in _INSTALLED)]))]
    hidden = [*places(_HIDDEN), *_addressed_sockets(environ)]
    with suppress(KeyError):  # ssh asks the account for the home, and ignores $HOME
        hidden.append(Path(pwd.getpwuid(os.getuid()).pw_dir, ".ssh"))
    # A variable may name something far too wide, as in XDG_RUNTIME_DIR=/tmp.
    wide = {Path("/tmp"), *home.parents}
    # For tools that ignore XDG_CACHE_HOME. It cannot last: a later run's mounts would follow the links left in it.
    rules = [Rule(home / ".cache", "private"), *(Rule(path, "read") for path in shown if path not in wide)]
    rules += [Rule(path, "hide") for path in dict.fromkeys(hidden) if path not in wide and path != home]
    return rules, places(_SETTINGS), places(_LINKING)


def _is_absent(path: Path, home: Path, entries: frozenset[str] | None) -> bool:
    if entries is None or home not in path.parents:
        return False
    name = path.relative_to(home).parts[0]
    return name.startswith(".") and name != ".." and name.lower() not in entries


def _expand(patterns: str, home: Path, environ: Mapping[str, str]) -> Iterator[Path]:
    """`a/{b,c}` stands for a/b and a/c, and `?` for a space."""
    for pattern in patterns.split():
        stem, _, choices = pattern.replace("?", " ").rstrip("}").partition("{")
        for path in (stem + choice for choice in choices.split(",")):
            if not path.startswith("$"):
                yield home / path
                continue
            name, _, rest = path[1:].partition("/")
            if name in _DEFAULTS:
                yield home / _DEFAULTS[name] / rest
            whole = environ.get(name, "")  # a list, or one path with a colon in it
            for value in filter(None, dict.fromkeys([whole, *whole.split(os.pathsep)])):
                yield home / value.removeprefix("~/") / rest


def _addressed_sockets(environ: Mapping[str, str]) -> Iterator[Path]:
    for name in ("DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS"):
        for path in re.findall(r"(?:unix://|path=)(/[^,;]+)", environ.get(name, "")):
            yield from (Path(path), Path(unquote(path)))
    if environ.get("TMUX", "").startswith("/"):
        yield Path(environ["TMUX"].rsplit(",", 2)[0])
    if environ.get("TMUX_TMPDIR", "").startswith("/"):
        yield Path(environ["TMUX_TMPDIR"], f"tmux-{os.getuid()}")
