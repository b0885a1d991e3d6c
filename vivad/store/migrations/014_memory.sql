ALTER TABLE executions ADD COLUMN peak_memory INTEGER;
ALTER TABLE repositories ADD COLUMN memory TEXT;
