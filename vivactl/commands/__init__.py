"""One module for each command of `vivactl`."""
