SELECT minute AS start, coalesce(sum(delivered), 0) AS delivered, coalesce(sum(failed), 0) AS failed
FROM generate_series(date_trunc('minute', now()) - interval '59 minutes', now(), '1 minute') minute
LEFT JOIN @schema@.activity USING (minute)
GROUP BY minute ORDER BY minute
