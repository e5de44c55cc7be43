-- Stores that this instance has the schedules $1, with the definitions $2, and no others. Returns the
-- database's time, and how far each schedule has got.
--
-- A new schedule has missed nothing. Nor has one that was last stored with another definition or as
-- removed, if this instance is only now starting ($3). An instance that was running all along has
-- missed what it did not fire, whatever others have stored. A schedule with no stored definition counts as unchanged.
--
-- Naming the key makes this fail during a restore, while the table lacks it. Rows are taken in the
-- order of their names, so that two instances cannot deadlock.
WITH wanted AS (
    SELECT * FROM unnest($1, $2) wanted (name, definition)
), added AS (
    INSERT INTO @schema@.schedule_state (name, last_slot, definition)
    SELECT name, now(), definition FROM wanted ORDER BY name COLLATE "C"
    ON CONFLICT (name) DO NOTHING
), differing AS (
    SELECT stored.name, coalesce(wanted.definition, 'removed') AS definition,
        $3 AND wanted.name IS NOT NULL AND stored.definition IS NOT NULL AS starts_anew
    FROM @schema@.schedule_state stored LEFT JOIN wanted ON wanted.name = stored.name
    WHERE stored.definition IS DISTINCT FROM coalesce(wanted.definition, 'removed')
    ORDER BY stored.name FOR UPDATE OF stored
), changed AS (
    UPDATE @schema@.schedule_state stored
    SET definition = differing.definition,
        last_slot = CASE WHEN starts_anew THEN greatest(last_slot, now()) ELSE last_slot END
    FROM differing WHERE differing.name = stored.name RETURNING stored.name, last_slot
)
SELECT now() AS now, ARRAY(
    SELECT CASE WHEN slot < now() THEN greatest(slot, '2000-01-01') ELSE now() END
    FROM unnest($1) WITH ORDINALITY listed (name, position)
    LEFT JOIN @schema@.schedule_state stored ON stored.name = listed.name
    LEFT JOIN changed ON changed.name = listed.name,
        coalesce(changed.last_slot, stored.last_slot) slot
    ORDER BY position) AS last_occurrences
