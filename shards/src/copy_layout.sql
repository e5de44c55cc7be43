-- Shards are migrated one after the other. The layout of one that is behind knows fewer names, and must not
-- replace that of one which is ahead.
WITH keys AS (
    INSERT INTO @schema@.copied_keys (source, keys) SELECT $1, $3 WHERE $3 IS NOT NULL ON CONFLICT (source) DO UPDATE SET keys = $3
)
INSERT INTO @schema@.layout AS l (source, relation, columns) VALUES ($1, 0, $2)
ON CONFLICT (source) DO UPDATE SET relation = 0, columns = $2
WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = l.relation) AND (
    SELECT given @> stored OR NOT stored @> given
    FROM jsonb_path_query_array(l.columns, '$.columns[*].names[*]') stored, jsonb_path_query_array($2, '$.columns[*].names[*]') given)
