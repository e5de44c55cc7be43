-- Only a trigger's latest fault is ever shown.
WITH forgotten AS (
    DELETE FROM @schema@.fault
    WHERE trigger_name = $1 AND raised_at < (SELECT max(raised_at) FROM @schema@.fault WHERE trigger_name = $1)
)
UPDATE @schema@.capture SET misfit = $2 WHERE name = $1 AND misfit IS DISTINCT FROM $2
