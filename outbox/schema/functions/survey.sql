-- Finding the destinations that have work. claim.sql says why this is a function with planner settings.

-- Marks the waiting events that have fallen due as ready, and lists one page of the destinations
-- that have work. The page holds names below `below`, in descending order, because the entries that
-- vacuum has yet to remove gather at the start of each destination's part of the index.
CREATE FUNCTION survey(below text, page integer,
    OUT destinations text[], OUT trigger_names text[], OUT last_seen text, OUT next_due_in double precision)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    next_due timestamptz := (SELECT min(deliver_at) FROM event WHERE status = 'pending' AND NOT ready);
    start text COLLATE "C" := coalesce(below, '~');
BEGIN
    IF next_due <= now() THEN
        PERFORM set_config('synchronous_commit', 'off', true);
        UPDATE event SET ready = true WHERE id = ANY (ARRAY(
            SELECT id FROM event WHERE status = 'pending' AND NOT ready AND deliver_at <= now()
            ORDER BY deliver_at LIMIT 2000 FOR UPDATE SKIP LOCKED));
        next_due := (SELECT min(deliver_at) FROM event WHERE status = 'pending' AND NOT ready);
    END IF;
    next_due_in := date_part('epoch', next_due) - date_part('epoch', clock_timestamp());

    WITH RECURSIVE unordered (destination, trigger_name) AS (
        SELECT start, NULL::text COLLATE "C"
        UNION ALL
        SELECT next.* FROM unordered, LATERAL (
            SELECT coalesce(e.endpoint_id, e.trigger_name), e.trigger_name FROM event e
            WHERE status = 'pending' AND ready AND order_key IS NULL
                AND coalesce(e.endpoint_id, e.trigger_name) < unordered.destination
            ORDER BY 1 DESC LIMIT 1) next
    ), ordered (destination, trigger_name) AS (
        SELECT start, NULL::text COLLATE "C"
        UNION ALL
        SELECT next.* FROM ordered, LATERAL (
            SELECT coalesce(e.endpoint_id, e.trigger_name), e.trigger_name FROM event e
            WHERE status = 'pending' AND order_key IS NOT NULL
                AND coalesce(e.endpoint_id, e.trigger_name) < ordered.destination
            ORDER BY 1 DESC LIMIT 1) next
    ), seen AS (
        SELECT *, EXISTS (SELECT FROM paused WHERE name = destination) AS is_paused
        FROM ((SELECT * FROM unordered OFFSET 1 LIMIT page) UNION (SELECT * FROM ordered OFFSET 1 LIMIT page)) both_kinds
        ORDER BY destination DESC LIMIT page
    )
    SELECT coalesce(array_agg(destination) FILTER (WHERE NOT is_paused), '{}'),
        coalesce(array_agg(trigger_name) FILTER (WHERE NOT is_paused), '{}'),
        CASE WHEN count(*) = page THEN min(destination) END
    INTO destinations, trigger_names, last_seen FROM seen;
END $$;
