WITH forgotten AS (
    DELETE FROM @schema@.instance WHERE id IN (
        SELECT id FROM @schema@.instance WHERE id <> $1 AND seen_at < now() - interval '1 day' FOR UPDATE SKIP LOCKED)
)
INSERT INTO @schema@.instance (id, release, triggers, names, key_ids, database, application_name)
VALUES ($1, $2, $3, $4, $5, @schema@.database_identity(), current_setting('application_name'))
ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at, database = excluded.database
