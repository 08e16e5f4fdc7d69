-- How many of its chat's messages were undeliverable when a job last ran.
ALTER TABLE schedules ADD COLUMN refusals INTEGER NOT NULL DEFAULT 0;
UPDATE schedules
SET refusals = coalesce((SELECT value FROM state WHERE name = 'refused:' || schedules.id), 0);
DELETE FROM state WHERE name LIKE 'refused:%';
