-- Finding the ordered events that can be sent. A key's first pending event is its head.
--
-- A claim walks through a destination's keys. So that it need not step over those that wait for a retry,
-- their events are parked, which puts them in another part of the index `event_keyed`:
--
-- - A head is parked when its failure is recorded, and unparked when it falls due.
-- - A walk that meets more than a few waiting heads parks the events behind them.
-- - When a head ends, the last parked event of its key is unparked. That keeps the key in the walk until
--   all its events have gone out, since a key's head is looked for among the parked events too.

-- Walks a destination's keys upward from `after`, and returns each key's head if it can be sent. It leaves
-- out keys that have had no event since `since`. `reached` is the key to go on from, or NULL at the end.
-- With `only_keys` it visits just those, and so meets none of the index entries that await a vacuum.
CREATE FUNCTION walk_keys(target text, queues text[], after bigint, since timestamptz, only_keys bigint[],
    most integer, due_by timestamptz, OUT heads tid[], OUT reached bigint, OUT has_parked boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    longest_walk integer := most + 2000;
    most_parked CONSTANT integer := 300;
    few CONSTANT integer := 8;
    -- A head that is due sooner may be promoted while the walk runs.
    waits_if_after timestamptz := now() + interval '1 second';
    waiting_keys bigint[];
BEGIN
    has_parked := false;
    -- One claim at a time, each with a snapshot taken after the last one's commit. Two at once could
    -- see different heads for one key.
    IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema || '.' || target, 0)) THEN
        reached := coalesce(after, -1);
        RETURN;
    END IF;
    -- Each step of the walk descends the index three times. Where keys have few events each, it is far
    -- quicker to read straight on, so the walk begins with that if it would meet every event of those keys.
    WITH RECURSIVE stretch AS (
        SELECT DISTINCT ON (order_key) * FROM (
            SELECT ctid, ready, deliver_at, lease_until, lease_due, order_key, holds_key, order_seq FROM ONLY event
            WHERE status = 'pending' AND NOT parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queues[1]
                AND order_key > coalesce(after, -1) AND cardinality(queues) = 1 AND since = '-infinity' AND only_keys IS NULL
            ORDER BY order_key, holds_key DESC, order_seq LIMIT most) first
        ORDER BY order_key, holds_key DESC, order_seq
    ), read_straight (key, head, can_go, is_waiting) AS (
        SELECT order_key, ctid, ready AND deliver_at <= due_by AND is_free(lease_until, lease_due, deliver_at),
            NOT ready AND deliver_at > waits_if_after
        FROM stretch WHERE NOT EXISTS (
            SELECT FROM ONLY event
            WHERE status = 'pending' AND parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queues[1]
                AND order_key > coalesce(after, -1) AND order_key <= (SELECT max(order_key) FROM stretch))
    ), walk (key, head, can_go, is_waiting, taken, steps) AS (
        SELECT coalesce(max(key), after, -1), NULL::tid, false, false, count(*) FILTER (WHERE can_go)::integer, 0 FROM read_straight
        UNION ALL
        SELECT next.key, head.*, taken + (head.can_go IS TRUE)::integer, steps + 1 FROM walk,
        LATERAL (
            SELECT order_key AS key FROM unnest(queues) queue, LATERAL (
                SELECT order_key FROM ONLY event
                WHERE status = 'pending' AND NOT parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                    AND order_key > walk.key AND deliver_at >= since AND only_keys IS NULL
                ORDER BY order_key LIMIT 1) first
            UNION ALL SELECT listed FROM unnest(only_keys) listed WHERE listed > walk.key
            ORDER BY 1 LIMIT 1) next
        LEFT JOIN LATERAL (
            SELECT first.ctid, ready AND deliver_at <= due_by AND is_free(lease_until, lease_due, deliver_at) AS can_go,
                NOT ready AND deliver_at > waits_if_after AS is_waiting
            FROM unnest(queues) queue, (VALUES (false), (true)) part (is_parked), LATERAL (
                SELECT ctid, ready, deliver_at, lease_until, lease_due, holds_key, order_seq FROM ONLY event
                WHERE status = 'pending' AND parked = is_parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                    AND order_key = next.key
                ORDER BY holds_key DESC, order_seq LIMIT 1) first
            ORDER BY holds_key DESC, order_seq LIMIT 1) head ON true
        WHERE taken < most AND steps < longest_walk
    )
    SELECT array_agg(head) FILTER (WHERE can_go), array_agg(key) FILTER (WHERE is_waiting),
        CASE WHEN max(taken) = most OR max(steps) = longest_walk THEN max(key) END
    INTO heads, waiting_keys, reached FROM (TABLE walk UNION ALL SELECT *, 0, 0 FROM read_straight) met;

    IF cardinality(waiting_keys) > few THEN
        UPDATE ONLY event SET parked = true WHERE ctid = ANY (ARRAY(
            SELECT behind.ctid FROM unnest(queues) queue, unnest(waiting_keys) key, LATERAL (
                SELECT ctid FROM ONLY event
                WHERE status = 'pending' AND NOT parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                    AND order_key = key
                FOR UPDATE SKIP LOCKED) behind
            LIMIT most_parked));
        has_parked := FOUND;
    END IF;
END $$;

-- Brings a key back into the walk, and returns whether it had a parked event.
CREATE FUNCTION unpark_key(queue text, key bigint) RETURNS boolean LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    UPDATE ONLY event SET parked = false WHERE ctid = (
        SELECT ctid FROM ONLY event
        WHERE status = 'pending' AND parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue AND order_key = key
        ORDER BY holds_key, order_seq DESC LIMIT 1 FOR UPDATE SKIP LOCKED);
    RETURN FOUND;
END $$;

-- Unparks the keys that wait for nothing, as when an operator has marked a head as dead. Returns how many.
CREATE FUNCTION unpark_forgotten_keys() RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    unparked bigint;
BEGIN
    WITH RECURSIVE head (queue, key, ready) AS (
        SELECT ''::text COLLATE "C", 0::bigint, false
        UNION ALL
        SELECT next.* FROM head, LATERAL (
            SELECT coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name), order_key, e.ready FROM ONLY event e
            WHERE status = 'pending' AND parked AND order_key IS NOT NULL
                AND (coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name), order_key) > (head.queue, head.key)
            ORDER BY 1, 2, holds_key DESC, order_seq LIMIT 1) next
    )
    SELECT count(*) FILTER (WHERE unpark_key(queue, key)) INTO unparked FROM head
    WHERE ready AND NOT EXISTS (
        SELECT FROM ONLY event
        WHERE status = 'pending' AND NOT parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue AND order_key = key
        OFFSET 0);
    RETURN unparked;
END $$;
