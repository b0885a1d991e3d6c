"""The standing order `deliver --follow`."""
