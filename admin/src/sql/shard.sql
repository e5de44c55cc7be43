SELECT (SELECT json_build_object('count', coalesce(sum(events), 0), 'or_more', bool_or(is_partial) IS TRUE)
        FROM @schema@.count_pending($1, $1)) AS pending,
    (SELECT json_build_object('count', count(*), 'or_more', count(*) = $1)
        FROM (SELECT FROM @schema@.event WHERE status = 'dead' LIMIT $1) e) AS dead
