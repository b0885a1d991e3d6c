-- A run's review of a task's work, and a repository's defaults for --fix and --review.
ALTER TABLE executions ADD COLUMN review TEXT;
CREATE INDEX executions_reviewed ON executions (json_extract(review, '$.task_id')) WHERE review IS NOT NULL;
ALTER TABLE repositories ADD COLUMN fix INTEGER;
ALTER TABLE repositories ADD COLUMN review TEXT;
ALTER TABLE repositories ADD COLUMN review_prompt TEXT;
