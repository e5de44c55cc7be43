-- A dump that reads the same on every supported PostgreSQL, which pg_dump's does not.
SET search_path = graphpg_events;
SELECT string_agg(item, E'\n\n' ORDER BY kind, name COLLATE "C", item COLLATE "C") FROM (
    SELECT 0, '', E'-- The schema that outbox/schema makes. Generated; for reading only.\n'
        '-- Only what the manual documents is public.'
    UNION ALL
    SELECT 1, relname, format(E'CREATE %s %s (\n%s\n)%s;%s',
        CASE relkind WHEN 'r' THEN 'TABLE' WHEN 'v' THEN 'VIEW' ELSE 'TYPE' END, relname,
        (SELECT string_agg(line, E',\n' ORDER BY position, line COLLATE "C") FROM (
            SELECT attnum, concat('    ', attname, ' ', format_type(atttypid, atttypmod),
                CASE WHEN attnotnull THEN ' NOT NULL' END, ' DEFAULT ' || pg_get_expr(adbin, adrelid))
            FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum) WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
            UNION ALL
            SELECT 999, '    ' || pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype <> 'n') l (position, line)),
        ' WITH (' || array_to_string(reloptions, ', ') || ')',
        (SELECT string_agg(E'\n' || line || ';', '' ORDER BY line COLLATE "C") FROM (
            SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid AND NOT indisprimary
            UNION ALL SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE tgrelid = c.oid) l (line)))
    FROM pg_class c WHERE relnamespace = 'graphpg_events'::regnamespace AND relkind IN ('r', 'v', 'c')
    UNION ALL
    SELECT 2, proname, format('CREATE FUNCTION %s(%s) RETURNS %s%s;', proname, pg_get_function_arguments(oid),
        pg_get_function_result(oid), CASE WHEN prosecdef THEN ' SECURITY DEFINER' END)
    FROM pg_proc WHERE pronamespace = 'graphpg_events'::regnamespace
) items (kind, name, item)
