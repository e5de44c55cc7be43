-- Counting pending events, for the metrics and for `status`.

-- Counts pending events by queue. It reads only about `most` that are due for each trigger name, and
-- `most_waiting` others in all, and `is_partial` marks the counts that stopped there. It finds the queues by
-- stepping down their indexes from '~', which sorts after every name. `is_parked` is NULL for the events that
-- have no key.
CREATE FUNCTION count_pending(most bigint, most_waiting bigint) RETURNS TABLE (
    trigger_name text, endpoint_id text, shaped_by text, events bigint, retrying bigint, oldest_due timestamptz, is_partial boolean
) LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
    WITH RECURSIVE found (is_parked, queue, destination, name) AS (
        SELECT unnest(ARRAY[NULL, false, true]), '~'::text COLLATE "C", NULL::text COLLATE "C", NULL::text COLLATE "C"
        UNION ALL
        SELECT is_parked, next.* FROM found, LATERAL (
            (SELECT coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name), coalesce(endpoint_id, trigger_name), trigger_name
            FROM ONLY event WHERE is_parked IS NULL AND status = 'pending' AND ready AND order_key IS NULL
                AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) < queue ORDER BY 1 DESC LIMIT 1)
            UNION ALL
            (SELECT coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name), coalesce(endpoint_id, trigger_name), trigger_name
            FROM ONLY event WHERE parked = is_parked AND status = 'pending' AND order_key IS NOT NULL
                AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) < queue ORDER BY 1 DESC LIMIT 1)) next
    ), share AS (
        SELECT *, most / count(*) OVER (PARTITION BY name) + 10 AS events FROM found WHERE name IS NOT NULL
    ), counted (trigger_name, destination, shaped_by, events, retrying, oldest, is_partial) AS (
        SELECT name, destination, nullif(split_part(queue, '/', 1), destination), c.*, c.count = share.events FROM share, LATERAL (
            SELECT count(*), count(*) FILTER (WHERE attempts > 0) AS retrying, min(deliver_at) FROM (
                (SELECT attempts, deliver_at FROM ONLY event
                WHERE is_parked IS NULL AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                    AND status = 'pending' AND ready AND order_key IS NULL ORDER BY deliver_at LIMIT share.events)
                UNION ALL
                (SELECT attempts, deliver_at FROM ONLY event
                WHERE parked = is_parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                    AND status = 'pending' AND order_key IS NOT NULL LIMIT share.events)) rows) c
        UNION ALL
        SELECT trigger_name, coalesce(endpoint_id, trigger_name), shaped_by, count(*), count(*) FILTER (WHERE attempts > 0),
            min(deliver_at), sum(count(*)) OVER () = most_waiting
        FROM (SELECT * FROM ONLY event WHERE status = 'pending' AND NOT ready AND order_key IS NULL ORDER BY deliver_at LIMIT most_waiting) waiting
        GROUP BY 1, 2, 3
        UNION ALL
        SELECT '_webhooks', '_webhooks', shaped_by, count(*), 0, min(created_at), sum(count(*)) OVER () = most_waiting
        FROM (SELECT * FROM outbound ORDER BY position LIMIT most_waiting) not_yet_forwarded
        GROUP BY 3
    )
    SELECT trigger_name, nullif(destination, trigger_name), shaped_by, sum(events)::bigint, sum(retrying)::bigint,
        min(oldest) FILTER (WHERE oldest <= now() AND isfinite(oldest)), bool_or(is_partial) IS TRUE
    FROM counted GROUP BY trigger_name, destination, shaped_by
$$;

CREATE FUNCTION backlog(most bigint) RETURNS TABLE (
    trigger_name text, endpoint_id text, events bigint, retrying bigint, oldest_due timestamptz, is_partial boolean
) LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT trigger_name, endpoint_id, sum(events)::bigint, sum(retrying)::bigint, min(oldest_due), bool_or(is_partial)
    FROM count_pending(most, most) GROUP BY 1, 2
$$;
