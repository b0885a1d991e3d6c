"""The morning report as one page."""
