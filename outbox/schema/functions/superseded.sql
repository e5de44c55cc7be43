-- Finding the events that must not be sent again.
--
-- An ordered change is superseded once a later change of the same row has been delivered to its destination,
-- or is in flight to it. Sent now, it would put an old state over a newer one. The same goes for debounced messages
-- of one key and type, and for whatever was merged into another event.

-- A captured table's unique keys, with the primary key first. Each is a list of columns, and each column is
-- a list of the names that it has had.
CREATE FUNCTION unique_keys(source text) RETURNS jsonb LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT coalesce((
        SELECT jsonb_agg((
            SELECT jsonb_agg(to_jsonb(attname) || jsonb_path_query_array(l.columns,
                '$.columns[*] ? (@.number == $number).names[*]', jsonb_build_object('number', attnum)) ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1])
        ) ORDER BY indisprimary DESC, indexrelid)
        FROM layout l JOIN pg_index ON indrelid = l.relation
        WHERE l.source = $1 AND indisunique AND indpred IS NULL AND indexprs IS NULL
    ), (SELECT keys FROM copied_keys c WHERE c.source = $1))
$$;

-- Identifies the row of a stored change, by the first of its table's keys that the change has values for.
-- It is NULL if there is none. `keys` has the unique keys of each table.
CREATE FUNCTION row_hash(keys jsonb, source text, content text) RETURNS bigint
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    change json;
    key jsonb;
    key_values text[];
BEGIN
    -- PostgreSQL refuses to take a field out of JSON that holds a NUL, so each escape is disguised.
    change := replace(content, E'\\u', E'\\/u');
    change := coalesce(change -> 'new', change -> 'old');
    FOR key IN SELECT jsonb_array_elements(keys -> source) LOOP
        key_values := ARRAY(
            SELECT (SELECT change ->> name FROM jsonb_array_elements_text(names) name WHERE change -> name IS NOT NULL LIMIT 1)
            FROM jsonb_array_elements(key) names);
        IF array_position(key_values, NULL) IS NULL THEN
            RETURN hashtextextended(concat(source, key_values) COLLATE "C", 0);
        END IF;
    END LOOP;
    RETURN NULL;
EXCEPTION WHEN data_exception OR statement_too_complex THEN
    RETURN NULL;
END $$;

-- Identifies what a message tells the state of, among the messages of its key. It is NULL if that is not known.
CREATE FUNCTION subject_hash(keys jsonb, m message) RETURNS bigint LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    IF m.shaped_by IS NOT NULL THEN
        RETURN coalesce(row_hash(keys, m.source, m.content), (SELECT o.row_hash FROM message_options o WHERE message_id = m.id));
    END IF;
    RETURN (SELECT merge_key FROM message_options WHERE message_id = m.id);
END $$;

CREATE FUNCTION keys_of_tables() RETURNS jsonb LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT jsonb_strip_nulls(jsonb_object_agg(source, unique_keys(source))) FROM layout
$$;

