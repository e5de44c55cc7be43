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

-- Queues stored messages for one endpoint, and returns how many. One that `is_named` was asked for by itself, so it is
-- neither filtered nor merged.
CREATE FUNCTION queue_messages(ids text[], receiver text, is_named boolean DEFAULT false) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    queued uuid[];
BEGIN
    WITH made AS (
        INSERT INTO event (id, created_at, deliver_at, scheduled_for, trigger_name, endpoint_id, message_id, message_size,
            order_key, order_seq, shaped_by, merge_key, skips_filter, traceparent)
        SELECT new_id(created_at), created_at, greatest(now(), o.deliver_at), o.deliver_at, '_webhooks', receiver, id, size,
            order_key, order_seq, shaped_by, CASE WHEN NOT is_named THEN late_merge_key(o.merge_key, id) END, is_named,
            coalesce(o.traceparent, writer_traceparent())
        FROM message LEFT JOIN message_options o ON o.message_id = ANY (ARRAY[id]) WHERE id = ANY (ids)
        RETURNING id)
    SELECT ARRAY(TABLE made) INTO queued;
    PERFORM wake();
    RETURN cardinality(queued);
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
    INSERT INTO test_message (message_id) VALUES (test.id);
    PERFORM queue_messages(ARRAY[test.id], own.id, true);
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
    ELSIF (SELECT is_cancelled FROM message_options o WHERE o.message_id = stored.id) THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'message %L cannot be sent again, as it was cancelled', message_id);
    END IF;

    events := ARRAY(SELECT e.id FROM event e WHERE e.message_id = stored.id AND e.endpoint_id || '' = own.id);
    IF events = '{}' THEN
        PERFORM queue_messages(ARRAY[stored.id], own.id, true);
    ELSIF make_due(events) = '{}' THEN
        RETURN false;
    ELSE
        UPDATE event e SET skips_filter = true, merge_key = NULL WHERE e.id = ANY (events);
    END IF;
    UPDATE message m SET missed_by = nullif(array_remove(missed_by, own.id), '{}') WHERE m.id = stored.id;
    INSERT INTO message_options AS o (message_id, resends) VALUES (stored.id, jsonb_build_array(jsonb_build_object('endpoint', own.id, 'at', now())))
    ON CONFLICT ON CONSTRAINT message_options_pkey DO UPDATE
    SET resends = jsonb_path_query_array(excluded.resends || coalesce(o.resends, '[]'), '$[0 to 99]');
    PERFORM note_action('message.resend', stored.id, own.tenant_id, jsonb_build_object('endpoint', own.id));
    RETURN true;
END $$;

-- The messages from `since` until `until` that an endpoint has not had. A recovery sends those whose `kind` is
-- `failed`, `waiting` or `missed`, and leaves out those that are `unsubscribed` or `superseded`.
CREATE FUNCTION unreceived(tenant text, receiver text, since timestamptz, until timestamptz, skip_superseded boolean)
RETURNS TABLE (event uuid, message text, kind text)
LANGUAGE sql STABLE SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_generic_plan AS $$
    WITH lacking (event_id, message_id, kind) AS MATERIALIZED (
        SELECT id, message_id, CASE status WHEN 'dead' THEN 'failed' ELSE 'waiting' END FROM event
        WHERE endpoint_id = receiver AND status IN ('dead', 'pending') AND greatest(created_at, scheduled_for) >= since AND created_at < until
            AND (status = 'dead' OR attempts > 0 AND id NOT IN (SELECT id FROM leased_event))
        UNION ALL
        SELECT NULL, id, 'missed' FROM message
        WHERE tenant_id = tenant AND created_at >= since AND created_at < until AND receiver = ANY (missed_by)
    ), outdated AS (
        SELECT unnest(superseded(array_agg(event_id) FILTER (WHERE event_id IS NOT NULL),
            array_agg(message_id) FILTER (WHERE event_id IS NULL), receiver)) AS name
        FROM lacking WHERE skip_superseded IS NOT FALSE
    )
    SELECT event_id, l.message_id, CASE
        WHEN ((o.channels IS NULL OR o.channels && m.channels) AND (coalesce(e.event_types, o.event_patterns) IS NULL
            OR m.event_type = ANY (e.event_types) OR fits_patterns(m.event_type, o.event_patterns))) IS NOT TRUE THEN 'unsubscribed'
        WHEN coalesce(event_id::text, l.message_id) IN (SELECT name FROM outdated) THEN 'superseded'
        ELSE l.kind END
    FROM endpoint e LEFT JOIN endpoint_options o ON o.endpoint_id = e.id, lacking l, LATERAL (
        SELECT event_type, channels, is_expunged OR is_cancelled AS is_withdrawn
        FROM message LEFT JOIN message_options ON message_options.message_id = l.message_id
        WHERE id = l.message_id OFFSET 0) m
    WHERE e.id = receiver AND e.tenant_id = tenant AND is_withdrawn IS NOT TRUE
$$;

-- Queues what an endpoint has not had. It returns how many it has queued, and how many it has left out for each reason.
CREATE FUNCTION recover(tenant text, receiver text, since timestamptz, until timestamptz, skip_superseded boolean,
    OUT queued integer, OUT superseded integer, OUT unsubscribed integer)
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    own endpoint := enabled_endpoint(tenant, receiver);
    events uuid[];
    missed text[];
BEGIN
    SELECT coalesce(array_agg(event) FILTER (WHERE kind IN ('failed', 'waiting')), '{}'), array_agg(message) FILTER (WHERE kind = 'missed'),
        count(*) FILTER (WHERE kind = 'superseded'), count(*) FILTER (WHERE kind = 'unsubscribed')
    INTO events, missed, superseded, unsubscribed FROM unreceived(tenant, own.id, since, until, skip_superseded);
    WITH taken AS (
        UPDATE message SET missed_by = nullif(array_remove(missed_by, own.id), '{}')
        WHERE id = ANY (missed) AND own.id = ANY (missed_by)
        RETURNING id)
    SELECT array_agg(id) INTO missed FROM taken;
    -- All are due at the same moment, so they go out in the order of their ids, which is their first order.
    queued := cardinality(make_due(events)) + queue_messages(missed, own.id);
    PERFORM note_action('endpoint.recover', own.id, tenant, jsonb_build_object('events', queued, 'since', nullif(since, '-infinity')));
END $$;

-- The same for a caller in SQL, who is told in a notice of what was left out.
CREATE FUNCTION recover_endpoint(tenant_id text, id text, since timestamptz, skip_superseded boolean DEFAULT true) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    done record;
BEGIN
    IF since IS NULL THEN
        PERFORM refuse('null_value_not_allowed', 'since is NULL: give a time, or ''-infinity'' for everything');
    END IF;
    SELECT * INTO done FROM recover(tenant_id, id, since, 'infinity', skip_superseded);
    IF done.superseded + done.unsubscribed > 0 THEN
        RAISE NOTICE 'messages that were left out: % superseded, and % that the endpoint does not subscribe to',
            done.superseded, done.unsubscribed;
    END IF;
    RETURN done.queued;
END $$;
