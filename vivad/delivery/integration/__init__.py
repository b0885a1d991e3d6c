"""The integration: a trial merge of the finished tasks, tested in a clean checkout. It delivers nothing."""
