-- The table had no column `release` before migration 2, so its row goes over the defaults here. They
-- also stand in if it has no row.
SELECT '{"migration": 0, "release": "0.1.0", "oldest_release": "0.1.0", "notify": "off"}'
    || coalesce((SELECT to_jsonb(version) FROM @schema@.version ORDER BY migration DESC LIMIT 1), '{}')
    || jsonb_build_object(
        'has_one_version', (SELECT count(*) = 1 FROM @schema@.version),
        'has_loose_rights', EXISTS (
            SELECT FROM pg_proc
            WHERE proname = 'grant_access' AND pronamespace = own.oid AND has_function_privilege('public', oid, 'EXECUTE')),
        'has_retired', EXISTS (
            SELECT FROM pg_description WHERE objoid >= 16384 AND CASE WHEN description = 'retired'
                THEN (pg_identify_object(classoid, objoid, objsubid)).schema = quote_ident(nspname) END),
        'checksums', ARRAY(
            SELECT description FROM pg_description JOIN pg_proc p ON p.oid = objoid
            WHERE classoid = 'pg_proc'::regclass AND pronamespace = own.oid AND starts_with(description, $1)),
        'indexes', (
            SELECT coalesce(jsonb_object_agg(relname, indisvalid), '{}') FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE relnamespace = own.oid)) AS installed
FROM pg_namespace own WHERE nspname = $2::name
