-- The functions that manage tenants' endpoints.

-- Locks and returns a tenant's endpoint. Another tenant's counts as one that does not exist.
CREATE FUNCTION own_endpoint(tenant text, endpoint_id text) RETURNS endpoint
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    own endpoint;
BEGIN
    PERFORM check_home(), check_text('tenant_id', tenant, 512), check_text('id', endpoint_id, 512);
    SELECT * INTO own FROM endpoint WHERE id = endpoint_id AND tenant_id = tenant FOR UPDATE;
    IF NOT FOUND THEN
        PERFORM refuse('no_data_found', 'id %L is not an endpoint of tenant %L', endpoint_id, tenant);
    END IF;
    RETURN own;
END $$;

-- The columns of an endpoint that the functions below return.
CREATE FUNCTION as_result(e endpoint) RETURNS endpoint_result LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ROW(e.id, e.tenant_id, e.url, e.event_types, e.secret, e.description, e.headers, e.metadata, e.enabled,
        e.disabled_reason, e.failing_since, e.rate_limit, e.created_at, e.changed_at, e.retired_secrets)::endpoint_result;
END $$;

CREATE FUNCTION create_endpoint(tenant_id text, url text, event_types text[] DEFAULT NULL, secret text DEFAULT NULL,
    description text DEFAULT NULL, headers jsonb DEFAULT '{}', metadata jsonb DEFAULT '{}',
    event_patterns text[] DEFAULT NULL, channels text[] DEFAULT NULL, filter jsonb DEFAULT NULL, version text DEFAULT NULL,
    signature text DEFAULT NULL) RETURNS endpoint_result
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    e endpoint;
    options endpoint_options;
BEGIN
    e.tenant_id := tenant_id;
    e.url := url;
    e.event_types := event_types;
    channels := checked_channels(channels);
    e.description := description;
    e.headers := coalesce(headers, '{}');
    e.metadata := coalesce(metadata, '{}');
    e.filter := nullif(nullif(filter, 'null'), '{}');
    e.version := coalesce(version, (SELECT default_version FROM webhook_settings));
    e.signature := signature;
    options.event_patterns := event_patterns;
    options.channels := channels;
    PERFORM check_home(), check_endpoint(e, event_patterns), check_changes(e, options, NULL, NULL), check_choices(e, NULL);
    secret := checked_secret(secret, e);
    INSERT INTO endpoint AS created (id, tenant_id, url, event_types, secret, description, headers, metadata, origin, filter, version, signature)
    VALUES ('ep_' || replace(new_id(clock_timestamp())::text, '-', ''), tenant_id, url, event_types,
        secret, description, e.headers, e.metadata, (TABLE own_origin), e.filter, e.version, e.signature)
    RETURNING created.* INTO e;
    INSERT INTO endpoint_options (endpoint_id, tenant_id, event_patterns, channels)
    SELECT e.id, e.tenant_id, event_patterns, channels WHERE num_nonnulls(event_patterns, channels) > 0 OR e.url = 'poll:';
    PERFORM note_action('endpoint.create', e.id, e.tenant_id, jsonb_build_object('host', host_of(e.url)));
    RETURN as_result(e);
END $$;

CREATE FUNCTION update_endpoint(tenant_id text, id text, patch jsonb) RETURNS endpoint_result
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    accepted CONSTANT jsonb := '{"url": ["string"], "event_types": ["array", "null"], "description": ["string", "null"],
        "headers": ["object", "null"], "metadata": ["object", "array", "string", "number", "boolean", "null"],
        "enabled": ["boolean"], "rate_limit": ["number", "null"], "event_patterns": ["array", "null"],
        "channels": ["array", "null"], "filter": ["object", "null"], "version": ["string", "null"], "signature": ["string", "null"]}';
    was endpoint := own_endpoint(tenant_id, id);
    e endpoint;
    options endpoint_options;
    options_were endpoint_options;
    key text;
    value jsonb;
    changed text[];
