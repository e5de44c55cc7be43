INSERT INTO @schema@.rest (destination, until)
SELECT key, now() + make_interval(secs => seconds) FROM unnest($1, $2) asked (key, seconds)
