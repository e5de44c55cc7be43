-- No error here repeats a URL, a header's value or a secret: they end up in logs.

CREATE FUNCTION check_url(url text) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    parts text[];
BEGIN
    PERFORM check_text('url', url, 4096);
    parts := regexp_match(url COLLATE "C",
        '^https?://(?:[^/?#\\]*@)?(\[[0-9a-f:.]+\]|[^][/?#\\@:<>^|]+)(?::([0-9]{0,5}))?(?:[/?#].*)?$', 'i');
    IF parts IS NULL OR url COLLATE "C" ~ '[\x01-\x20\x7f]' OR nullif(parts[2], '')::integer NOT BETWEEN 1 AND 65535 THEN
        PERFORM refuse('invalid_parameter_value',
            'url is not an http(s) URL: write it as https://host[:port]/path, with no spaces');
    END IF;
END $$;

CREATE FUNCTION check_headers(headers jsonb) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    name text COLLATE "C";
    value jsonb;
BEGIN
    IF jsonb_typeof(headers) IS DISTINCT FROM 'object' THEN
        PERFORM refuse('invalid_parameter_value', 'headers is not a JSON object: write it as {"x-team": "billing"}');
    END IF;
    PERFORM check_text('headers', headers::text, 16384);
    IF (SELECT count(*) FROM jsonb_object_keys(headers)) > 64 THEN
        PERFORM refuse('program_limit_exceeded', 'headers has more than 64 entries, which is the limit');
    END IF;
    FOR name, value IN SELECT * FROM jsonb_each(headers) LOOP
        IF name !~ '^[A-Za-z0-9!#$%&''*+.^_`|~-]+$' THEN
            PERFORM refuse('invalid_parameter_value',
                'headers has a key that is not a header name: use letters, digits and hyphens');
        ELSIF lower(name) LIKE 'webhook-%' OR lower(name) IN ('host', 'expect', 'content-length', 'transfer-encoding',
            'connection', 'keep-alive', 'proxy-authenticate', 'proxy-authorization', 'proxy-connection', 'te',
            'trailer', 'upgrade')
        THEN
            PERFORM refuse('invalid_parameter_value', 'headers may not set %s, which belongs to the sender: remove it', name);
        ELSIF jsonb_typeof(value) <> 'string' OR value #>> '{}' COLLATE "C" ~ '[\x01-\x08\x0a-\x1f\x7f]' THEN
            PERFORM refuse('invalid_parameter_value',
                'headers has an invalid value for %s: give a string with no line breaks or control characters', name);
        END IF;
    END LOOP;
END $$;

-- The given secret once it is checked, or a new one.
CREATE FUNCTION checked_secret(secret text) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    encoded text := rtrim(substr(secret, 7), '=');
    key_bytes integer := octet_length(secret);
BEGIN
    IF secret IS NULL THEN
        -- gen_random_uuid() is the one strong source in plain PostgreSQL. Hashing spreads its fixed bits.
        RETURN 'whsec_' || encode(sha256(
            uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())), 'base64');
    END IF;
    IF starts_with(secret, 'whsec_') THEN
        key_bytes := length(encoded) * 3 / 4;
        IF key_bytes <= 64 AND (encoded COLLATE "C" !~ '^[A-Za-z0-9+/]*$' OR length(encoded) % 4 = 1) THEN
            PERFORM refuse('invalid_parameter_value', 'secret starts with whsec_, but the rest is not base64');
        ELSIF key_bytes <= 64 AND substr(secret, 7) NOT IN (
            SELECT unnest(ARRAY[canonical, rtrim(canonical, '=')])
            FROM replace(encode(decode(encoded || repeat('=', (4 - length(encoded) % 4) % 4), 'base64'), 'base64'), E'\n', '') canonical)
        THEN
            PERFORM refuse('invalid_parameter_value', 'secret starts with whsec_, but its base64 is cut short or wrongly padded');
        END IF;
    END IF;
    IF key_bytes NOT BETWEEN 24 AND 64 THEN
        PERFORM refuse('invalid_parameter_value',
            'secret has a key of %s bytes: give 24 to 64, or NULL to have one generated', key_bytes::text);
    END IF;
    RETURN secret;
END $$;

