"""The daemon on its machine: the environment of a service, checks of health, and upgrades in place."""
