-- The tables that this statement reads, and whose policies may hide rows from the current role. $2 is
-- PostgreSQL's error about the first of them, which is all that tells of a table inside a function.
WITH locked AS (
    SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation'
), guarded AS (
    SELECT c.oid, format('%I.%I', n.nspname, c.relname) AS name, c.oid IN (TABLE locked) AS is_locked,
        strpos($2, '"' || c.relname || '"') > 0 AS is_named
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relrowsecurity AND row_security_active(c.oid) AND has_schema_privilege(n.oid, 'USAGE')
        AND has_any_column_privilege(c.oid, 'SELECT')
), indirect AS (
    -- A view reads its tables with its owner's rights, and a policy's own tables need not be ours to see.
    SELECT d.refobjid FROM pg_rewrite r JOIN pg_class v ON v.oid = r.ev_class
    JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid
    WHERE r.ev_class IN (TABLE locked) AND NOT EXISTS (
        SELECT FROM pg_options_to_table(v.reloptions)
        WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
    UNION ALL
    SELECT d.refobjid FROM pg_policy p JOIN pg_depend d ON d.classid = 'pg_policy'::regclass AND d.objid = p.oid
    WHERE p.polrelid IN (TABLE locked) AND d.refobjid <> p.polrelid
)
SELECT g.name, quote_ident(current_user) AS role, own.has_policy,
    NOT EXISTS (
        SELECT FROM (SELECT g.oid UNION SELECT relid FROM pg_partition_tree(g.oid)) part
        WHERE pg_relation_size(part.oid) > 0) AS is_empty
FROM guarded g, LATERAL (
    SELECT bool_or(polpermissive) IS TRUE AS has_policy,
        bool_and(polpermissive) AND bool_or(pg_get_expr(polqual, polrelid) = 'true') AS shows_all
    FROM pg_policy
    WHERE polrelid = g.oid AND polcmd IN ('r', '*') AND polqual IS NOT NULL AND EXISTS (
        -- The role 0 stands for PUBLIC.
        SELECT FROM unnest(polroles) role WHERE CASE role WHEN 0 THEN true ELSE pg_has_role(role, 'USAGE') END)) own
WHERE own.shows_all IS NOT TRUE AND CASE
    WHEN g.is_locked THEN g.is_named OR g.oid NOT IN (TABLE indirect)
    ELSE g.is_named AND NOT EXISTS (SELECT FROM guarded WHERE is_locked AND is_named) END
ORDER BY g.name
