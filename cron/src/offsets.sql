-- The offset from UTC of the zone $1 at $2, and each change of it until $3. PostgreSQL does not list
-- the changes, so this finds the days that have one, and then the minute in each.
WITH days AS MATERIALIZED (
    SELECT day, (day AT TIME ZONE $1) - (day AT TIME ZONE 'UTC') AS ahead
    FROM generate_series(date_trunc('minute', $2), $3, interval '24 hours') day
), changes AS (
    SELECT min(day) AS at FROM days
    UNION ALL
    SELECT (
        SELECT min(minute) FROM generate_series(day, day + interval '24 hours', interval '1 minute') minute
        WHERE (minute AT TIME ZONE $1) - (minute AT TIME ZONE 'UTC') <> ahead)
    FROM days
    WHERE ((day + interval '24 hours') AT TIME ZONE $1) - ((day + interval '24 hours') AT TIME ZONE 'UTC') <> ahead
)
SELECT at, date_part('epoch', (at AT TIME ZONE $1) - (at AT TIME ZONE 'UTC'))::integer AS seconds
FROM changes ORDER BY at
