SELECT to_jsonb(ARRAY(
        SELECT jsonb_build_object('name', attname, 'type', format_type(atttypid, atttypmod),
            'operators_in', opcnamespace::regnamespace::text)
        FROM pg_index, unnest(indkey, indclass) WITH ORDINALITY k (number, class, position), pg_attribute, pg_opclass o
        WHERE indrelid = c.oid AND indisprimary AND attrelid = c.oid AND attnum = number AND o.oid = class
        ORDER BY position)) AS columns,
    (SELECT coalesce(sum(greatest(reltuples, 0)), 0)::bigint FROM pg_class
        WHERE relkind = 'r' AND (oid = c.oid OR oid IN (SELECT relid FROM pg_partition_tree(c.oid)))) AS estimate,
    has_table_privilege(c.oid, 'UPDATE') AS may_lock_rows
FROM pg_class c WHERE c.oid = $1
