-- The events of a trigger with `send` count both under `_webhooks` and under its own name.
WITH pending AS (
    SELECT name, sum(events) AS events, sum(retrying) AS retrying, bool_or(is_partial) AS is_partial,
        min(oldest_due) FILTER (WHERE NOT EXISTS (SELECT FROM @schema@.endpoint WHERE id = endpoint_id AND url = 'poll:')) AS oldest_due,
        (array_agg(last_error ORDER BY failed_at DESC NULLS LAST))[1] AS last_error, max(failed_at) AS failed_at
    FROM @schema@.count_pending($2, $4), unnest(ARRAY[trigger_name, shaped_by] COLLATE "C") name GROUP BY 1
), dead AS MATERIALIZED (
    SELECT name, shaped_by, count(*) AS events, sum(count(*)) OVER (PARTITION BY name) = $2 AS is_partial, max(settled_at) AS last_dead_at
    FROM unnest($1 COLLATE "C") name, LATERAL (
        SELECT shaped_by, settled_at FROM @schema@.event WHERE status = 'dead' AND trigger_name = name
        ORDER BY settled_at DESC LIMIT $2) e
    GROUP BY 1, 2
), live AS (
    SELECT names, triggers FROM @schema@.instance WHERE seen_at > now() - make_interval(secs => $3)
)
SELECT name,
    json_build_object('count', coalesce(events, 0), 'or_more', is_partial IS TRUE) AS pending,
    json_build_object('count', coalesce(retrying, 0), 'or_more', (is_partial AND retrying > 0) IS TRUE) AS retrying,
    (SELECT json_build_object('count', coalesce(sum(d.events), 0), 'or_more', bool_or(d.is_partial) IS TRUE)
        FROM dead d WHERE wanted.name IN (d.name, d.shaped_by)) AS dead,
    date_part('epoch', now() - oldest_due) AS oldest_due_seconds,
    coalesce(delivered, 0) AS delivered_last_hour, coalesce(failed, 0) AS failed_last_hour,
    (SELECT last_error FROM (
        SELECT e.* FROM dead d, LATERAL (
            SELECT last_error, settled_at FROM @schema@.event
            WHERE status = 'dead' AND trigger_name = d.name AND settled_at = last_dead_at AND shaped_by IS NOT DISTINCT FROM d.shaped_by LIMIT 1) e
        WHERE wanted.name IN (d.name, d.shaped_by)
        UNION ALL
        SELECT pending.last_error, pending.failed_at
    ) failures WHERE last_error IS NOT NULL ORDER BY settled_at DESC LIMIT 1) AS last_error,
    EXISTS (SELECT FROM @schema@.paused p WHERE p.name = wanted.name) AS paused,
    CASE name WHEN '_webhooks' THEN (SELECT count(*) FROM @schema@.copied_endpoint) ELSE 0 END AS copied_endpoints,
    h.problem AS trigger_problem, h.broken, h.source IS NOT NULL AS is_installed,
    EXISTS (SELECT FROM live WHERE name = ANY (names) OR triggers ? name) AS known_to_an_instance
FROM unnest($1 COLLATE "C") wanted (name)
LEFT JOIN pending USING (name)
LEFT JOIN @schema@.capture_health() h USING (name),
LATERAL (
    SELECT sum(delivered) AS delivered, sum(failed) AS failed FROM @schema@.activity
    WHERE trigger_name = name AND minute > now() - interval '1 hour') recent
ORDER BY name
