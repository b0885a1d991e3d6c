"""The workbench's colours. All are among xterm's 256, so they look the same on any terminal and match tmux's parts."""

from textual.theme import Theme

TEXT, DIM, ACCENT = "#d0d0d0", "#949494", "#5fafff"
GOOD, WARN, BAD = "#87d787", "#ffd75f", "#ff8787"
CURSOR, RESTING, FAINT = "on #005f87", "on #303030", "#585858 on #121212"

THEME = Theme(
    name="viva",
    primary=ACCENT,
    accent=ACCENT,
    foreground=TEXT,
    background="#1c1c1c",
    surface="#262626",
    panel="#303030",
    success=GOOD,
    warning=WARN,
    error=BAD,
    variables={"dim": DIM, "scrollbar": "#4e4e4e", "scrollbar-background": "#262626"},
)
