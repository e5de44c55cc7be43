-- Merging debounced events. The crate `debouncer` decides between these two calls which belong together.

-- When the first page of an event's group was merged. The event that stands for a group has that in `settled_at`.
CREATE FUNCTION merging_since(merged_into uuid, settled_at timestamptz) RETURNS timestamptz LANGUAGE sql STABLE
RETURN CASE WHEN merged_into IS NULL THEN now() ELSE settled_at END;

-- Reads the pending events of each head's key, in their order, as far as they can be in a group that is due. It reads only
-- so much at a time, and returns nothing for the heads that it has not got to.
--   is_cut   It stopped here for that reason, and what follows may belong to the same group. That is not said of an
--            event which was raised after the group's first page, or a key that never rests might never send.
--   largest  With this, the columns from `message_id` on are filled in, unless the content is larger.
CREATE FUNCTION read_debounced(queue_name text, heads uuid[], largest integer)
RETURNS TABLE (head uuid, id uuid, version bigint, merge_key bigint, op text, is_due boolean, is_cut boolean, skips_filter boolean,
    message_id text, event_type text, source text, is_raw boolean, content bytea)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off
SET jit = off SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    encoding name := CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END;
    is_converted boolean := getdatabaseencoding() <> encoding;
    rows_left integer := 5000;
    bytes_left integer := 1024 * 1024;
    first record;
    e record;
    m record;
BEGIN
    FOREACH head IN ARRAY heads LOOP
        SELECT order_key, order_seq, merging_since(merged_into, settled_at) AS since INTO first FROM event WHERE id = head;
        merge_key := NULL;
        FOR e IN
            SELECT id, txid, merge_key, created_at, deliver_at, skips_filter, message_id, shaped_by, content, message_size FROM event
            WHERE status = 'pending' AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue_name
                AND order_key = first.order_key AND order_seq >= first.order_seq ORDER BY order_seq
        LOOP
            is_due := e.deliver_at <= now();
            EXIT WHEN NOT is_due AND (e.merge_key = merge_key) IS NOT TRUE;
            id := e.id;
            version := e.txid::text::bigint;
            merge_key := e.merge_key;
            skips_filter := e.skips_filter IS TRUE;
            op := substr(e.content, 8, 6);
            content := NULL;
            IF merge_key IS NOT NULL AND (e.shaped_by IS NOT NULL OR largest IS NOT NULL) THEN
                SELECT event_type, source, content, payload INTO m FROM message WHERE id = e.message_id;
                op := coalesce(op, CASE WHEN m.source IS NOT NULL THEN m.payload ->> 'op' END);
                IF e.message_size <= largest AND NOT skips_filter THEN
                    message_id := e.message_id;
                    event_type := CASE WHEN is_converted THEN convertible(m.event_type, '?') ELSE m.event_type END;
                    source := m.source;
                    is_raw := m.source IS NULL AND m.content IS NOT NULL;
                    m.content := coalesce(e.content, m.content, m.payload::text);
                    content := convert_to(CASE WHEN is_converted THEN convertible(m.content, E'\\ufffd') ELSE m.content END, encoding);
                    bytes_left := bytes_left - octet_length(content);
                END IF;
            END IF;
            rows_left := rows_left - 1;
            -- A head alone would make no progress.
            IF least(rows_left, bytes_left) <= 0 AND id <> head THEN
                is_cut := e.created_at <= first.since;
                RETURN NEXT;
                RETURN;
            END IF;
            is_cut := false;
            RETURN NEXT;
        END LOOP;
        EXIT WHEN least(rows_left, bytes_left) <= 0;
    END LOOP;
END $$;

