-- Sending to one endpoint at its tenant's request: a test, one message again, or all that it has missed.

-- Locks and returns a tenant's endpoint, which must be enabled.
CREATE FUNCTION enabled_endpoint(tenant text, endpoint_id text) RETURNS endpoint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    own endpoint := own_endpoint(tenant, endpoint_id);
BEGIN
    IF NOT own.enabled THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'endpoint %L is disabled: enable it first', own.id);
    END IF;
    RETURN own;
END $$;

-- Queues stored messages for one endpoint, and returns how many.
CREATE FUNCTION queue_messages(ids text[], receiver text) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    queued integer;
BEGIN
    INSERT INTO event (id, created_at, deliver_at, ready, trigger_name, endpoint_id, message_id, message_size,
        order_key, order_seq, shaped_by)
    SELECT new_id(created_at), created_at, now(), true, '_webhooks', receiver, id, size, order_key, order_seq, shaped_by
    FROM message WHERE id = ANY (ids);
    GET DIAGNOSTICS queued = ROW_COUNT;
    PERFORM wake();
    RETURN queued;
END $$;

CREATE FUNCTION send_test(tenant_id text, id text, event_type text, payload jsonb DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    own endpoint := enabled_endpoint(tenant_id, id);
    test message;
BEGIN
    PERFORM check_text('event_type', event_type, 512);
    test := blank_message(tenant_id, event_type, coalesce(payload, (SELECT example FROM event_type t WHERE t.name = $3), '{}'));
    INSERT INTO message (id, tenant_id, event_type, payload, created_at, size)
    VALUES (test.id, test.tenant_id, test.event_type, test.payload, test.created_at, payload_size(test.payload));
    PERFORM queue_messages(ARRAY[test.id], own.id);
    RETURN test.id;
END $$;

-- Returns false if the message is on its way to the endpoint at this very moment.
CREATE FUNCTION resend(tenant_id text, id text, message_id text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    own endpoint := enabled_endpoint(tenant_id, id);
    stored message;
    events uuid[];
BEGIN
    PERFORM check_text('message_id', message_id, 512);
    SELECT * INTO stored FROM message m WHERE m.id = $3 AND m.tenant_id = own.tenant_id FOR UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse('no_data_found', 'message_id %L is not a message of tenant %L', message_id, tenant_id);
    ELSIF (SELECT is_expunged FROM message_options o WHERE o.message_id = stored.id) THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'message %L cannot be sent again, as its content was deleted', message_id);
    END IF;

    events := ARRAY(SELECT e.id FROM ONLY event e WHERE e.message_id = stored.id AND e.endpoint_id || '' = own.id);
    IF events = '{}' THEN
        PERFORM queue_messages(ARRAY[stored.id], own.id);
    ELSIF replay(events) = 0 THEN
        RETURN false;
    END IF;
    UPDATE message m SET missed_by = nullif(array_remove(missed_by, own.id), '{}') WHERE m.id = stored.id;
    INSERT INTO message_options AS o (message_id, resends) VALUES (stored.id, jsonb_build_array(jsonb_build_object('endpoint', own.id, 'at', now())))
    ON CONFLICT ON CONSTRAINT message_options_pkey DO UPDATE
    SET resends = jsonb_path_query_array(excluded.resends || coalesce(o.resends, '[]'), '$[0 to 99]');
    RETURN true;
END $$;

-- What recover_endpoint() does, for the messages from `since` until `until`.
CREATE FUNCTION recover_between(tenant text, receiver text, since timestamptz, until timestamptz) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    own endpoint := enabled_endpoint(tenant, receiver);
    replayed integer;
    missed text[];
BEGIN
    -- All are due at the same moment, so they go out in the order of their ids, which is their first order.
    replayed := replay(ARRAY(
        SELECT id FROM ONLY event WHERE endpoint_id = own.id AND status = 'dead' AND created_at >= since AND created_at < until));
    WITH taken AS (
        UPDATE message SET missed_by = nullif(array_remove(missed_by, own.id), '{}')
        WHERE tenant_id = own.tenant_id AND created_at >= since AND created_at < until AND own.id = ANY (missed_by)
        RETURNING id)
    SELECT array_agg(id) INTO missed FROM taken;
    RETURN replayed + queue_messages(missed, own.id);
END $$;

CREATE FUNCTION recover_endpoint(tenant_id text, id text, since timestamptz) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    IF since IS NULL THEN
        PERFORM refuse('null_value_not_allowed', 'since is NULL: give a time, or ''-infinity'' for everything');
    END IF;
    RETURN recover_between(tenant_id, id, since, 'infinity');
END $$;
