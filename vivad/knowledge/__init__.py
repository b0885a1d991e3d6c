"""What members know and carry: entries, skills, principles, sessions and episodes."""
