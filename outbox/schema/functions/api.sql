-- What the HTTP API needs beyond the public functions.

CREATE FUNCTION tenant_exists(tenant text) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM endpoint WHERE tenant_id = tenant) OR EXISTS (SELECT FROM tenant t WHERE t.id = $1)
        OR EXISTS (SELECT FROM message WHERE tenant_id = tenant);
END $$;

-- Takes an idempotency key for this transaction, and returns false if an earlier request has it. A
-- concurrent repeat waits here until the first has ended.
CREATE FUNCTION take_reply_key(tenant text, reply_key bytea, new_message text) RETURNS boolean
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO api_reply AS r (scope, key, message_id) VALUES (tenant, reply_key, new_message)
    ON CONFLICT (scope, key) DO UPDATE SET (made_tenant, message_id, sealed, created_at) = (NULL, new_message, NULL, excluded.created_at)
    WHERE r.created_at < now() - interval '12 hours';
    RETURN FOUND;
END $$;

-- Does all of the API's busiest call in one statement. `new_tenant` has the `name` and `metadata` for a
-- tenant that may be missing. It raises duplicate_object for a repeated request, so that nothing is stored.
CREATE FUNCTION create_message(tenant text, new_tenant jsonb, reply_key bytea, type text, payload jsonb, event_id text,
    channels text[], OUT id text, OUT created_at timestamptz)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    stored sent;
BEGIN
    IF NOT tenant_exists(tenant) THEN
        IF new_tenant IS NULL THEN
            PERFORM refuse('no_data_found', 'there is no tenant %L', tenant);
        END IF;
        INSERT INTO tenant (id, has_uid, name, metadata) VALUES ($1, true, new_tenant ->> 'name', new_tenant -> 'metadata')
        ON CONFLICT DO NOTHING;
    END IF;
    stored := send_message(tenant, type, payload, event_id, channels);
    IF reply_key IS NOT NULL AND NOT take_reply_key(tenant, reply_key, stored.message_id) THEN
        PERFORM refuse('duplicate_object', 'the request is a repeat');
    ELSIF stored.deduplicated THEN
        PERFORM refuse('unique_violation', 'another message has this eventId');
    END IF;
    id := stored.message_id;
    created_at := stored.created_at;
END $$;

-- Deletes up to `most` each of the answers, tokens and counts that have expired, and returns the largest number.
CREATE FUNCTION sweep_api(most integer) RETURNS integer
LANGUAGE sql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    WITH replies AS (
        DELETE FROM api_reply WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM api_reply WHERE created_at < now() - interval '12 hours' LIMIT most FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), tokens AS (
        DELETE FROM portal_access WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM portal_access WHERE expires_at < now() LIMIT most FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), counts AS (
        DELETE FROM tenant_actions WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM tenant_actions WHERE since < now() - interval '1 minute' LIMIT most FOR UPDATE SKIP LOCKED))
        RETURNING 1
    )
    SELECT greatest((SELECT count(*) FROM replies), (SELECT count(*) FROM tokens), (SELECT count(*) FROM counts))::integer
$$;
