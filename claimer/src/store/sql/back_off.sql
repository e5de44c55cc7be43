-- An endpoint that is gone gets no row, because its tenant may have been erased.
INSERT INTO @schema@.rest (destination, until)
SELECT key, now() + make_interval(secs => seconds) FROM unnest($1, $2) asked (key, seconds)
WHERE key !~ '^ep_[0-9a-f]{32}$' OR EXISTS (SELECT FROM @schema@.endpoint WHERE id = key)
