-- Finding the destinations that have work. claim.sql says why this is a function with planner settings.
--
-- The indexes `event_due` and `event_keyed` keep pending events by queue. A queue has the name of its
-- destination, or `trigger/endpoint` for the messages that a trigger with `send` has made. So whatever
-- can be paused is one stretch of an index, and a survey steps over it.
--
-- An old snapshot keeps the index entries of events that have ended, and telling that an entry is such a
-- one takes a look at its row. A condition on `deliver_at` is checked in the index, which is far quicker.
-- That is what the parameters `since` and `until` are for.

-- Marks the waiting events that have fallen due as ready. It returns them, and when that is next needed.
CREATE FUNCTION promote(since timestamptz, OUT promoted uuid[], OUT next_due timestamptz)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    most CONSTANT integer := 2000;
BEGIN
    next_due := (SELECT min(deliver_at) FROM ONLY event WHERE status = 'pending' AND NOT ready AND deliver_at >= since);
    IF next_due IS NULL OR next_due > now() THEN
        RETURN;
    END IF;
    PERFORM set_config('synchronous_commit', 'off', true);
    promoted := ARRAY(
        SELECT id FROM ONLY event WHERE status = 'pending' AND NOT ready AND deliver_at BETWEEN next_due AND now()
        ORDER BY deliver_at LIMIT most FOR UPDATE SKIP LOCKED);
    -- An UPDATE that replays every dead event must not let an unchecked row out.
    UPDATE ONLY event SET ready = NOT is_unchecked(shaped_by, message_id), parked = false,
        status = CASE WHEN is_unchecked(shaped_by, message_id) THEN 'dead' ELSE status END
    WHERE id = ANY (promoted);
    IF cardinality(promoted) = most THEN
        next_due := now();
        RETURN;
    END IF;
    -- Another transaction has locked the due rows that are left, and nothing will say when it ends.
    next_due := least(
        (SELECT now() + interval '1 second' FROM ONLY event
        WHERE status = 'pending' AND NOT ready AND deliver_at BETWEEN next_due AND now() ORDER BY deliver_at LIMIT 1),
        (SELECT min(deliver_at) FROM ONLY event WHERE status = 'pending' AND NOT ready AND deliver_at > now()));
END $$;

-- Promotes the waiting events, and lists one page of the queues that have work.
--   after               the `last_seen` of the page before
--   most_age            if given, only events that were raised in these last seconds count, and those just promoted
--   least_age           if given, ordered events count only if they fell
--                       due this many seconds ago or were just promoted
-- The arrays have an entry for each queue. `due_since` is a time before which none of the events that
-- count fell due, or NULL if that is not known. A tenant is given as a hash, since its name may not convert
-- to UTF-8.
--
-- With `most_age`, events are found by id, because the queues' indexes would have to be read whole. Only
-- when there are too many recent events is `event_due` read too. Ordered events that are found by id have
-- an entry for each key.
CREATE FUNCTION find_work(after text, page integer, least_age double precision, most_age double precision,
    OUT destinations text[], OUT trigger_names text[], OUT tenants text[], OUT due_since timestamptz[],
    OUT order_keys bigint[], OUT last_seen text, OUT next_due_in double precision)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    since timestamptz := coalesce(now() - make_interval(secs => most_age), '-infinity');
    until timestamptz := coalesce(now() - make_interval(secs => least_age), 'infinity');
    start text COLLATE "C" := coalesce(after, '');
    paused_names text[] := ARRAY(SELECT name FROM paused ORDER BY name);
    most_recent CONSTANT integer := 5000;
    first_id uuid := CASE WHEN most_age IS NOT NULL AND after IS NULL THEN new_id(since) END;
    promoted uuid[];
    next_due timestamptz;