-- Gives an insert the other change's `new`, and any other change the other's `old`.
CREATE FUNCTION merged_change(own text, other text) RETURNS text LANGUAGE plpgsql IMMUTABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    side text := CASE substr(own, 8, 6) WHEN 'insert' THEN 'new' ELSE 'old' END;
BEGIN
    -- PostgreSQL refuses to take a field out of JSON that holds a NUL, so each escape is disguised meanwhile.
    own := replace(replace(own, E'\\/', E'\\//'), E'\\u', E'\\/u');
    other := replace(replace(other, E'\\/', E'\\//'), E'\\u', E'\\/u');
    RETURN (
        SELECT replace(replace('{' || string_agg(format('"%s":%s', key, CASE key WHEN side THEN other::json -> side ELSE value END), ','
            ORDER BY ordinality) || '}', E'\\/u', E'\\u'), E'\\//', E'\\/')
        FROM json_each(own::json) WITH ORDINALITY);
END $$;

-- The row change of an event, which for a message is in that unless it has been merged.
CREATE FUNCTION stored_change(event_id uuid) RETURNS text LANGUAGE sql STABLE STRICT SET search_path FROM CURRENT AS $$
    SELECT coalesce(content, (SELECT content FROM message WHERE id = message_id AND source IS NOT NULL)) FROM event WHERE id = event_id
$$;

-- The `merge_key` for a message's event that will go out late. A later change of its row may be delivered first. If an
-- insert then met the row's delete, both would vanish, and the receiver would keep the row.
CREATE FUNCTION late_merge_key(merge_key bigint, message_id text) RETURNS bigint LANGUAGE sql STABLE STRICT SET search_path FROM CURRENT AS $$
    SELECT merge_key FROM message WHERE id = message_id AND (source IS NULL OR payload ->> 'op' <> 'insert')
$$;

-- Takes the steps that the type `merge_step` describes. It returns the events that are locked, or are no longer as they
-- were read, and takes none of the steps of their heads. So it needs no lease.
CREATE FUNCTION merge_events(planned jsonb, is_filtered boolean) RETURNS uuid[]
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    steps merge_step[] := ARRAY(SELECT s FROM jsonb_populate_recordset(NULL::merge_step, planned) s);
    refused uuid[];
BEGIN
    -- A group that a crash had undone could be formed anew, after a receiver has had it.
    PERFORM set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
    refused := ARRAY(
        SELECT s.id FROM unnest(steps) s WHERE (
            SELECT status = 'pending' AND txid::text::bigint = s.version AND merge_key IS NOT NULL
            FROM event e WHERE e.id = s.id FOR UPDATE SKIP LOCKED) IS NOT TRUE);
    IF refused <> '{}' THEN
        steps := ARRAY(SELECT s FROM unnest(steps) s WHERE head NOT IN (SELECT head FROM unnest(steps) WHERE id IN (SELECT unnest(refused))));
    END IF;

    -- This names no column that would give the event a new version, so its lease still counts.
    UPDATE event e SET merge_key = NULL FROM unnest(steps) s WHERE e.id = ANY (ARRAY[s.id]) AND s.skip_reason IS NULL AND s.first IS NULL;
    UPDATE event e SET merge_key = CASE WHEN s.is_open THEN e.merge_key END, merged_into = e.id, txid = pg_current_xact_id(),
        (deliver_at, settled_at) = (SELECT deliver_at, merging_since(merged_into, settled_at) FROM event WHERE id = s.first),
        -- Each of a row's changes has passed the filter, and their merger must not be lost to it.
        skips_filter = CASE WHEN s.other IS NULL THEN e.skips_filter ELSE is_filtered END,
        content = CASE WHEN s.other IS NULL THEN e.content ELSE merged_change(stored_change(e.id), stored_change(s.other)) END
    FROM unnest(steps) s WHERE e.id = ANY (ARRAY[s.id]) AND s.first IS NOT NULL;
    IF FOUND THEN
        PERFORM wake();
    END IF;
    UPDATE event e SET status = 'delivered', settled_at = now(), skip_reason = s.skip_reason, merged_into = s.merged_into, merge_key = NULL,
        last_error = NULL, error_code = NULL
    FROM unnest(steps) s WHERE e.id = ANY (ARRAY[s.id]) AND s.skip_reason IS NOT NULL;
    RETURN refused;
END $$;
