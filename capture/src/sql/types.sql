-- For each relation, every type that its rows can hold, by oid. `OFFSET 0` keeps the planner from
-- reading all of pg_type for one table.
WITH RECURSIVE used (relation, row_type, type) AS (
    SELECT oid, reltype, reltype FROM pg_class WHERE oid = ANY ($1)
    UNION
    SELECT relation, row_type, inner_type FROM used, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t, LATERAL (
        VALUES (t.typbasetype), (t.typelem)
        UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) i (inner_type)
)
SELECT relation, row_type, jsonb_object_agg(t.oid, jsonb_build_object(
    'name', jsonb_build_object('schema', n.nspname, 'name', t.typname),
    'base', nullif(t.typbasetype, 0)::bigint,
    'element', CASE WHEN t.typsubscript = 'array_subscript_handler'::regproc THEN t.typelem::bigint END,
    'has_cast', t.oid >= 16384 AND EXISTS (SELECT FROM pg_cast WHERE castsource = t.oid AND casttarget = 'json'::regtype),
    'labels', (SELECT jsonb_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid),
    'relation', (
        SELECT jsonb_build_object(
            'oid', c.oid::bigint,
            'identity', concat(c.oid, '/', (SELECT oid FROM pg_database WHERE datname = current_database())),
            'width', c.relnatts,
            'columns', ARRAY(
                SELECT jsonb_build_object('number', attnum, 'name', attname, 'not_null', attnotnull,
                    'type', CASE WHEN attgenerated <> 'v' THEN atttypid::bigint END)
                FROM pg_attribute
                WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum))
        FROM pg_class c WHERE c.oid = t.typrelid))) AS types
FROM used CROSS JOIN LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t JOIN pg_namespace n ON n.oid = t.typnamespace
GROUP BY relation, row_type
