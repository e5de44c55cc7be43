-- The endpoints of the message $2, or with $3 false that of its event $1, grouped by what makes their bodies differ.
SELECT p.version, min(r.id::text)::uuid AS event_id, array_agg(p.id ORDER BY p.id) AS endpoints
FROM (
    SELECT id, endpoint_id, content FROM @schema@.event WHERE message_id = $2 AND ($3 OR id = $1)
    UNION ALL SELECT NULL, unnest(missed_by) COLLATE "C", NULL FROM @schema@.message WHERE id = $2 AND $3
) r JOIN @schema@.endpoint p ON p.id = r.endpoint_id
GROUP BY p.version, r.content ORDER BY min(p.id)
