-- A hold may be on one model of its account, and every hold runs out.
ALTER TABLE holds ADD COLUMN account TEXT NOT NULL DEFAULT '';
UPDATE holds SET account = id, until = coalesce(until, since);
