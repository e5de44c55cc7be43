SELECT start, coalesce(sum(delivered), 0) AS delivered, coalesce(sum(failed), 0) AS failed
FROM generate_series(date_trunc('minute', now()) - interval '59 minutes', now(), '1 minute') start
LEFT JOIN @schema@.activity ON minute = start AND ($1 IS NULL OR trigger_name = $1)
GROUP BY start ORDER BY start
