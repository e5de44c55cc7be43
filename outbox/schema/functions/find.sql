-- Finding the queues that have pending events.

-- Brings a time into the range that the engine can hold. It gives the lower end back as '-infinity'.
CREATE FUNCTION clamped(at timestamptz) RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN CASE WHEN at < '0001-01-01 00:00Z' THEN '0001-01-01 00:00Z BC' WHEN at > '9999-01-01 00:00Z' THEN '9999-01-01 00:00Z' ELSE at END;

-- The same in RFC 3339, which calls 1 BC the year 0.
CREATE FUNCTION time_text(at timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN CASE WHEN at < '0001-01-01 00:00Z' THEN '0000-01-01T00:00:00Z'
    ELSE to_char(clamped(at) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') END;

-- The transactions that had ended at `later` and not at `earlier`, as ranges of their ids.
CREATE FUNCTION ended_between(earlier pg_snapshot, later pg_snapshot) RETURNS int8multirange LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    first bigint := pg_snapshot_xmax(earlier)::text;
    ended int8multirange := int8multirange(int8range(first, greatest(first, pg_snapshot_xmax(later)::text::bigint)));
    running bigint;
BEGIN
    FOREACH running IN ARRAY string_to_array(split_part(earlier::text, ':', 3), ',') LOOP
        ended := ended + int8multirange(int8range(running, running + 1));
    END LOOP;
    FOREACH running IN ARRAY string_to_array(split_part(later::text, ':', 3), ',') LOOP
        ended := ended - int8multirange(int8range(running, running + 1));
    END LOOP;
    RETURN ended;
END $$;

-- Finds the queues in which the transactions `ended` have left pending events, each with the time of its first. It reads
-- only the start of a large transaction, which so delays no other. `is_complete` says whether it has read everything.
CREATE FUNCTION find_new(ended int8multirange, OUT requests claim_request[], OUT is_complete boolean) LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    page CONSTANT integer := 1000;
    range int8range;
    from_txid xid8;
    to_txid xid8;
    request claim_request;
    raised record;
    rows_read integer;
BEGIN
    requests := '{}';
    is_complete := true;
    WHILE NOT isempty(ended) AND cardinality(requests) < 10 * page LOOP
        range := int8range(lower(ended), coalesce(lower(int8multirange(range_merge(ended)) - ended), upper(ended)));
        from_txid := lower(range)::text;
        to_txid := upper(range)::text;
        rows_read := 0;
        FOR raised IN
            SELECT txid, queue, trigger_name = '_webhooks' AS is_endpoint, deliver_at FROM pending_event
            WHERE txid >= from_txid AND txid < to_txid ORDER BY txid LIMIT page
        LOOP
            rows_read := rows_read + 1;
            CONTINUE WHEN raised.queue = request.queue AND raised.deliver_at >= request.from_time;
            request.queue := raised.queue;
            request.is_endpoint := raised.is_endpoint;
            request.from_time := raised.deliver_at;
            requests := requests || request;
        END LOOP;
        IF rows_read = page THEN
            is_complete := false;
            range := int8range(lower(range), raised.txid::text::bigint + 1);
        END IF;
        ended := ended - int8multirange(range);
    END LOOP;
    is_complete := is_complete AND isempty(ended);
    IF cardinality(requests) > 1 THEN
        requests := ARRAY(SELECT DISTINCT ON (queue) r FROM unnest(requests) r ORDER BY queue, from_time);
    END IF;
END $$;

-- Lists the queues that have pending events, in the order of their names, from the one that follows `after`. It steps
-- from each queue to the next, so a long backlog does not slow it.
CREATE FUNCTION list_queues(after text, page integer)
RETURNS TABLE (queue text, trigger_name text, endpoint_id text, shaped_by text, first_due timestamptz)
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    WITH RECURSIVE listed AS (
        (SELECT queue, trigger_name, endpoint_id, shaped_by, deliver_at FROM pending_event WHERE queue > after ORDER BY queue, deliver_at LIMIT 1)
        UNION ALL
        SELECT next.* FROM listed, LATERAL (
            SELECT queue, trigger_name, endpoint_id, shaped_by, deliver_at FROM pending_event
            WHERE queue > listed.queue ORDER BY queue, deliver_at LIMIT 1) next
    )
    TABLE listed LIMIT page
$$;

-- A tenant's id may not convert to UTF-8, and the engine needs only to tell tenants apart.
CREATE FUNCTION tenant_label(tenant_id text) RETURNS text LANGUAGE sql IMMUTABLE RETURN hashtextextended(tenant_id, 0)::text;

-- One page of a survey, which finds every queue that has pending events. `due_in` is in seconds.
CREATE FUNCTION survey_queues(after text, page integer)
RETURNS TABLE (queue text, is_endpoint boolean, tenant text, first_due timestamptz, due_in double precision)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT q.queue::text COLLATE "default", trigger_name = '_webhooks',
        tenant_label(coalesce((SELECT tenant_id FROM endpoint WHERE id = endpoint_id), q.queue)) COLLATE "default",
        clamped(q.first_due), date_part('epoch', clamped(q.first_due) - now())
    FROM list_queues(after, page) q;
END $$;
