SELECT e.id, (e.lease_until > now() AND e.lease_due = e.deliver_at) IS TRUE AS is_held,
    @schema@.paused_as(e.trigger_name, e.endpoint_id, e.shaped_by) AS paused_as,
    EXISTS (
        SELECT FROM @schema@.instance WHERE seen_at > now() - make_interval(secs => $2)
            AND e.trigger_name = ANY (names) AND (e.shaped_by IS NULL OR triggers ? e.shaped_by)) AS is_known,
    EXISTS (SELECT FROM @schema@.copied_endpoint WHERE id = e.endpoint_id) AS is_copied,
    nullif(head.id, e.id) AS behind,
    CASE WHEN e.deliver_at > now() THEN least(e.deliver_at, '9999-12-31 00:00Z') END AS due_at,
    (SELECT max(until) FROM @schema@.rest WHERE destination = coalesce(e.endpoint_id, e.trigger_name) AND until > now()) AS rests_until,
    (SELECT rate_limit FROM @schema@.endpoint WHERE id = e.endpoint_id) AS rate_limit
FROM @schema@.event e LEFT JOIN LATERAL (
    SELECT first.id FROM (VALUES (false), (true)) part (is_parked), LATERAL (
        SELECT id, holds_key, order_seq FROM ONLY @schema@.event
        WHERE status = 'pending' AND parked = is_parked AND order_key = e.order_key
            AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = coalesce(e.shaped_by || '/' || e.endpoint_id, e.endpoint_id, e.trigger_name)
        ORDER BY holds_key DESC, order_seq LIMIT 1) first
    ORDER BY holds_key DESC, order_seq LIMIT 1) head ON true
WHERE e.id = ANY ($1) AND e.status || '' = 'pending'
