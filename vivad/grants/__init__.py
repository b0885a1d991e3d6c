"""Grants: issuing, spending and revoking them."""
