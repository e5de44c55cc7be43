SELECT CASE
    WHEN pg_try_advisory_lock(1735421545, hashtext(@name@)) THEN 'alone'
    WHEN pg_try_advisory_xact_lock_shared(1735421545, hashtext(@name@)) THEN 'shared'
    ELSE 'taken' END AS lock
