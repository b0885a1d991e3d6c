-- A firing that a request brought about knows that request, so that it acts once however late it is sent again.
ALTER TABLE firings ADD COLUMN delivery TEXT;
ALTER TABLE firings ADD COLUMN signed TEXT;
ALTER TABLE firings ADD COLUMN event TEXT;
ALTER TABLE firings ADD COLUMN payload TEXT;
CREATE UNIQUE INDEX firings_delivery ON firings (schedule_id, delivery) WHERE delivery IS NOT NULL;
CREATE UNIQUE INDEX firings_signed ON firings (schedule_id, signed) WHERE signed IS NOT NULL;
CREATE INDEX schedules_on_request ON schedules (name) WHERE json_extract(rule, '$.kind') = 'request';
