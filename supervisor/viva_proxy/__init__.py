"""The one way out of a fenced job: a process of its own, which outlives the daemon. Knows no task or member.

A restart of the daemon cuts no stream, and a proxy that dies is started again.

It goes through your own HTTP or SOCKS5 proxy, which then looks the name up itself. That is the one in `HTTPS_PROXY`,
`HTTP_PROXY` or `ALL_PROXY`, with `NO_PROXY`, or else in the settings of the CLI, git or a package manager. Apart from
git, npm and Cargo, a tool whose own settings name a proxy on another machine cannot reach it: name that proxy in
`HTTPS_PROXY` instead.
"""
