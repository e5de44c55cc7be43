-- This reads the catalog, because to_regclass() needs rights on the table's schema.
SELECT CASE WHEN c.oid IS NOT NULL THEN jsonb_build_object(
    'oid', c.oid::bigint,
    'name', jsonb_build_object('schema', n.nspname, 'name', c.relname),
    'source', format('%I.%I', n.nspname, c.relname),
    'kind', c.relkind,
    'may_add_triggers', has_table_privilege(c.oid, 'TRIGGER')) END AS relation
FROM unnest($1, $2) WITH ORDINALITY wanted (schema, name, position)
LEFT JOIN (pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace)
    ON c.relname = wanted.name::name AND coalesce(n.nspname = wanted.schema::name, pg_table_is_visible(c.oid))
ORDER BY position
