SELECT key_id, (SELECT count(*) FROM @schema@.endpoint WHERE key_ids <> ARRAY[key_id]) AS endpoints_left,
    (SELECT count(*) FROM @schema@.live_keys($1) WHERE key_id <> ALL (key_ids)) AS instances_without_key
FROM (
    SELECT coalesce($2, (SELECT key_ids[1] FROM @schema@.live_keys($1) WHERE key_ids <> '{}' ORDER BY started_at DESC LIMIT 1),
        (SELECT max(id) FROM @schema@.sealing_key)) COLLATE "C"
) wanted (key_id) WHERE key_id IS NOT NULL
