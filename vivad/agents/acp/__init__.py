"""Viva's client for any agent that speaks the Agent Client Protocol.

Such a worker gets a transcript, an outcome, Viva's MCP tools, and resumed sessions if it can load one. It has no
interactive runs. Name its settings and sessions in `folders`, and its service in the engine's `endpoint` or `hosts`.

The client runs inside the run, so it outlives the daemon. It takes about 60 MB, and up to a second to start. It offers
no files or terminals, and grants each permission, since the sandbox sets the limits. A read-only run without the
sandbox is granted only reading, searching and fetching. An empty answer is never a success.

Viva cannot take the agent's own provider out of its files. So an engine is refused if it sets a `*_BASE_URL` while the
agent is set up in your home, or a `*_API_KEY` that the agent's `.env` would replace or redirect. A key alone goes where
the agent's settings send it.

Hermes, Kimi Code and `opencode acp` have run, confined on Linux with an API key, against the tests' model server: a
commit through a restart of the daemon, a chosen model, a resumed session, a call of a Viva tool and, for the first two,
an overload. No other agent has, nor have the subscription logins and skills of these.
"""
