-- This deletes leases and backoffs that have ended, idle rate limit buckets, old activity counts and expired sessions.
-- A bucket that nobody has used for an hour is full, and a new bucket starts full, so deleting it changes no limit.
-- It also deletes the counts of dead events for notices which no instance sends, and the receipts for a
-- shard's messages that a crash has left behind, and temporary endpoints that nobody fetches from.
--
-- It then sweeps one row of each kind, which shows whether there is more. $1 is the retention, $2 that of dead events,
-- $3 that of the audit trail, and $4 that of payloads.
WITH receipts AS (
    DELETE FROM @schema@.accepted WHERE accepted_at < now() - interval '30 days'
), dead_counts AS (
    DELETE FROM @schema@.dead_count WHERE NOT @schema@.wants_notices()
), backoffs AS (
    DELETE FROM @schema@.throttle WHERE ctid = ANY (ARRAY(SELECT ctid FROM @schema@.throttle WHERE until < now() FOR UPDATE SKIP LOCKED))
), leases AS (
    -- A lease may be the only sign that a request has started for a message, which cancel_message() must know.
    DELETE FROM @schema@.lease WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM @schema@.lease l WHERE until < now() AND NOT EXISTS (
            SELECT FROM @schema@.event WHERE id = ANY (l.ids) AND (message_id IS NOT NULL AND status <> 'delivered' AND attempted_at IS NULL) IS TRUE
            OFFSET 0)
        FOR UPDATE SKIP LOCKED))
), buckets AS (
    DELETE FROM @schema@.bucket WHERE destination IN (
        SELECT destination FROM @schema@.bucket WHERE filled_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED)
), sessions AS (
    DELETE FROM @schema@.console_session WHERE id IN (SELECT id FROM @schema@.console_session WHERE expires_at < now() FOR UPDATE SKIP LOCKED)
), counts AS (
    DELETE FROM @schema@.activity WHERE (minute, trigger_name) IN (
        SELECT minute, trigger_name FROM @schema@.activity WHERE minute < now() - interval '1 day' FOR UPDATE SKIP LOCKED)
)
SELECT @schema@.sweep_events('delivered', $1, 1) + @schema@.sweep_events('dead', $2, 1) AS events,
    @schema@.sweep_messages($1, 1) + @schema@.sweep_api(1) + @schema@.forget_changes(1) + @schema@.sweep_audit($3, 1)
        + coalesce(@schema@.sweep_payloads($4, 1), 0) + @schema@.sweep_temporary_endpoints() AS others
