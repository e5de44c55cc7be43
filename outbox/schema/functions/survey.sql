-- Finding the destinations that have work. claim.sql says why this is a function with planner settings.

-- Moves the oldest rows of `intake` into `event`, and returns whether it had to leave some. A row that
-- someone has given an unknown status stays, because `event` would refuse it.
CREATE FUNCTION take_in() RETURNS boolean LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    most CONSTANT integer := 5000;
    picked tid[];
    found_rows integer;
BEGIN
    SELECT array_agg(ctid) FILTER (WHERE bytes_before < 32 * 1024 * 1024), count(*) INTO picked, found_rows FROM (
        SELECT ctid, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before FROM (
            SELECT ctid, coalesce(octet_length(content), 0) AS size FROM intake
            WHERE status IN ('pending', 'delivered', 'dead') ORDER BY id LIMIT most FOR UPDATE SKIP LOCKED) oldest) counted;
    IF found_rows = 0 THEN
        RETURN false;
    END IF;
    PERFORM set_config('synchronous_commit', 'off', true);
    WITH moved AS (DELETE FROM intake WHERE ctid = ANY (picked) RETURNING *) INSERT INTO event TABLE moved;
    RETURN found_rows = most OR found_rows > cardinality(picked);
END $$;

-- Takes in new events, marks the waiting ones that have fallen due as ready, and lists one page of the
-- destinations that have work. The page holds names below `below`, in descending order, because the
-- entries that vacuum has yet to remove gather at the start of each destination's part of the index.
CREATE FUNCTION survey(below text, page integer,
    OUT destinations text[], OUT trigger_names text[], OUT last_seen text, OUT next_due_in double precision)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    next_due timestamptz := (SELECT min(deliver_at) FROM ONLY event WHERE status = 'pending' AND NOT ready);
    start text COLLATE "C" := coalesce(below, '~');
BEGIN
    PERFORM check_restored();
    IF next_due <= now() THEN
        PERFORM set_config('synchronous_commit', 'off', true);
        -- An UPDATE that replays every dead event must not let an unchecked row out.
        UPDATE ONLY event SET ready = NOT is_unchecked(shaped_by, message_id),
            status = CASE WHEN is_unchecked(shaped_by, message_id) THEN 'dead' ELSE status END
        WHERE id = ANY (ARRAY(
            SELECT id FROM ONLY event WHERE status = 'pending' AND NOT ready AND deliver_at <= now()
            ORDER BY deliver_at LIMIT 2000 FOR UPDATE SKIP LOCKED));
        next_due := (SELECT min(deliver_at) FROM ONLY event WHERE status = 'pending' AND NOT ready);
    END IF;
    IF take_in() THEN
        next_due := now();
    END IF;
    next_due_in := date_part('epoch', next_due) - date_part('epoch', clock_timestamp());

    WITH RECURSIVE unordered (destination, trigger_name) AS (
        SELECT start, NULL::text COLLATE "C"
        UNION ALL
        SELECT next.* FROM unordered, LATERAL (
            SELECT coalesce(e.endpoint_id, e.trigger_name), e.trigger_name FROM ONLY event e
            WHERE status = 'pending' AND ready AND order_key IS NULL
                AND coalesce(e.endpoint_id, e.trigger_name) < unordered.destination
            ORDER BY 1 DESC LIMIT 1) next
    ), ordered (destination, trigger_name) AS (
        SELECT start, NULL::text COLLATE "C"
        UNION ALL
        SELECT next.* FROM ordered, LATERAL (
            SELECT coalesce(e.endpoint_id, e.trigger_name), e.trigger_name FROM ONLY event e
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
