SELECT p.id, health.* FROM @schema@.endpoint p, LATERAL (
    WITH latest AS MATERIALIZED (
        SELECT e.* FROM unnest(ARRAY['pending', 'delivered', 'dead']) wanted (status), LATERAL (
            SELECT id, status, created_at, attempted_at, duration_ms, status_code, last_error IS NULL AS is_success
            FROM @schema@.event WHERE endpoint_id = p.id AND status = wanted.status ORDER BY id DESC LIMIT $3) e
    ), day AS (
        -- Where the events of one status were not all read, the others must not count for longer than those.
        SELECT first_hour, (
            SELECT max(oldest) FROM (SELECT min(coalesce(attempted_at, created_at)) FROM latest GROUP BY status HAVING count(*) = $3) cut (oldest)
            WHERE oldest > first_hour) AS counted_since
        FROM (SELECT date_trunc('hour', now()) - interval '23 hours') start (first_hour)
    ), attempts AS MATERIALIZED (
        SELECT a.* FROM (
            SELECT attempted_at, duration_ms, status_code, is_success FROM latest
            UNION ALL
            SELECT attempted_at, duration_ms, status_code, error IS NULL FROM @schema@.earlier_attempt
            WHERE event_id = ANY (ARRAY(SELECT id FROM latest))
        ) a, day WHERE attempted_at >= coalesce(counted_since, first_hour)
    )
    SELECT counted_since,
        (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY duration_ms) FROM attempts WHERE status_code IS NOT NULL) AS median_reply_ms,
        ARRAY(
            SELECT json_build_object('start', start, 'delivered', coalesce(delivered, 0), 'failed', coalesce(failed, 0))
            FROM generate_series(first_hour, now(), '1 hour') start LEFT JOIN (
                SELECT date_trunc('hour', attempted_at) AS start, count(*) FILTER (WHERE is_success) AS delivered,
                    count(*) FILTER (WHERE NOT is_success) AS failed
                FROM attempts GROUP BY 1) hours USING (start)
            ORDER BY start) AS hours
    FROM day
) health WHERE p.id = ANY ($2) AND ($1 IS NULL OR p.tenant_id || '' = $1)
