-- Returns a digest of all that the Watcher reads in a full round. If that is still `settled`, it also marks the
-- instance as live. The file's tables are found by their names, in the schemas of the caller's search path.
-- Each catalog is read through an index, since an application may have very many tables. The rows are sorted, so
-- that a new plan does not change the digest.
CREATE FUNCTION glance(settled text, instance_id bigint, instance_timeout double precision, table_names name[],
    callers_schemas name[], OUT digest text, OUT is_same boolean, OUT has_dead_counts boolean, OUT has_unlogged_audit boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    own oid := quote_ident(current_schema)::regnamespace;
BEGIN
    digest := encode(sha256(textsend(ROW(
        database_identity(), is_shard(), callers_schemas,
        ARRAY(SELECT v FROM version v),
        ARRAY(SELECT name FROM environment),
        ARRAY(SELECT h FROM capture_health() h ORDER BY name),
        ARRAY(
            SELECT triggers FROM instance
            WHERE id <> instance_id AND seen_at > now() - make_interval(secs => instance_timeout) ORDER BY id),
        ARRAY(
            SELECT (wanted, named.*) FROM unnest(table_names) wanted,
                LATERAL (SELECT oid, relnamespace::regnamespace FROM pg_class WHERE relname = wanted OFFSET 0) named
            ORDER BY oid),
        ARRAY(SELECT (oid, proacl) FROM pg_proc WHERE proname IN ('access_levels', 'grant_access') AND pronamespace = own ORDER BY proname),
        -- A restore drops the keys of our tables first.
        ARRAY(
            SELECT oid FROM pg_class WHERE relnamespace = own
                AND relname IN ('capture_pkey', 'endpoint_pkey', 'event_pkey', 'instance_pkey', 'layout_pkey', 'message_pkey')
            ORDER BY relname),
        ARRAY(
            SELECT secured FROM pg_depend, LATERAL (
                SELECT oid, row_security_active(oid), relforcerowsecurity,
                    (SELECT rolsuper OR rolbypassrls FROM pg_roles r WHERE r.oid = relowner)
                FROM pg_class WHERE oid = objid AND relrowsecurity OFFSET 0) secured
            WHERE refclassid = 'pg_namespace'::regclass AND refobjid = own AND (classid = 'pg_class'::regclass) IS TRUE ORDER BY objid)
    )::text)), 'hex');
    UPDATE instance SET seen_at = clock_timestamp() WHERE id = instance_id AND digest = settled;
    is_same := FOUND;
    has_dead_counts := EXISTS (SELECT FROM dead_count);
    has_unlogged_audit := EXISTS (SELECT FROM unlogged_audit);
END $$;
