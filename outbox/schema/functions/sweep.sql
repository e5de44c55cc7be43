-- Retention. Each call is one small transaction that waits for nobody, and returns how many rows it
-- dealt with. `retention` is in seconds.

-- Deletes up to `max_rows` expired events whose status is `ended_as`.
CREATE FUNCTION sweep_events(ended_as text, retention double precision, max_rows integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    expired_ids uuid[];
BEGIN
    PERFORM check_complete();
    WITH RECURSIVE names (name) AS (
        SELECT ''::text COLLATE "C"
        UNION ALL
        SELECT (SELECT min(trigger_name) FROM event WHERE status <> 'pending' AND status = ended_as AND trigger_name > name)
        FROM names WHERE name IS NOT NULL
    )
    SELECT ARRAY(
        SELECT expired.id FROM names, LATERAL (
            SELECT id FROM event
            WHERE status <> 'pending' AND status = ended_as AND trigger_name = name
                AND settled_at < now() - make_interval(secs => retention)
            ORDER BY settled_at LIMIT max_rows FOR UPDATE SKIP LOCKED) expired
        LIMIT max_rows) INTO expired_ids;
    IF ended_as = 'delivered' THEN
        PERFORM remember_changes(expired_ids);
    END IF;
    DELETE FROM event WHERE id = ANY (expired_ids);
    RETURN cardinality(expired_ids);
END $$;

-- Deletes up to `max_rows` expired messages. One that an event still refers to is marked `spared` instead,
-- which takes it out of the index that this reads.
CREATE FUNCTION sweep_messages(retention double precision, max_rows integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    expired text[] := ARRAY(
        SELECT id FROM message m WHERE NOT spared AND created_at < now() - make_interval(secs => retention)
            -- A disabled endpoint has no event, and can recover a scheduled message for as long as any other.
            AND (missed_by IS NULL OR (SELECT deliver_at FROM message_options WHERE message_id = m.id) >= now() - make_interval(secs => retention) IS NOT TRUE)
        ORDER BY created_at LIMIT max_rows FOR UPDATE SKIP LOCKED);
    deleted integer;
    kept integer;
BEGIN
    PERFORM check_complete();
    DELETE FROM message m WHERE id = ANY (expired) AND NOT EXISTS (SELECT FROM event WHERE message_id = m.id);
    GET DIAGNOSTICS deleted = ROW_COUNT;
    -- The lock makes whoever deletes that event see `spared`, and clear it.
    UPDATE message m SET spared = true
    WHERE id = ANY (expired) AND EXISTS (SELECT FROM event WHERE message_id = m.id LIMIT 1 FOR KEY SHARE SKIP LOCKED);
    GET DIAGNOSTICS kept = ROW_COUNT;
    RETURN deleted + kept;
END $$;
