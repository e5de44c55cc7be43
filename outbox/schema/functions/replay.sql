-- Sending events again.

-- Makes events pending and due, with all their attempts before them, and returns how many. It leaves
-- out an event that has never been due, one that is in flight, a row that its trigger could not judge,
-- and a message whose content was deleted.
CREATE FUNCTION replay(ids uuid[]) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    replayed integer;
BEGIN
    IF ids IS NULL THEN
        PERFORM refuse('null_value_not_allowed', 'ids is NULL: give an array of events'' ids, such as ARRAY(SELECT id FROM ...)');
    END IF;
    UPDATE event SET status = 'pending', attempts = 0, deliver_at = now(), ready = true, parked = false
    WHERE id = ANY (ids) AND (status <> 'pending' OR attempts > 0 OR deliver_at <= now())
        AND is_free(lease_until, lease_due, deliver_at) AND NOT is_unchecked(shaped_by, message_id)
        AND (message_id IS NULL OR (SELECT is_expunged FROM message m WHERE m.id = message_id) IS NOT TRUE);
    GET DIAGNOSTICS replayed = ROW_COUNT;
    PERFORM wake();
    RETURN replayed;
END $$;

-- Turns rows that their trigger could not judge into messages, where they have a tenant. Returns how many.
CREATE FUNCTION send_unchecked(ids uuid[]) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    withheld record;
    sent integer := 0;
BEGIN
    FOR withheld IN
        SELECT * FROM unchecked JOIN ONLY event e ON id = event_id
        WHERE event_id = ANY (ids) AND tenant_id IS NOT NULL ORDER BY event_id FOR UPDATE OF e
    LOOP
        PERFORM fan_out(row_message(withheld.trigger_name, withheld.source, withheld.tenant_id, withheld.event_type,
            withheld.op, withheld.order_key, withheld.content));
        DELETE FROM ONLY event WHERE id = withheld.id;
        sent := sent + 1;
    END LOOP;
    RETURN sent;
END $$;
