ALTER TABLE repositories ADD COLUMN "on" TEXT;
ALTER TABLE executions ADD COLUMN silent_since TEXT;
