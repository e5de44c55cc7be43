-- A new schedule has missed nothing. The outer query does not see the rows just added. Naming the key
-- makes this fail during a restore, while the table lacks it.
WITH added AS (
    INSERT INTO @schema@.schedule_state SELECT unnest($1), now() ON CONFLICT (name) DO NOTHING
)
SELECT now() AS now, ARRAY(
    SELECT CASE WHEN last_slot < now() THEN greatest(last_slot, '2000-01-01') ELSE now() END
    FROM unnest($1) WITH ORDINALITY wanted (name, position)
    LEFT JOIN @schema@.schedule_state s ON s.name = wanted.name ORDER BY position) AS last_occurrences
