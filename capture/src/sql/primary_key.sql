SELECT ARRAY(
        SELECT jsonb_build_array(attname, format_type(atttypid, atttypmod))
        FROM pg_constraint, unnest(conkey) WITH ORDINALITY k (number, position), pg_attribute
        WHERE conrelid = c.oid AND contype = 'p' AND attrelid = c.oid AND attnum = number ORDER BY position),
    (SELECT coalesce(sum(greatest(reltuples, 0)), 0)::bigint FROM pg_class
        WHERE relkind = 'r' AND (oid = c.oid OR oid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
    has_table_privilege(c.oid, 'UPDATE')
FROM pg_class c WHERE c.oid = $1
