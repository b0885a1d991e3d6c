"""The variables that a run inherits, and those that send its package caches to a folder of its own."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from vivad.system.settings_files import URL_LOGIN

_BASICS = """HOME USER LOGNAME PATH SHELL TERM COLORTERM NO_COLOR TZ LANG LANGUAGE LOCALE_ARCHIVE
    __CF_USER_TEXT_ENCODING XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CONFIG_DIRS XDG_DATA_DIRS"""
_PROXIES = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY FTP_PROXY http_proxy https_proxy all_proxy no_proxy ftp_proxy"
_CERTIFICATES = """SSL_CERT_FILE SSL_CERT_DIR NIX_SSL_CERT_FILE CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO GIT_SSL_CAPATH PIP_CERT CARGO_HTTP_CAINFO AWS_CA_BUNDLE DENO_CERT
    NPM_CONFIG_CAFILE npm_config_cafile"""
_TOOLCHAINS = """CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH MAKEFLAGS
    CMAKE_PREFIX_PATH SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET HOMEBREW_PREFIX CUDA_HOME NIX_PATH NIX_PROFILES
    JAVA_HOME ANDROID_HOME ANDROID_SDK_ROOT SDKMAN_DIR MAVEN_HOME DOTNET_ROOT RBENV_ROOT RBENV_VERSION GEM_HOME GEM_PATH
    GOROOT GOFLAGS GOTOOLCHAIN GOPRIVATE GONOSUMDB GONOPROXY RUSTUP_HOME RUSTUP_TOOLCHAIN RUSTFLAGS
    NVM_DIR NVM_BIN FNM_DIR VOLTA_HOME BUN_INSTALL NODE_PATH NODE_USE_ENV_PROXY NODE_USE_SYSTEM_CA
    PYENV_ROOT PYENV_VERSION PYTHONUTF8 CONDA_EXE MAMBA_ROOT_PREFIX UV_PYTHON UV_PYTHON_INSTALL_DIR UV_NATIVE_TLS
    ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR PLAYWRIGHT_BROWSERS_PATH"""
_MIRRORS = """NPM_CONFIG_REGISTRY npm_config_registry YARN_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_CONFIG_FILE UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX
    UV_EXTRA_INDEX_URL UV_CONFIG_FILE GOPROXY GOSUMDB RUSTUP_DIST_SERVER RUSTUP_UPDATE_ROOT HF_ENDPOINT"""
_LOCALE = "ALL COLLATE CTYPE MESSAGES MONETARY NUMERIC TIME ADDRESS IDENTIFICATION MEASUREMENT NAME PAPER TELEPHONE"

_XDG = {"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_CACHE_HOME": ".cache"}

CERTIFICATES = _CERTIFICATES.split()
MIRRORS = _MIRRORS.split()
_INHERITED = [
    *f"{_BASICS} {_PROXIES} {_CERTIFICATES} {_TOOLCHAINS}".split(),
    *(f"LC_{category}" for category in _LOCALE.split()),
]

#: These variables point at caches that last for each repository, apart from yours. Runs with the sandbox off have a
#: second set, since a cache holds programs. No run can write the integration's: one of those is used again only with
#: the tasks whose code has run with it, or after their merge.
_CACHES = {
    "XDG_CACHE_HOME": "xdg",
    "npm_config_cache": "npm",
    "PNPM_HOME": "pnpm",  # its store lies below
    "YARN_CACHE_FOLDER": "yarn/cache",
    "YARN_GLOBAL_FOLDER": "yarn/global",
    "COREPACK_HOME": "corepack",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "DENO_DIR": "deno",
    "PIP_CACHE_DIR": "pip",
    "UV_CACHE_DIR": "uv/cache",
    "UV_TOOL_DIR": "uv/tools",
    "POETRY_CACHE_DIR": "poetry",
    "CONDA_PKGS_DIRS": "conda",
    "PRE_COMMIT_HOME": "pre-commit",
    "CARGO_HOME": "cargo",
    "GOPATH": "go/path",
    "GOMODCACHE": "go/modules",
    "GOCACHE": "go/build",
    "GRADLE_USER_HOME": "gradle",
    "MAVEN_USER_HOME": "maven",
    "NUGET_PACKAGES": "nuget",
    "DOTNET_CLI_HOME": "dotnet",
    "BUNDLE_USER_CACHE": "bundler",
    "COMPOSER_CACHE_DIR": "composer",
    "COURSIER_CACHE": "coursier",
    "PUB_CACHE": "pub",
    "HEX_HOME": "hex",
    "PUPPETEER_CACHE_DIR": "puppeteer",
    "CCACHE_DIR": "ccache",
    "CLANG_MODULE_CACHE_PATH": "clang",
}


def allowed(environ: Mapping[str, str], extra_names: Iterable[str] = ()) -> dict[str, str]:
    """The part of the owner's environment that a run gets. A mirror's address is left out if it holds a login."""
    kept = {name: environ[name] for name in _INHERITED if name in environ}
    kept |= {
        name: environ[name] for name in _MIRRORS.split() if name in environ and not URL_LOGIN.search(environ[name])
    }
    return kept | {name: environ[name] for name in extra_names if name in environ}


def places(patterns: str, home: Path, environ: Mapping[str, str]) -> list[Path]:
    """Each word is a path from the home or from a variable, with `?` for a space. An unset variable yields none."""
    found = []
    for pattern in patterns.split():
        start, _, rest = pattern.replace("?", " ").partition("/")
        if start.startswith("$"):
            start = environ.get(start[1:]) or _XDG.get(start[1:], "")
        if start:
            found.append(home / start.removeprefix("~/") / rest)
    return found


def caches(folder: Path) -> dict[str, str]:
    """Points package managers and compilers into one writable folder; each makes its own part of it."""
    variables = {name: f"{folder}/{part}" for name, part in _CACHES.items()}
    repository = f"-Dmaven.repo.local={folder}/maven/repository"
    if " " in repository:  # mvn splits MAVEN_OPTS at spaces; the JVM's own variable takes quotes, but is noisy
        return variables | {"JAVA_TOOL_OPTIONS": f'"{repository}"'}
    return variables | {"MAVEN_OPTS": repository}


def installs(folder: Path) -> dict[str, str]:
    """For toolchains that the owner has not installed. What setup installs in a run's home would end with it."""
    return {"UV_PYTHON_INSTALL_DIR": f"{folder}/uv/python", "MISE_DATA_DIR": f"{folder}/mise"}
