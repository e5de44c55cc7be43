CREATE FUNCTION grant_access(role name, level text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    privilege text;
    privileges text[] := CASE level
        WHEN 'send' THEN ARRAY['EXECUTE ON FUNCTION send, schedule, cancel']
        WHEN 'endpoints' THEN ARRAY[
            'EXECUTE ON FUNCTION create_endpoint, update_endpoint, rotate_endpoint_secret, delete_endpoint, recover_endpoint',
            'SELECT ON endpoint']
        WHEN 'read' THEN ARRAY[
            'SELECT ON event, attempt, earlier_attempt, message, schedule_state, paused, capture, layout, instance, '
                'backfill, activity, version',
            'SELECT (id, tenant_id, url, event_types, description, metadata, enabled, disabled_reason, failing_since, '
                'rate_limit, created_at) ON endpoint',
            'EXECUTE ON FUNCTION capture_health, backlog']
        -- Not trigger functions: attached to a table of one's own, they would run its code with our rights.
        WHEN 'manage' THEN ARRAY[
            format('SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %I', current_schema),
            format('USAGE ON ALL SEQUENCES IN SCHEMA %I', current_schema)
        ] || ARRAY(
            SELECT format('EXECUTE ON FUNCTION %s', oid::regprocedure) FROM pg_proc
            WHERE pronamespace = quote_ident(current_schema)::regnamespace AND prorettype <> 'trigger'::regtype)
    END;
BEGIN
    IF privileges IS NULL THEN
        PERFORM refuse('invalid_parameter_value', 'level %L is unknown: use send, endpoints, read or manage', left(level, 80));
    ELSIF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = role) THEN
        PERFORM refuse('undefined_object', 'role %L does not exist: create it first', role::text);
    END IF;
    FOREACH privilege IN ARRAY privileges || format('USAGE ON SCHEMA %I', current_schema) LOOP
        EXECUTE format('GRANT %s TO %I', privilege, role);
    END LOOP;
END $$;

-- Makes the schema's rights what grant_access() gave, on new objects too. That takes away what
-- PostgreSQL gives to PUBLIC and what ALTER DEFAULT PRIVILEGES adds. Runs after every migration,
-- with the levels that access_levels() found before it.
CREATE FUNCTION reset_access(levels jsonb) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    here oid := quote_ident(current_schema)::regnamespace;
    revocation text;
BEGIN
    -- Only on new objects: what an operator granted by hand on the others stays.
    FOR revocation IN
        SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', object, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM (
            SELECT 'TABLE ' || oid::regclass, relacl, relowner, oid FROM pg_class WHERE relnamespace = here
            UNION ALL
            SELECT 'FUNCTION ' || oid::regprocedure, coalesce(proacl, acldefault('f', proowner)), proowner, oid
            FROM pg_proc WHERE pronamespace = here
            UNION ALL
            SELECT 'SCHEMA ' || oid::regnamespace, nspacl, nspowner, oid FROM pg_namespace WHERE oid = here
        ) o (object, acl, owner, id), aclexplode(acl)
        WHERE grantee <> owner AND (grantee = 0 OR NOT levels -> 'objects' @> to_jsonb(id::bigint))
    LOOP
        EXECUTE revocation;
    END LOOP;
    PERFORM grant_access(role, level) FROM jsonb_to_recordset(levels -> 'grants') g (role name, level text);
END $$;

-- Who holds which level, read from the privilege that marks each, and which objects exist.
CREATE FUNCTION access_levels() RETURNS jsonb LANGUAGE sql SET search_path FROM CURRENT AS $$
    WITH here AS (SELECT quote_ident(current_schema)::regnamespace::oid AS schema)
    SELECT jsonb_build_object(
        'grants', ARRAY(
            SELECT jsonb_build_object('role', pg_get_userbyid(grantee), 'level', level)
            FROM (VALUES ('send', 'send'), ('endpoints', 'create_endpoint'), ('read', 'capture_health'), ('manage', 'claim'))
                marker (level, function)
            JOIN pg_proc ON proname = function AND pronamespace = schema, aclexplode(proacl)
            WHERE grantee NOT IN (0, proowner)),
        'objects', ARRAY(
            SELECT oid::bigint FROM pg_class WHERE relnamespace = schema
            UNION ALL SELECT oid::bigint FROM pg_proc WHERE pronamespace = schema
            UNION ALL SELECT schema::bigint))
    FROM here
$$;
