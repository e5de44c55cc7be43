-- By catalog and not to_regclass(), which needs rights on the table's schema.
SELECT c.oid, n.nspname::text, c.relname::text, c.relkind::text, has_table_privilege(c.oid, 'TRIGGER'),
    format('%I.%I', coalesce(n.nspname, ''), coalesce(c.relname, ''))
FROM unnest($1, $2) WITH ORDINALITY wanted (schema, name, position)
LEFT JOIN (pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace)
    ON c.relname = wanted.name::name AND coalesce(n.nspname = wanted.schema::name, pg_table_is_visible(c.oid))
ORDER BY position
