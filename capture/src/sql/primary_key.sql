SELECT to_jsonb(ARRAY(
        SELECT jsonb_build_object('name', attname, 'type', format_type(atttypid, atttypmod))
        FROM pg_constraint, unnest(conkey) WITH ORDINALITY k (number, position), pg_attribute
        WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number ORDER BY position)) AS columns,
    (SELECT coalesce(sum(greatest(reltuples, 0)), 0)::bigint FROM pg_class
        WHERE relkind = 'r' AND (oid = c.oid OR oid IN (SELECT relid FROM pg_partition_tree(c.oid)))) AS estimate,
    has_table_privilege(c.oid, 'UPDATE') AS may_lock_rows
FROM pg_class c WHERE c.oid = $1
