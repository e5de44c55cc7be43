WITH pending AS (
    SELECT trigger_name AS name, sum(events) AS events, sum(retrying) AS retrying, min(oldest_due) AS oldest_due,
        bool_or(is_partial) AS is_partial
    FROM @schema@.backlog($2) GROUP BY 1
), crowded AS (
    -- Retries and future events are read together, and so is `intake`. One name's can hide another's.
    SELECT count(*) = $2 OR EXISTS (SELECT FROM @schema@.intake OFFSET $2) AS is_crowded
    FROM (SELECT FROM ONLY @schema@.event WHERE status = 'pending' AND NOT ready LIMIT $2) waiting
), live AS (
    SELECT names, triggers FROM @schema@.instance WHERE seen_at > now() - make_interval(secs => $3)
)
SELECT name,
    json_build_object('count', coalesce(events, 0), 'or_more', is_partial IS TRUE OR is_crowded) AS pending,
    json_build_object('count', coalesce(retrying, 0), 'or_more', (is_partial AND retrying > 0) IS TRUE OR is_crowded) AS retrying,
    json_build_object('count', dead, 'or_more', dead = $2) AS dead,
    date_part('epoch', now() - oldest_due) AS oldest_due_seconds,
    coalesce(delivered, 0) AS delivered_last_hour, coalesce(failed, 0) AS failed_last_hour,
    (SELECT last_error FROM (
        (SELECT last_error, settled_at FROM ONLY @schema@.event WHERE status = 'dead' AND trigger_name = name ORDER BY settled_at DESC LIMIT 1)
        UNION ALL
        SELECT last_error, settled_at FROM (
            SELECT * FROM ONLY @schema@.event WHERE retrying > 0 AND status = 'pending' AND NOT ready ORDER BY deliver_at LIMIT 2000) waiting
        WHERE trigger_name = name
    ) failures WHERE last_error IS NOT NULL ORDER BY settled_at DESC LIMIT 1) AS last_error,
    EXISTS (SELECT FROM @schema@.paused p WHERE p.name = wanted.name) AS paused,
    h.problem AS trigger_problem, h.broken, h.source IS NOT NULL AS is_installed,
    EXISTS (SELECT FROM live WHERE name = ANY (names) OR triggers ? name) AS known_to_an_instance
FROM unnest($1 COLLATE "C") wanted (name)
CROSS JOIN crowded
LEFT JOIN pending USING (name)
LEFT JOIN @schema@.capture_health() h USING (name),
LATERAL (SELECT count(*) AS dead FROM (SELECT FROM ONLY @schema@.event WHERE status = 'dead' AND trigger_name = name LIMIT $2) d) dead,
LATERAL (
    SELECT sum(delivered) AS delivered, sum(failed) AS failed FROM @schema@.activity
    WHERE trigger_name = name AND minute > now() - interval '1 hour') recent
ORDER BY name
