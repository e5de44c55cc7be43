INSERT INTO @schema@.activity AS a SELECT date_trunc('minute', now()), * FROM unnest($1, $2, $3)
ON CONFLICT (minute, trigger_name) DO UPDATE SET delivered = a.delivered + excluded.delivered, failed = a.failed + excluded.failed