BEGIN
    IF jsonb_typeof(patch) IS DISTINCT FROM 'object' THEN
        PERFORM refuse('invalid_parameter_value', 'patch is not a JSON object: write it as {"enabled": true}');
    END IF;
    FOR key, value IN SELECT * FROM jsonb_each(patch) LOOP
        IF NOT accepted ? key THEN
            PERFORM refuse('invalid_parameter_value',
                'patch has the unknown key %L: use url, event_types, event_patterns, channels, filter, version, signature, '
                'description, headers, metadata, enabled or rate_limit',
                left(key, 80));
        ELSIF NOT accepted -> key ? jsonb_typeof(value) THEN
            PERFORM refuse('invalid_parameter_value', 'patch gives %s a JSON %s: give one of %s',
                key, jsonb_typeof(value), accepted ->> key);
        ELSIF key IN ('event_types', 'event_patterns', 'channels')
            AND jsonb_path_exists(value, 'strict $[*] ? (@.type() != "string")', silent => true)
        THEN
            PERFORM refuse('invalid_parameter_value', 'patch gives %s an entry that is not a string', key);
        END IF;
    END LOOP;

    e := jsonb_populate_record(was, patch);
    -- The stored URL with its password is no change.
    IF e.url = overlay(was.url PLACING was.url_userinfo FROM strpos(was.url, '//') + 2 FOR 3) THEN
        e.url := was.url;
    END IF;
    e.headers := with_kept_headers(e.headers, was.headers);
    e.metadata := coalesce(e.metadata, '{}');
    e.filter := nullif(e.filter, '{}');
    SELECT * INTO options_were FROM endpoint_options WHERE endpoint_id = was.id;
    options := jsonb_populate_record(options_were, patch);
    options.channels := checked_channels(options.channels);
    PERFORM check_endpoint(e, options.event_patterns), check_changes(e, options, was, options_were), check_choices(e, was),
        check_kept_secret(e, was);
    changed := changed_keys(to_jsonb(was), to_jsonb(e)) || changed_keys(to_jsonb(options_were), to_jsonb(options));
    IF changed <> '{}' THEN
        PERFORM note_action('endpoint.update', e.id, e.tenant_id, jsonb_build_object('changed', changed,
            'host', host_of(nullif(e.url, was.url)), 'enabled', nullif(e.enabled, was.enabled)));
    END IF;
    IF e.url <> was.url OR (e.enabled AND NOT was.enabled) THEN
        e.failing_since := NULL;
        e.changed_at := clock_timestamp();
    END IF;
    UPDATE endpoint target SET url = e.url, event_types = e.event_types, description = e.description, headers = e.headers,
        metadata = e.metadata, rate_limit = e.rate_limit, enabled = e.enabled, failing_since = e.failing_since,
        changed_at = e.changed_at, filter = e.filter, version = e.version, signature = e.signature,
        disabled_reason = CASE WHEN NOT e.enabled THEN coalesce(was.disabled_reason, 'by request') END
    WHERE target.id = was.id RETURNING target.* INTO e;
    INSERT INTO endpoint_options (endpoint_id, tenant_id, event_patterns, channels, updated_at)
    VALUES (e.id, e.tenant_id, options.event_patterns, options.channels, clock_timestamp())
    ON CONFLICT (endpoint_id) DO UPDATE
    SET (event_patterns, channels, updated_at) = (excluded.event_patterns, excluded.channels, excluded.updated_at);
    IF was.url = 'poll:' AND e.url <> 'poll:' THEN
        UPDATE endpoint_options SET fetched_at = NULL, is_temporary = NULL WHERE endpoint_id = e.id;
        PERFORM announce_events(e.id);
    END IF;
    IF NOT e.enabled THEN
        PERFORM abandon_endpoint(e.id, 'the endpoint is disabled: ' || e.disabled_reason, 'endpoint_disabled');
    END IF;
    PERFORM wake();
    RETURN as_result(e);
END $$;

CREATE FUNCTION delete_endpoint(tenant_id text, id text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_home(), check_text('tenant_id', tenant_id, 512);
    DELETE FROM endpoint e WHERE e.id = delete_endpoint.id AND e.tenant_id = delete_endpoint.tenant_id;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    DELETE FROM endpoint_options WHERE endpoint_id = id;
    DELETE FROM paused WHERE name = id;
    -- Under `payload_retention`, which this index is for, a payload would otherwise wait for a recovery that cannot come.
    IF to_regclass('message_with_payload') IS NOT NULL THEN
        UPDATE message m SET missed_by = nullif(array_remove(missed_by, $2), '{}') WHERE m.tenant_id = $1 AND $2 = ANY (missed_by);
    END IF;
    PERFORM abandon_endpoint(id, 'the endpoint was deleted', 'endpoint_deleted'), note_action('endpoint.delete', id, tenant_id);
    RETURN true;
END $$;
