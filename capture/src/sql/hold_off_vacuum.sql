-- Statements that lock these tables against vacuum, and against no reader or writer. A role with
-- only TRIGGER may not, and has to wait for a vacuum to end.
SELECT concat(string_agg(
    format('LOCK %s %s IN SHARE UPDATE EXCLUSIVE MODE;', CASE relkind WHEN 'r' THEN 'ONLY' END, oid::regclass), ' ')) AS statements
FROM pg_class
WHERE oid = ANY ($1) AND has_table_privilege(oid, 'UPDATE, DELETE, TRUNCATE') AND has_schema_privilege(relnamespace, 'USAGE')
