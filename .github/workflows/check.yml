name: Check

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # tests/released runs the released daemon from the history
      - uses: actions/setup-python@v6
        id: python
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - name: Let bubblewrap make user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Make a throwaway keychain the default, for the self-test and the login test
        if: runner.os == 'macOS'
        run: |
          security create-keychain -p throwaway viva.keychain
          security set-keychain-settings viva.keychain
          security unlock-keychain -p throwaway viva.keychain
          security list-keychains -d user -s viva.keychain
          security default-keychain -d user -s viva.keychain
          echo VIVA_THROWAWAY_KEYCHAIN=1 >> "$GITHUB_ENV"
      - name: Check
        env:
          UV_PYTHON: ${{ steps.python.outputs.python-path }}
        run: |
          if [ "$RUNNER_OS" = Linux ]; then
            # The test under a real systemd needs a control group that this user may divide.
            sudo mkdir /sys/fs/cgroup/check
            sudo chown -R "$USER" /sys/fs/cgroup/check
            echo $$ | sudo tee /sys/fs/cgroup/check/cgroup.procs
          fi
          scripts/check
      - name: Self-test
        if: ${{ !cancelled() && runner.os == 'macOS' }}
        env:
          VIVA_HOME: ${{ runner.temp }}/viva
        run: |
          .venv/bin/vivactl daemon start
          trap '.venv/bin/vivactl daemon stop' EXIT
          .venv/bin/vivactl doctor --self-test
