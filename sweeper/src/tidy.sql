-- A bucket left alone this long is full, which is how a new one starts.
WITH buckets AS (
    DELETE FROM @schema@.bucket WHERE destination IN (
        SELECT destination FROM @schema@.bucket WHERE filled_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED)
)
DELETE FROM @schema@.activity WHERE (minute, trigger_name) IN (
    SELECT minute, trigger_name FROM @schema@.activity WHERE minute < now() - interval '1 day' FOR UPDATE SKIP LOCKED)
