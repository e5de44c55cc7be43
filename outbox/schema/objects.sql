-- The schema's objects and their rights as JSON, which listed_objects() reads. This is a query and
-- not a function, because an upgrade needs it before it has installed anything.
SELECT jsonb_agg(objects) FROM pg_namespace here, LATERAL (
    SELECT 'SCHEMA', nspname, ''::name, here.oid, quote_ident(nspname), nspowner, nspacl
    UNION ALL
    SELECT 'FUNCTION', proname, '', oid, oid::regprocedure::text, proowner, coalesce(proacl, acldefault('f', proowner))
    FROM pg_proc WHERE pronamespace = here.oid
    UNION ALL
    SELECT 'TABLE', relname, part.name, c.oid, c.oid::regclass::text, relowner, part.acl FROM pg_class c, LATERAL (
        SELECT ''::name, relacl
        UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
    ) part (name, acl)
    WHERE relnamespace = here.oid AND relkind IN ('r', 'p', 'v', 'S')
) objects (kind, name, column_name, id, reference, owner, acl)
WHERE nspname = current_schema
