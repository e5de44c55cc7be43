-- The database's time, and how far each of the schedules $1 has got.
SELECT now() AS now, ARRAY(
    SELECT CASE WHEN last_slot < now() THEN greatest(last_slot, '2000-01-01') ELSE now() END
    FROM unnest($1) WITH ORDINALITY wanted (name, position)
    LEFT JOIN @schema@.schedule_state s ON s.name = wanted.name ORDER BY position) AS last_occurrences
