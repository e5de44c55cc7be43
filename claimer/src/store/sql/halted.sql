SELECT key FROM unnest($1, $2, $3) asked (key, is_endpoint, send_trigger)
WHERE key IN (SELECT name FROM @schema@.halted)
    OR EXISTS (SELECT FROM @schema@.paused WHERE name IN ('_all', send_trigger, CASE WHEN is_endpoint THEN '_webhooks' END))
    OR (is_endpoint AND (SELECT enabled FROM @schema@.endpoint WHERE id = key) IS NOT TRUE)
