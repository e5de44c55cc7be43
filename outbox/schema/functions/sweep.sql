-- Retention. Each call is one small transaction that waits for nobody, and returns how many rows it
-- dealt with. `retention` is in seconds.

-- Remembers those of these delivered events that may supersede a dead one, which is kept for longer.
CREATE FUNCTION remember_changes(ids uuid[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    keys bigint[] := ARRAY(
        SELECT key FROM (SELECT DISTINCT order_key FROM ONLY event WHERE id = ANY (ids) AND order_key IS NOT NULL) ordered (key)
        WHERE has_dead_event(key));
BEGIN
    IF keys <> '{}' THEN
        INSERT INTO swept_change AS s (order_key, destination, row_hash, order_seq, created_at)
        SELECT order_key, destination, row_hash, max(order_seq), max(created_at) FROM (
            SELECT e.order_key, coalesce(e.endpoint_id, e.trigger_name) AS destination, e.order_seq, e.created_at,
                row_hash((SELECT keys_of_tables()), coalesce(e.source, m.source), coalesce(e.content, m.content))
            FROM ONLY event e LEFT JOIN message m ON m.id = ANY (ARRAY[e.message_id])
            WHERE e.id = ANY (ids) AND e.order_key = ANY (keys) AND e.attempted_at IS NOT NULL OFFSET 0) changes
        WHERE row_hash IS NOT NULL AND order_seq IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT ON CONSTRAINT swept_change_pkey DO UPDATE
        SET order_seq = greatest(s.order_seq, excluded.order_seq), created_at = greatest(s.created_at, excluded.created_at);
    END IF;
END $$;

-- The index `event_dead_keyed` answers this.
CREATE FUNCTION has_dead_event(key bigint) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN EXISTS (SELECT FROM ONLY event WHERE status = 'dead' AND order_key = key);
END $$;

-- Looks at up to `most` remembered changes that have not been looked at for a day, and forgets those whose key
-- has no dead event any more.
CREATE FUNCTION forget_changes(most integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    due tid[] := ARRAY(SELECT ctid FROM swept_change WHERE checked_at < now() - interval '1 day' LIMIT most FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM swept_change WHERE ctid = ANY (due) AND NOT has_dead_event(order_key);
    UPDATE swept_change SET checked_at = now() WHERE ctid = ANY (due);
    RETURN cardinality(due);
END $$;

-- Deletes up to `most` expired events whose status is `ended_as`.
CREATE FUNCTION sweep_events(ended_as text, retention double precision, most integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    expired_ids uuid[];
BEGIN
    PERFORM check_restored();
    WITH RECURSIVE names (name) AS (
        SELECT ''::text COLLATE "C"
        UNION ALL
        SELECT (SELECT min(trigger_name) FROM ONLY event WHERE status <> 'pending' AND status = ended_as AND trigger_name > name)
        FROM names WHERE name IS NOT NULL
    )
    SELECT ARRAY(
        SELECT expired.id FROM names, LATERAL (
            SELECT id FROM ONLY event
            WHERE status <> 'pending' AND status = ended_as AND trigger_name = name
                AND settled_at < now() - make_interval(secs => retention)
            ORDER BY settled_at LIMIT most FOR UPDATE SKIP LOCKED) expired
        LIMIT most) INTO expired_ids;
    IF ended_as = 'delivered' THEN
        PERFORM remember_changes(expired_ids);
    END IF;
    DELETE FROM ONLY event WHERE id = ANY (expired_ids);
    RETURN cardinality(expired_ids);
END $$;

-- Deletes up to `most` expired messages. One that an event still refers to is marked `spared` instead,
-- which takes it out of the index that this reads.
CREATE FUNCTION sweep_messages(retention double precision, most integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    expired text[] := ARRAY(
        SELECT id FROM message WHERE NOT spared AND created_at < now() - make_interval(secs => retention)
        ORDER BY created_at LIMIT most FOR UPDATE SKIP LOCKED);
    deleted integer;
    kept integer;
BEGIN
    PERFORM check_restored();
    DELETE FROM message m WHERE id = ANY (expired) AND NOT EXISTS (SELECT FROM ONLY event WHERE message_id = m.id);
    GET DIAGNOSTICS deleted = ROW_COUNT;
    -- The lock makes whoever deletes that event see `spared`, and clear it.
    UPDATE message m SET spared = true
    WHERE id = ANY (expired) AND EXISTS (SELECT FROM ONLY event WHERE message_id = m.id LIMIT 1 FOR KEY SHARE SKIP LOCKED);
    GET DIAGNOSTICS kept = ROW_COUNT;
    RETURN deleted + kept;
END $$;