BEGIN
    PERFORM check_complete();
    SELECT * INTO promoted, next_due FROM promote(since);
    next_due := least(next_due, (SELECT min(r.until) FROM rest r WHERE r.until > now()));
    next_due_in := date_part('epoch', next_due) - date_part('epoch', clock_timestamp());

    WITH RECURSIVE recent AS (
        SELECT shaped_by, endpoint_id, trigger_name, order_key, deliver_at,
            status = 'pending' AND NOT parked AND (ready OR order_key IS NOT NULL)
                AND is_free(lease_until, lease_due, deliver_at) AS is_work
        FROM (
            (SELECT * FROM ONLY event WHERE id >= first_id ORDER BY id DESC LIMIT most_recent)
            UNION ALL (SELECT * FROM ONLY event WHERE id = ANY (promoted) AND coalesce(least_age, most_age) IS NOT NULL OFFSET 0)) found
    ), unordered (queue, shaped_by, endpoint_id, trigger_name, oldest) AS (
        SELECT start, NULL::text COLLATE "C", NULL::text COLLATE "C", NULL::text COLLATE "C", since
        UNION ALL
        SELECT next.* FROM unordered last, LATERAL (
            SELECT coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name), shaped_by, endpoint_id, trigger_name, deliver_at
            FROM ONLY event WHERE status = 'pending' AND ready AND order_key IS NULL AND deliver_at >= since
                AND (first_id IS NULL OR (SELECT count(*) FROM recent) >= most_recent)
                AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name)
                    > CASE WHEN last.shaped_by = ANY (paused_names) THEN last.shaped_by || '/~' ELSE last.queue END
            ORDER BY 1, deliver_at LIMIT 1) next
    ), ordered (queue, shaped_by, endpoint_id, trigger_name, oldest) AS (
        SELECT start, NULL::text COLLATE "C", NULL::text COLLATE "C", NULL::text COLLATE "C", since
        UNION ALL
        SELECT next.*, since FROM ordered last, LATERAL (
            SELECT coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name), shaped_by, endpoint_id, trigger_name
            FROM ONLY event WHERE status = 'pending' AND order_key IS NOT NULL AND NOT parked AND deliver_at BETWEEN since AND until
                AND most_age IS NULL
                AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name)
                    > CASE WHEN last.shaped_by = ANY (paused_names) THEN last.shaped_by || '/~' ELSE last.queue END
            ORDER BY 1 LIMIT 1) next
    ), seen AS (
        SELECT queue, shaped_by, endpoint_id, trigger_name, coalesce(endpoint_id, trigger_name) AS destination, min(oldest) AS oldest
        FROM ((SELECT * FROM unordered OFFSET 1 LIMIT page) UNION ALL (SELECT * FROM ordered OFFSET 1 LIMIT page)) both_kinds
        GROUP BY 1, 2, 3, 4 ORDER BY queue LIMIT page
    ), listed AS (
        SELECT shaped_by, endpoint_id, trigger_name, destination, oldest, NULL::bigint AS order_key FROM seen
        UNION ALL
        SELECT shaped_by, endpoint_id, trigger_name, coalesce(endpoint_id, trigger_name),
            CASE WHEN order_key IS NULL THEN min(deliver_at) ELSE since END, order_key
        FROM recent WHERE is_work GROUP BY shaped_by, endpoint_id, trigger_name, order_key
    )
    SELECT coalesce(array_agg(destination), '{}'), coalesce(array_agg(trigger_name), '{}'),
        coalesce(array_agg(coalesce((SELECT hashtextextended(tenant_id, 0)::text FROM endpoint WHERE id = endpoint_id), destination)), '{}'),
        -- An event that was raised while this survey ran is newer than `now()`.
        coalesce(array_agg(CASE WHEN oldest >= 'epoch' THEN least(oldest, now()) END), '{}'), coalesce(array_agg(order_key), '{}'),
        (SELECT max(queue) FROM seen HAVING count(*) = page)
    INTO destinations, trigger_names, tenants, due_since, order_keys, last_seen FROM listed
    WHERE destination NOT IN (SELECT name FROM halted) AND NOT paused_names && ARRAY['_all', trigger_name, shaped_by]::text[];
END $$;
