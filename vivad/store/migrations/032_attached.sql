CREATE INDEX tasks_attached ON tasks (coalesce(closed_at, 'open')) WHERE attachments != '[]';
