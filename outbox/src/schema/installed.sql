-- The table had no column `release` before migration 2, so its row goes over a default.
SELECT '{"release": "0.1.0"}' || to_jsonb(version) || jsonb_build_object(
    'checksums', ARRAY(
        SELECT checksum FROM pg_proc, obj_description(oid, 'pg_proc') checksum
        WHERE pronamespace = own.relnamespace AND starts_with(checksum, $1)),
    'valid_indexes', ARRAY(
        SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE relnamespace = own.relnamespace AND indisvalid)) AS installed
FROM @schema@.version JOIN pg_class own ON own.oid = version.tableoid
