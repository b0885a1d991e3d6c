"""Runs on other machines. Nothing here is imported until the owner uses a pool."""
