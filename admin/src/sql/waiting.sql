SELECT e.id, e.id IN (SELECT id FROM @schema@.leased_event) AS is_held,
    @schema@.paused_as(e.trigger_name, e.endpoint_id, e.shaped_by) AS paused_as,
    EXISTS (
        SELECT FROM @schema@.instance WHERE seen_at > now() - make_interval(secs => $2)
            AND e.trigger_name = ANY (names) AND (e.shaped_by IS NULL OR triggers ? e.shaped_by)) AS is_known,
    EXISTS (SELECT FROM @schema@.copied_endpoint WHERE id = e.endpoint_id) AS is_copied,
    (SELECT to_json(missing) FROM @schema@.endpoint p, LATERAL (@missing@) missing WHERE p.id = e.endpoint_id LIMIT 1) AS missing,
    nullif(head.id, e.id) AS behind,
    CASE WHEN e.deliver_at > now() THEN least(e.deliver_at, '9999-12-31 00:00Z') END AS due_at,
    (SELECT max(until) FROM @schema@.throttle WHERE destination = coalesce(e.endpoint_id, e.trigger_name) AND until > now()) AS backs_off_until,
    EXISTS (SELECT FROM @schema@.endpoint WHERE id = e.endpoint_id AND url = 'poll:') AS fetches,
    (SELECT rate_limit FROM @schema@.endpoint WHERE id = e.endpoint_id) AS rate_limit
FROM unnest($1) given (id), LATERAL (SELECT * FROM @schema@.pending_event WHERE id = given.id OFFSET 0) e LEFT JOIN LATERAL (
    SELECT id FROM @schema@.pending_event WHERE queue = e.queue AND order_key = e.order_key ORDER BY order_seq LIMIT 1) head ON true
