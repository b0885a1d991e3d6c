-- Earlier notices have none, and keep their hint.
ALTER TABLE notices ADD COLUMN action TEXT;
