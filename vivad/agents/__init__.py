"""What agent CLIs write, read as outcomes and transcripts."""
