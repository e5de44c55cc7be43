SELECT key FROM unnest($1, $2, $3) asked (key, is_endpoint, send_trigger)
WHERE key IN (SELECT name FROM @schema@.halted) OR send_trigger IN (SELECT name FROM @schema@.paused)
    OR (is_endpoint AND (SELECT enabled FROM @schema@.endpoint WHERE id = key) IS NOT TRUE)
