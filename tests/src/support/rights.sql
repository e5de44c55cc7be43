SELECT concat_ws(' ', CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, privilege_type, name,
    CASE WHEN is_grantable THEN 'grantable' END) COLLATE "C"
FROM pg_namespace here, LATERAL (
    SELECT 'schema', nspowner, nspacl
    UNION ALL SELECT proname || '()', proowner, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc WHERE pronamespace = here.oid
    UNION ALL SELECT relname, relowner, relacl FROM pg_class WHERE relnamespace = here.oid
    UNION ALL SELECT relname || '.' || attname, relowner, attacl FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE relnamespace = here.oid
) objects (name, owner, acl), aclexplode(acl)
WHERE nspname = 'graphpg_events' AND grantee <> owner ORDER BY 1
