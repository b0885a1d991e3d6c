-- Where a repository keeps its tests, beside the usual places.
ALTER TABLE repositories ADD COLUMN test_path TEXT NOT NULL DEFAULT '[]';
