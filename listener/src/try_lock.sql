SELECT CASE
    WHEN current_setting('max_prepared_transactions') <> '0' THEN 'shared'
    WHEN pg_try_advisory_lock(1735421545, hashtext(@name@)) THEN 'alone'
    WHEN pg_try_advisory_xact_lock_shared(1735421545, hashtext(@name@)) THEN 'shared'
    ELSE 'taken' END AS lock
