-- What runs may reach, and what they were refused.
ALTER TABLE repositories ADD COLUMN network TEXT;
ALTER TABLE repositories ADD COLUMN allow_host TEXT NOT NULL DEFAULT '[]';
ALTER TABLE repositories ADD COLUMN setup_hosts TEXT NOT NULL DEFAULT '[]';
ALTER TABLE tasks ADD COLUMN allow_host TEXT NOT NULL DEFAULT '[]';
ALTER TABLE executions ADD COLUMN refused_hosts TEXT NOT NULL DEFAULT '[]';
