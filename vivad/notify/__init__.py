"""Word to the owner, through Apprise, when something needs them."""