-- The ids of those of these events that are superseded, and of those messages that are so at `receiver`.
-- No index finds a key's delivered events, so this reads what their destinations have had since the oldest.
CREATE FUNCTION superseded(event_ids uuid[], message_ids text[], receiver text) RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN ARRAY(
        WITH chosen AS MATERIALIZED (
            SELECT e.id::text COLLATE "C" AS name, e.id, e.message_id, coalesce(e.endpoint_id, p.id, e.trigger_name) AS destination,
                coalesce(e.endpoint_id, p.id) IS NOT NULL AS is_endpoint, e.shaped_by, e.order_key, e.order_seq, e.created_at,
                e.skip_reason = 'merged' AS is_merged
            FROM unnest(event_ids) given (id) JOIN event e ON e.id = ANY (ARRAY[given.id])
            -- A row that its trigger could not judge would go to its tenant's endpoints.
            LEFT JOIN LATERAL (
                SELECT endpoint.id FROM unchecked JOIN endpoint USING (tenant_id)
                WHERE is_unchecked(e.shaped_by, e.message_id) AND event_id = e.id OFFSET 0) p ON true
            WHERE e.order_key IS NOT NULL AND e.status || '' <> 'pending'
            UNION ALL
            SELECT id, NULL, id, receiver, true, shaped_by, order_key, order_seq, created_at, false
            FROM message WHERE id = ANY (message_ids) AND order_key IS NOT NULL
        ), destinations AS (
            SELECT destination, is_endpoint, min(created_at) AS since FROM chosen GROUP BY 1, 2
        ), sent AS MATERIALIZED (
            SELECT e.id, e.message_id, destination, e.order_key, e.order_seq, e.created_at FROM destinations, LATERAL (
                SELECT * FROM event
                WHERE NOT is_endpoint AND status = 'delivered' AND trigger_name = destination AND settled_at >= since
                UNION ALL
                SELECT * FROM event WHERE is_endpoint AND endpoint_id = destination AND status = 'delivered' AND (settled_at >= since) IS TRUE
                OFFSET 0) e
            -- An event that its transform has skipped is delivered with no attempt.
            WHERE e.attempted_at IS NOT NULL AND (e.order_key IN (SELECT order_key FROM chosen)) IS TRUE
            UNION ALL
            SELECT e.id, e.message_id, k.destination, e.order_key, e.order_seq, e.created_at
            FROM (SELECT DISTINCT destination, shaped_by, order_key FROM chosen) k, LATERAL (
                SELECT * FROM pending_event WHERE queue = coalesce(k.shaped_by || '/', '') || k.destination AND order_key = k.order_key
                OFFSET 0) e
            -- An unjudged row becomes a new message, which would also follow the changes that still wait.
            WHERE e.id IN (SELECT id FROM leased_event)
                OR (e.order_key IN (SELECT order_key FROM chosen WHERE order_seq IS NULL)) IS TRUE
        ), swept AS MATERIALIZED (
            SELECT * FROM swept_change WHERE order_key = ANY (ARRAY(SELECT DISTINCT order_key FROM chosen))
        ), changes AS (
            SELECT name, destination, order_key, order_seq, created_at, coalesce(
                (SELECT subject_hash((SELECT keys_of_tables()), m) FROM message m WHERE m.id = c.message_id),
                (SELECT row_hash((SELECT keys_of_tables()), source, content) FROM event e WHERE e.id = c.id)) AS row_hash
            FROM (
                SELECT name, id, message_id, destination, order_key, order_seq, created_at FROM chosen
                WHERE (order_key IN (SELECT order_key FROM sent UNION ALL SELECT order_key FROM swept)) IS TRUE
                UNION ALL
                SELECT NULL, * FROM sent) c
            UNION ALL
            SELECT NULL, destination, order_key, order_seq, created_at, row_hash FROM swept
        )
        -- A window, unlike a join, takes no longer when the planner has misjudged how many rows there are.
        SELECT DISTINCT name FROM (
            SELECT name, row_hash, coalesce(
                order_seq < max(order_seq) FILTER (WHERE name IS NULL) OVER same_row,
                created_at < max(created_at) FILTER (WHERE name IS NULL) OVER same_row) AS is_older
            FROM changes WINDOW same_row AS (PARTITION BY destination, order_key, row_hash)) compared
        WHERE name IS NOT NULL AND row_hash IS NOT NULL AND is_older
        UNION
        SELECT name FROM chosen WHERE is_merged);
END $$;

-- Remembers those of these delivered events that may supersede a dead one, which is kept for longer.
CREATE FUNCTION remember_changes(ids uuid[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    keys bigint[] := ARRAY(
        SELECT key FROM (SELECT DISTINCT order_key FROM event WHERE id = ANY (ids) AND order_key IS NOT NULL) ordered (key)
        WHERE has_dead_event(key));
BEGIN
    IF keys <> '{}' THEN
        INSERT INTO swept_change AS s (order_key, destination, row_hash, order_seq, created_at)
        SELECT order_key, destination, row_hash, max(order_seq), max(created_at) FROM (
            SELECT e.order_key, coalesce(e.endpoint_id, e.trigger_name) AS destination, e.order_seq, e.created_at,
                CASE WHEN m.id IS NULL THEN row_hash((SELECT keys_of_tables()), e.source, e.content)
                    ELSE subject_hash((SELECT keys_of_tables()), m) END AS row_hash
            FROM event e LEFT JOIN message m ON m.id = ANY (ARRAY[e.message_id])
            WHERE e.id = ANY (ids) AND e.order_key = ANY (keys) AND e.attempted_at IS NOT NULL OFFSET 0) changes
        WHERE row_hash IS NOT NULL AND order_seq IS NOT NULL GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT ON CONSTRAINT swept_change_pkey DO UPDATE
        SET order_seq = greatest(s.order_seq, excluded.order_seq), created_at = greatest(s.created_at, excluded.created_at);
    END IF;
END $$;

-- The index `event_dead_keyed` answers this.
CREATE FUNCTION has_dead_event(key bigint) RETURNS boolean LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN EXISTS (SELECT FROM event WHERE status = 'dead' AND order_key = key);
END $$;

-- Looks at up to `max_rows` remembered changes that have not been looked at for a day, and forgets those whose key
-- has no dead event any more.
CREATE FUNCTION forget_changes(max_rows integer) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    due tid[] := ARRAY(SELECT ctid FROM swept_change WHERE checked_at < now() - interval '1 day' LIMIT max_rows FOR UPDATE SKIP LOCKED);
BEGIN
    DELETE FROM swept_change WHERE ctid = ANY (due) AND NOT has_dead_event(order_key);
    UPDATE swept_change SET checked_at = now() WHERE ctid = ANY (due);
    RETURN cardinality(due);
END $$;
