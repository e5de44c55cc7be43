WITH RECURSIVE ended (status, name) AS (
    VALUES ('dead', ''::text COLLATE "C"), ('delivered', '')
    UNION ALL
    SELECT ended.status, (
        SELECT min(trigger_name) FROM @schema@.event e
        WHERE e.status <> 'pending' AND e.status = ended.status AND trigger_name > name)
    FROM ended WHERE name IS NOT NULL
)
SELECT DISTINCT name FROM (
    SELECT name FROM ended
    UNION ALL SELECT unnest(ARRAY[trigger_name, shaped_by]) FROM @schema@.count_pending(10000, 10000)
    UNION ALL SELECT name FROM @schema@.capture
    UNION ALL SELECT unnest(names) FROM @schema@.instance
    UNION ALL SELECT unnest(@configured@)
) all_names WHERE name <> '' ORDER BY name
