SELECT (SELECT count(*) FROM @schema@.event WHERE status = 'pending')
        + (SELECT count(*) FROM @schema@.event WHERE status = 'dead') AS undelivered,
    (SELECT count(*) FROM @schema@.instance WHERE seen_at > now() - make_interval(secs => $1)) AS instances
