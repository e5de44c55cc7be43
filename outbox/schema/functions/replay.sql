-- Sending events again.

-- Why an event cannot be replayed, or NULL if it can.
CREATE FUNCTION replay_obstacle(status text, attempts integer, deliver_at timestamptz, is_held boolean, shaped_by text,
    endpoint_id text, message_id text, keeps_payload boolean) RETURNS text
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT CASE
        WHEN status = 'pending' AND attempts = 0 AND deliver_at > now() THEN 'future'
        WHEN status = 'pending' AND is_held THEN 'in_flight'
        WHEN is_unchecked(shaped_by, message_id) THEN 'unchecked'
        WHEN NOT keeps_payload THEN 'expunged'
        WHEN endpoint_id IS NULL THEN NULL
        ELSE coalesce(
            (SELECT CASE WHEN is_expunged THEN 'expunged' WHEN is_cancelled THEN 'cancelled' END FROM message_options o WHERE o.message_id = $7),
            CASE (SELECT enabled FROM endpoint WHERE id = endpoint_id)
                WHEN true THEN NULL WHEN false THEN 'endpoint_disabled' ELSE 'endpoint_deleted' END) END
$$;

-- Makes events pending and due, with all their attempts before them, and returns their ids. A message that has a
-- `deliver_at` still waits for that.
CREATE FUNCTION make_due(ids uuid[]) RETURNS uuid[]
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    replayed uuid[];
BEGIN
    IF ids IS NULL THEN
        PERFORM refuse('null_value_not_allowed', 'ids is NULL: give an array of events'' ids, such as ARRAY(SELECT id FROM ...)');
    END IF;
    -- The lock comes first, so that the next statement sees the lease of any claim that had these rows.
    PERFORM FROM event WHERE id = ANY (ids) FOR UPDATE;
    WITH changed AS (
        UPDATE event SET status = 'pending', attempts = 0, skip_reason = NULL, keeps_payload = NULL, txid = pg_current_xact_id(),
            replayed_at = clock_timestamp(),
            deliver_at = greatest(now(), CASE WHEN message_id IS NOT NULL THEN scheduled_for END)
        WHERE id = ANY (ids) AND replay_obstacle(status, attempts, deliver_at, id IN (SELECT id FROM leased_event),
            shaped_by, endpoint_id, message_id, keeps_payload) IS NULL
        RETURNING id)
    SELECT ARRAY(TABLE changed) INTO replayed;
    PERFORM wake();
    RETURN replayed;
END $$;

CREATE FUNCTION replay(ids uuid[], skip_superseded boolean DEFAULT false) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    left_out uuid[] := CASE WHEN skip_superseded IS NOT FALSE THEN superseded(ids, NULL, NULL)::uuid[] END;
BEGIN
    IF cardinality(left_out) > 0 THEN
        RAISE NOTICE 'superseded events that were left out: %', cardinality(left_out);
        ids := ARRAY(SELECT unnest(ids) EXCEPT SELECT unnest(left_out));
    END IF;
    ids := make_due(ids);
    PERFORM note_events('event.replay', ids, ARRAY(SELECT DISTINCT message_id FROM event WHERE id = ANY (ids)));
    RETURN cardinality(ids);
END $$;

-- Turns rows that their trigger could not judge into messages, where they have a tenant. Returns how many.
CREATE FUNCTION send_unchecked(ids uuid[]) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    withheld record;
    sent uuid[] := '{}';
BEGIN
    FOR withheld IN
        SELECT * FROM unchecked JOIN event e ON id = event_id
        WHERE event_id = ANY (ids) AND tenant_id IS NOT NULL ORDER BY event_id FOR UPDATE OF e
    LOOP
        PERFORM store_message(row_message(withheld.trigger_name, withheld.source, withheld.tenant_id, withheld.event_type,
            withheld.op, withheld.order_key, withheld.content),
            jsonb_populate_record(NULL::message_options, jsonb_build_object('traceparent', withheld.traceparent)));
        DELETE FROM event WHERE id = withheld.id;
        sent := sent || withheld.id;
    END LOOP;
    PERFORM note_events('event.replay', sent, NULL);
    RETURN cardinality(sent);
END $$;
