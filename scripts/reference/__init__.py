"""The pages of docs/reference. A module's `page` yields its title, and then its paragraphs and tables."""
