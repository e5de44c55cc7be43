SELECT key FROM unnest($1, $2) asked (key, is_endpoint)
WHERE EXISTS (SELECT FROM @schema@.paused WHERE name = key)
    OR (is_endpoint AND (SELECT enabled FROM @schema@.endpoint WHERE id = key) IS NOT TRUE)
