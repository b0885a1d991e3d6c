ALTER TABLE tasks ADD COLUMN holds_told TEXT NOT NULL DEFAULT '[]';
DROP INDEX notices_order;
CREATE INDEX notices_order ON notices (kind = 'failure', kind = 'held', at DESC);
