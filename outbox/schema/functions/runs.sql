-- A run is a key's head and the events straight behind it, its followers. One claim takes them all, and
-- the engine sends them in turn. They all get `holds_key`, so that no late commit can come between them.

-- Chooses and locks up to `most` followers of the heads among `picked`, within `byte_room`. An event that
-- has failed is likely to fail again, so it is in no run.
CREATE FUNCTION pick_followers(picked tid[], queues text[], most integer, longest_run integer, byte_room bigint,
    due_by timestamptz, OUT followers tid[], OUT bytes bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    heads tid[] := ARRAY(SELECT ctid FROM ONLY event WHERE ctid = ANY (picked) AND order_key IS NOT NULL AND attempts = 0);
    run_length integer := least(longest_run, 1 + most / greatest(1, cardinality(heads)));
BEGIN
    WITH run AS (
        -- A run ends before an event that cannot go. It has no followers if a late commit has come before its head.
        SELECT locked.ctid, locked.size, row_number() OVER in_turn AS place,
            bool_and(locked.ctid IS NOT NULL) OVER in_turn AND first_value(next.ctid) OVER in_turn = head.ctid AS is_unbroken
        FROM ONLY event head, LATERAL (
            SELECT first.* FROM unnest(queues) queue, (VALUES (false), (true)) part (is_parked), LATERAL (
                SELECT ctid, order_seq FROM ONLY event
                WHERE status = 'pending' AND parked = is_parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                    AND order_key = head.order_key AND holds_key = head.holds_key
                ORDER BY order_seq LIMIT run_length) first
            ORDER BY order_seq LIMIT run_length) next
        LEFT JOIN LATERAL (
            SELECT ctid, coalesce(octet_length(content), message_size, 0) AS size FROM ONLY event
            WHERE ctid = next.ctid AND status || '' = 'pending' AND ready AND attempts = 0 AND deliver_at <= due_by
                AND is_free(lease_until, lease_due, deliver_at)
            FOR UPDATE SKIP LOCKED) locked ON true
        WHERE head.ctid = ANY (heads) AND run_length > 1
        WINDOW in_turn AS (PARTITION BY head.ctid ORDER BY next.order_seq ROWS UNBOUNDED PRECEDING)
    ), counted AS (
        SELECT ctid, size, sum(size) OVER (ORDER BY place ROWS UNBOUNDED PRECEDING) AS bytes_so_far
        FROM run WHERE is_unbroken AND place > 1
    )
    SELECT array_agg(ctid), coalesce(sum(size), 0) INTO followers, bytes FROM counted WHERE bytes_so_far <= byte_room;
END $$;