CREATE FUNCTION check_endpoint(e endpoint) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_text('tenant_id', e.tenant_id, 512), check_url(e.url), check_headers(e.headers),
        check_text('description', coalesce(nullif(e.description, ''), 'none'), 4096),
        check_text('metadata', e.metadata::text, 65536);
    IF cardinality(e.event_types) = 0 OR array_ndims(e.event_types) > 1 THEN
        PERFORM refuse('invalid_parameter_value', 'event_types is empty or nested: list a type, or give NULL for all');
    ELSIF cardinality(e.event_types) > 1000 THEN
        PERFORM refuse('program_limit_exceeded', 'event_types has more than 1000 entries: give NULL for all');
    ELSIF e.rate_limit NOT BETWEEN 0.001 AND 1000000 THEN
        PERFORM refuse('invalid_parameter_value', 'rate_limit must be from 0.001 to 1000000 requests a second, or null');
    END IF;
    PERFORM check_text('an entry of event_types', type, 512) FROM unnest(e.event_types) type;
END $$;

-- Locks a tenant's endpoint. Another tenant's counts as one that does not exist.
CREATE FUNCTION own_endpoint(tenant text, endpoint_id text) RETURNS endpoint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    own endpoint;
BEGIN
    PERFORM check_text('tenant_id', tenant, 512), check_text('id', endpoint_id, 512);
    SELECT * INTO own FROM endpoint WHERE id = endpoint_id AND tenant_id = tenant FOR UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse('no_data_found', 'id %L is not an endpoint of tenant %L', endpoint_id, tenant);
    END IF;
    RETURN own;
END $$;

CREATE FUNCTION create_endpoint(tenant_id text, url text, event_types text[] DEFAULT NULL, secret text DEFAULT NULL,
    description text DEFAULT NULL, headers jsonb DEFAULT '{}', metadata jsonb DEFAULT '{}') RETURNS endpoint
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    e endpoint;
BEGIN
    e.tenant_id := tenant_id;
    e.url := url;
    e.event_types := event_types;
    e.description := description;
    e.headers := coalesce(headers, '{}');
    e.metadata := coalesce(metadata, '{}');
    PERFORM check_endpoint(e);
    INSERT INTO endpoint AS created (id, tenant_id, url, event_types, secret, description, headers, metadata)
    VALUES ('ep_' || replace(new_id(clock_timestamp())::text, '-', ''), tenant_id, url, event_types,
        checked_secret(secret), description, e.headers, e.metadata)
    RETURNING created.* INTO e;
    RETURN e;
END $$;

CREATE FUNCTION update_endpoint(tenant_id text, id text, patch jsonb) RETURNS endpoint
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    accepted CONSTANT jsonb := '{"url": ["string"], "event_types": ["array", "null"], "description": ["string", "null"],
        "headers": ["object", "null"], "metadata": ["object", "array", "string", "number", "boolean", "null"],
        "enabled": ["boolean"], "rate_limit": ["number", "null"]}';
    was endpoint := own_endpoint(tenant_id, id);
    e endpoint;
    key text;
    value jsonb;
BEGIN
    IF jsonb_typeof(patch) IS DISTINCT FROM 'object' THEN
        PERFORM refuse('invalid_parameter_value', 'patch is not a JSON object: write it as {"enabled": true}');
    END IF;
    FOR key, value IN SELECT * FROM jsonb_each(patch) LOOP
        IF NOT accepted ? key THEN
            PERFORM refuse('invalid_parameter_value',
                'patch has the unknown key %L: use url, event_types, description, headers, metadata, enabled or rate_limit',
                left(key, 80));
        ELSIF NOT accepted -> key ? jsonb_typeof(value) THEN
            PERFORM refuse('invalid_parameter_value', 'patch gives %s a JSON %s: give one of %s',
                key, jsonb_typeof(value), accepted ->> key);
        ELSIF key = 'event_types' AND jsonb_path_exists(value, 'strict $[*] ? (@.type() != "string")', silent => true) THEN
            PERFORM refuse('invalid_parameter_value', 'patch gives event_types an entry that is not a string');
        END IF;
    END LOOP;

    e := jsonb_populate_record(was, patch);
    e.headers := coalesce(e.headers, '{}');
    e.metadata := coalesce(e.metadata, '{}');
    PERFORM check_endpoint(e);
    IF e.url <> was.url OR (e.enabled AND NOT was.enabled) THEN
        e.failing_since := NULL;
        e.changed_at := clock_timestamp();
    END IF;
    UPDATE endpoint target SET url = e.url, event_types = e.event_types, description = e.description, headers = e.headers,
        metadata = e.metadata, rate_limit = e.rate_limit, enabled = e.enabled, failing_since = e.failing_since,
        changed_at = e.changed_at,
        disabled_reason = CASE WHEN NOT e.enabled THEN coalesce(was.disabled_reason, 'by request') END
    WHERE target.id = was.id RETURNING target.* INTO e;
    IF NOT e.enabled THEN
        PERFORM abandon(e.id, 'the endpoint is disabled: ' || e.disabled_reason, NULL);
    END IF;
    PERFORM wake();
    RETURN e;
