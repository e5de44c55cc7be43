-- Counting pending events, for the metrics and for `status`.

-- Counts pending events by queue. For each trigger name it reads only about `max_due` that are due and `max_future`
-- others, and `is_partial` marks the counts that stopped there. `last_error` is that of the latest failure that it met.
CREATE FUNCTION count_pending(max_due bigint, max_future bigint) RETURNS TABLE (
    trigger_name text, endpoint_id text, shaped_by text, events bigint, retrying bigint, oldest_due timestamptz, is_partial boolean,
    last_error text, failed_at timestamptz
) LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off
SET enable_bitmapscan = off SET jit = off AS $$
    WITH queues AS (
        SELECT *, max_due / count(*) OVER same_name + 10 AS due_share, max_future / count(*) OVER same_name + 10 AS future_share
        FROM list_queues('', NULL) WINDOW same_name AS (PARTITION BY trigger_name)
    )
    SELECT trigger_name, endpoint_id, shaped_by, events, retrying, CASE WHEN first_due <= now() AND isfinite(first_due) THEN first_due END,
        (due = due_share OR events - due = future_share) IS TRUE, last_error, failed_at
    FROM queues q, LATERAL (
        SELECT count(*) AS events, count(*) FILTER (WHERE deliver_at <= now()) AS due, count(*) FILTER (WHERE attempts > 0) AS retrying,
            (array_agg(last_error ORDER BY settled_at DESC) FILTER (WHERE last_error IS NOT NULL))[1] AS last_error,
            max(settled_at) FILTER (WHERE last_error IS NOT NULL) AS failed_at
        FROM (
            (SELECT deliver_at, attempts, last_error, settled_at FROM pending_event
            WHERE queue = q.queue AND deliver_at BETWEEN first_due AND now() ORDER BY deliver_at LIMIT due_share)
            UNION ALL
            (SELECT deliver_at, attempts, last_error, settled_at FROM pending_event
            WHERE queue = q.queue AND deliver_at > now() ORDER BY deliver_at LIMIT future_share)) e) counted
    UNION ALL
    SELECT '_webhooks', NULL, shaped_by, count(*), 0, min(created_at), (sum(count(*)) OVER () = max_future) IS TRUE, NULL, NULL
    FROM (SELECT * FROM outbound ORDER BY position LIMIT max_future) not_yet_forwarded GROUP BY shaped_by
$$;

CREATE FUNCTION backlog(max_events bigint) RETURNS TABLE (
    trigger_name text, endpoint_id text, events bigint, retrying bigint, oldest_due timestamptz, is_partial boolean
) LANGUAGE sql STABLE SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT trigger_name, endpoint_id, sum(events)::bigint, sum(retrying)::bigint, min(oldest_due), bool_or(is_partial)
    FROM count_pending(max_events, max_events) GROUP BY 1, 2
$$;

-- Counts all pending events by trigger name. Every instance does so all the time, so this keeps its plan.
-- An event that waits to be fetched is not late by any fault of ours.
CREATE FUNCTION measure_backlog() RETURNS TABLE (name text, events double precision, oldest_due_seconds double precision)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET max_parallel_workers_per_gather = 0 SET jit = off AS $$
BEGIN
    RETURN QUERY
    SELECT trigger_name::text COLLATE "default", count(*)::double precision,
        greatest(0, date_part('epoch', now() - min(deliver_at) FILTER (
            WHERE isfinite(deliver_at) AND (endpoint_id IN (SELECT id FROM endpoint WHERE url = 'poll:')) IS NOT TRUE)))
    FROM (SELECT trigger_name, endpoint_id, deliver_at FROM pending_event UNION ALL SELECT '_webhooks', NULL, created_at FROM outbound WHERE position > 0) e
    GROUP BY trigger_name;
END $$;
