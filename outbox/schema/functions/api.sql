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

-- Counts a stored answer to one of a tenant's own requests, and returns the bytes of its current 12 hours.
CREATE FUNCTION count_reply(tenant text, bytes bigint) RETURNS bigint LANGUAGE sql SET search_path FROM CURRENT AS $$
    INSERT INTO tenant_replies AS r (tenant_id, since, bytes) VALUES ($1, now(), $2)
    ON CONFLICT (tenant_id) DO UPDATE SET (since, bytes) = (
        SELECT CASE WHEN is_over THEN now() ELSE r.since END, CASE WHEN is_over THEN 0 ELSE r.bytes END + $2
        FROM (SELECT r.since <= now() - interval '12 hours') period (is_over))
    RETURNING r.bytes
$$;

-- A raw payload as `message.payload` has it: parsed if jsonb can hold it, and otherwise as a string.
CREATE FUNCTION raw_as_jsonb(raw text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN raw::jsonb;
EXCEPTION WHEN data_exception OR statement_too_complex OR feature_not_supported THEN
    RETURN to_jsonb(raw);
END $$;

-- Does all of the API's busiest call in one statement. `new_tenant` has the `name` and `metadata` for a
-- tenant that may be missing. `raw` is a text to send in place of `payload`. It raises duplicate_object for a
-- repeated request, so that nothing is stored.
CREATE FUNCTION create_message(tenant text, new_tenant jsonb, reply_key bytea, type text, payload jsonb, event_id text,
    channels text[], raw text DEFAULT NULL, raw_type text DEFAULT NULL, ordering_key text DEFAULT NULL, debounce interval DEFAULT NULL,
    deliver_at timestamptz DEFAULT NULL, tags text[] DEFAULT NULL, OUT id text, OUT created_at timestamptz)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    stored message;
    options message_options;
    deliveries integer;
BEGIN
    IF NOT tenant_exists(tenant) THEN
        IF new_tenant IS NULL THEN
            PERFORM refuse('no_data_found', 'there is no tenant %L', tenant);
        END IF;
        INSERT INTO tenant (id, has_uid, name, metadata) VALUES ($1, true, new_tenant ->> 'name', new_tenant -> 'metadata')
        ON CONFLICT DO NOTHING;
        PERFORM note_action('tenant.create', tenant, tenant) WHERE FOUND;
    END IF;
    PERFORM check_text('tenant_id', tenant, 512), check_text('event_type', type, 512),
        check_text('idempotency_key', coalesce(event_id, 'none'), 1024);
    stored := blank_message(tenant, type, CASE WHEN raw IS NULL THEN payload ELSE raw_as_jsonb(raw) END);
    stored.content := raw;
    stored.size := coalesce(octet_length(raw), payload_size(payload));
    stored.idempotency_key := event_id;
    IF num_nonnulls(channels, ordering_key, debounce, deliver_at, tags) > 0 THEN
        options := checked_options(type, channels, ordering_key, debounce, deliver_at, tags);
        stored := ordered_by_key(stored, ordering_key);
    END IF;
    deliveries := store_message(stored, options);
    IF reply_key IS NOT NULL AND NOT take_reply_key(tenant, reply_key, stored.id) THEN
        PERFORM refuse('duplicate_object', 'the request is a repeat');
    ELSIF deliveries IS NULL THEN
        PERFORM refuse('unique_violation', 'another message has this eventId');
    ELSIF raw_type IS NOT NULL THEN
        INSERT INTO raw_content_type (message_id, content_type) VALUES (stored.id, raw_type);
    END IF;
    id := stored.id;
    created_at := stored.created_at;
END $$;

-- Deletes up to `max_rows` each of the answers, tokens and counts that have expired, and returns the largest number.
CREATE FUNCTION sweep_api(max_rows integer) RETURNS integer
LANGUAGE sql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    WITH replies AS (
        DELETE FROM api_reply WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM api_reply WHERE created_at < now() - interval '12 hours' LIMIT max_rows FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), tokens AS (
        DELETE FROM portal_access WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM portal_access WHERE expires_at < now() LIMIT max_rows FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), counts AS (
        DELETE FROM tenant_actions WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM tenant_actions WHERE since < now() - interval '1 minute' LIMIT max_rows FOR UPDATE SKIP LOCKED))
        RETURNING 1
    ), sizes AS (
        DELETE FROM tenant_replies WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM tenant_replies WHERE since < now() - interval '12 hours' LIMIT max_rows FOR UPDATE SKIP LOCKED))
        RETURNING 1
    )
    SELECT greatest((SELECT count(*) FROM replies), (SELECT count(*) FROM tokens), (SELECT count(*) FROM counts),
        (SELECT count(*) FROM sizes))::integer
$$;