END $$;

CREATE FUNCTION rotate_endpoint_secret(tenant_id text, id text, grace interval DEFAULT '24 hours', secret text DEFAULT NULL)
RETURNS endpoint LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    e endpoint := own_endpoint(tenant_id, id);
    ends timestamptz;
BEGIN
    IF (grace BETWEEN '0' AND '10 years') IS NOT TRUE THEN
        PERFORM refuse('invalid_parameter_value', 'grace must be an interval from 0 to 10 years');
    END IF;
    ends := clock_timestamp() + grace;
    -- No earlier secret outlasts this grace, so a rotation with none revokes them all.
    UPDATE endpoint target SET secret = checked_secret(rotate_endpoint_secret.secret), retired_secrets = (
        SELECT coalesce(jsonb_agg(retired), '[]') FROM (
            SELECT r.secret, least(r.until, ends) AS until
            FROM jsonb_to_recordset(jsonb_build_object('secret', e.secret, 'until', ends) || e.retired_secrets)
                r (secret text, until timestamptz)
            WHERE least(r.until, ends) > clock_timestamp() LIMIT 9) retired)
    WHERE target.id = e.id RETURNING target.* INTO e;
    RETURN e;
END $$;

CREATE FUNCTION delete_endpoint(tenant_id text, id text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_text('tenant_id', tenant_id, 512);
    DELETE FROM endpoint e WHERE e.id = delete_endpoint.id AND e.tenant_id = delete_endpoint.tenant_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM paused WHERE name = id;
    PERFORM abandon(id, 'the endpoint was deleted', NULL);
    RETURN true;
END $$;

CREATE FUNCTION recover_endpoint(tenant_id text, id text, since timestamptz) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    own endpoint := own_endpoint(tenant_id, id);
    replayed integer;
    added integer;
BEGIN
    IF since IS NULL THEN
        PERFORM refuse('null_value_not_allowed', 'since is NULL: give a time, or ''-infinity'' for everything');
    ELSIF NOT own.enabled THEN
        PERFORM refuse('object_not_in_prerequisite_state', 'endpoint %L is disabled: enable it, then recover it', own.id);
    END IF;

    -- Due since they were created, so that they go out in their first order.
    UPDATE event SET status = 'pending', attempts = 0, deliver_at = created_at, ready = true, lease_until = NULL
    WHERE endpoint_id = own.id AND status = 'dead' AND created_at >= since;
    GET DIAGNOSTICS replayed = ROW_COUNT;

    WITH missed AS (
        UPDATE message m SET missed_by = nullif(array_remove(missed_by, own.id), '{}')
        WHERE m.tenant_id = own.tenant_id AND created_at >= since AND own.id = ANY (missed_by)
        RETURNING m.id, created_at, size, order_key, order_seq, shaped_by
    )
    INSERT INTO event (id, created_at, deliver_at, ready, trigger_name, endpoint_id, message_id, message_size,
        order_key, order_seq, shaped_by)
    SELECT new_id(created_at), created_at, created_at, true, '_webhooks', own.id, missed.id, size,
        order_key, order_seq, shaped_by
    FROM missed;
    GET DIAGNOSTICS added = ROW_COUNT;
    PERFORM wake();
    RETURN replayed + added;
END $$;
