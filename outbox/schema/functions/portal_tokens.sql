-- The tokens with which a tenant reaches the portal and the API. Only their hashes are stored.

CREATE FUNCTION portal_token(tenant_id text, expires_in interval DEFAULT '1 hour', read_only boolean DEFAULT false, actor text DEFAULT NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    token text := 'portal_' || encode(random_key(), 'hex');
BEGIN
    PERFORM check_home(), check_text('tenant_id', tenant_id, 512), check_text('actor', coalesce(actor, 'none'), 512);
    IF (expires_in > '0' AND expires_in <= '30 days') IS NOT TRUE THEN
        PERFORM refuse('invalid_parameter_value', 'expires_in must be an interval of more than 0 and at most 30 days');
    ELSIF read_only IS NULL THEN
        PERFORM refuse('null_value_not_allowed', 'read_only is NULL: give true or false');
    END IF;
    INSERT INTO portal_access (token_hash, tenant_id, read_only, actor, expires_at)
    VALUES (sha256(convert_to(token, 'UTF8')), $1, $3, $4, clock_timestamp() + make_interval(secs => extract(epoch FROM expires_in)));
    PERFORM note_action('token.create', actor, tenant_id,
        jsonb_build_object('read_only', read_only, 'seconds', ceil(extract(epoch FROM expires_in))::bigint));
    RETURN token;
END $$;

-- Returns how many tokens were still valid.
CREATE FUNCTION revoke_portal_tokens(tenant_id text) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    revoked integer;
BEGIN
    PERFORM check_home(), check_text('tenant_id', tenant_id, 512);
    WITH deleted AS (DELETE FROM portal_access a WHERE a.tenant_id = $1 RETURNING expires_at)
    SELECT count(*) INTO revoked FROM deleted WHERE expires_at > clock_timestamp();
    PERFORM note_action('token.revoke', NULL, tenant_id, jsonb_build_object('tokens', revoked)) WHERE revoked > 0;
    RETURN revoked;
END $$;

-- Waits for the other transactions that are creating, erasing or acting as this tenant.
CREATE FUNCTION lock_tenant(tenant text) RETURNS void LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT pg_advisory_xact_lock(hashtextextended($1, 'tenant'::regclass::oid::bigint))
$$;

-- Counts one test, resend or recovery, and returns how many the tenant has asked for in its current minute.
CREATE FUNCTION count_action(tenant text) RETURNS integer LANGUAGE sql SET search_path FROM CURRENT AS $$
    SELECT lock_tenant($1);
    INSERT INTO tenant_actions AS a (tenant_id, since, count) VALUES ($1, now(), 1)
    ON CONFLICT (tenant_id) DO UPDATE SET (since, count) = (
        SELECT CASE WHEN is_over THEN now() ELSE a.since END, CASE WHEN is_over THEN 1 ELSE a.count + 1 END
        FROM (SELECT a.since <= now() - interval '1 minute') minute (is_over))
    RETURNING count
$$;
