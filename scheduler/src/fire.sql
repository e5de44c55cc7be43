-- Every instance tries to fire the occurrence $2, and the first to move last_slot makes the event.
WITH moved AS (
    UPDATE @schema@.schedule_state SET last_slot = $2 WHERE name = $1 AND last_slot < $2 RETURNING name
)
INSERT INTO @schema@.event (id, created_at, deliver_at, scheduled_for, from_cron, trigger_name)
SELECT @schema@.new_id(now()), now(), $2, $2, true, name FROM moved
ON CONFLICT (trigger_name, scheduled_for) WHERE from_cron DO NOTHING
RETURNING @schema@.wake()
