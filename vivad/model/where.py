"""The words that stand where the name of a machine can. `vivactl status` imports this, so it imports nothing."""

ANY, HERE = "any", "here"
