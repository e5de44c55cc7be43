-- Stores that this instance has the schedules $1, with the definitions $2, and no others.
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
)
UPDATE @schema@.schedule_state stored
SET definition = differing.definition,
    last_slot = CASE WHEN starts_anew THEN greatest(last_slot, now()) ELSE last_slot END
FROM differing WHERE differing.name = stored.name
