-- Choosing and locking the events that a claim takes from one queue.
--
-- A key's first pending event is its head, and the others are its followers. A claim takes a head only if no lease
-- holds its key. It may take followers along with the head, and the engine then sends them in turn.

-- Reads a queue in the order of its due times, and takes each event that is free to go.
--   next_time, next_id  the first event that it has not dealt with, or NULL if there is none
--   skipped_time        when the first event that it had to leave fell due. That was leased, locked, or a follower.
--   is_blocked          whether it had to leave an ordered event
CREATE FUNCTION pick_events(request claim_request, due_by timestamptz,
    OUT picked tid[], OUT ids uuid[], OUT holds bigint[], OUT bytes bigint, OUT keys bigint[], OUT heads tid[],
    OUT next_time timestamptz, OUT next_id uuid, OUT skipped_time timestamptz, OUT is_blocked boolean, OUT is_too_large boolean,
    OUT has_scheduled boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    room integer := request.max_heads - coalesce(cardinality(request.keys), 0);
    rows_to_read integer;
    rows_read integer;
    candidate record;
BEGIN
    bytes := 0;
    next_time := request.from_time;
    next_id := coalesce(request.from_id, '00000000-0000-0000-0000-000000000000');
    IF next_time IS NULL OR room <= 0 THEN
        RETURN;
    END IF;
    -- The first read is enough unless events must be left. The second is limited, so that no claim takes long.
    FOREACH rows_to_read IN ARRAY ARRAY[room + 1, 500] LOOP
        rows_read := 0;
        FOR candidate IN
            SELECT ctid, id, deliver_at, order_key, hold, size, scheduled_for, CASE
                WHEN deliver_at > due_by OR hold IN (SELECT unnest(l.holds) FROM lease l WHERE l.queue = request.queue AND until > now()) THEN false
                WHEN order_key IS NOT NULL AND (
                    SELECT true FROM pending_event earlier WHERE queue = request.queue AND order_key = e.order_key AND order_seq < e.order_seq
                    ORDER BY order_seq DESC LIMIT 1) THEN false
                ELSE ctid = (SELECT ctid FROM event WHERE ctid = e.ctid FOR UPDATE SKIP LOCKED) END AS is_free
            FROM pending_event e WHERE queue = request.queue AND (deliver_at, id) >= (next_time, next_id)
            ORDER BY deliver_at, id LIMIT rows_to_read
        LOOP
            rows_read := rows_read + 1;
            IF rows_read = rows_to_read OR room = 0 OR candidate.deliver_at > due_by THEN
                next_time := candidate.deliver_at;
                next_id := candidate.id;
                EXIT WHEN room > 0 AND candidate.deliver_at <= due_by;
                RETURN;
            ELSIF candidate.is_free IS NOT TRUE OR candidate.order_key = ANY (request.keys) THEN
                skipped_time := coalesce(skipped_time, candidate.deliver_at);
                is_blocked := is_blocked OR candidate.order_key IS NOT NULL;
                CONTINUE;
            ELSIF bytes + (CASE WHEN request.is_strict THEN candidate.size ELSE 1 END) > request.max_bytes THEN
                next_time := candidate.deliver_at;
                next_id := candidate.id;
                is_too_large := picked IS NULL;
                RETURN;
            END IF;
            room := room - 1;
            bytes := bytes + candidate.size;
            picked := picked || candidate.ctid;
            ids := ids || candidate.id;
            holds := holds || candidate.hold;
            IF candidate.order_key IS NOT NULL THEN
                keys := keys || candidate.order_key;
                heads := heads || candidate.ctid;
            ELSIF candidate.scheduled_for IS NOT NULL THEN
                has_scheduled := true;
            END IF;
        END LOOP;
        IF rows_read < rows_to_read THEN
            next_time := NULL;
            RETURN;
        END IF;
    END LOOP;
END $$;

-- Takes up to `per_key` events of each of these keys, in their order. `heads` has the head of each key that was taken
-- already, and NULL for the others. It stops at an event that cannot go. One that has failed is likely to fail again,
-- so it goes alone. So does a debounced one, whose group is fixed first. `is_cut` says whether a head was left for want of bytes.
CREATE FUNCTION pick_keys(request claim_request, keys bigint[], heads tid[], per_key integer, byte_room bigint, due_by timestamptz,
    OUT picked tid[], OUT ids uuid[], OUT holds bigint[], OUT bytes bigint, OUT is_cut boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    candidate record;
    key bigint;
    goes_on boolean;
BEGIN
    bytes := 0;
    FOR candidate IN
        SELECT k.head, e.*, e.deliver_at <= due_by AND e.ctid = (SELECT ctid FROM event WHERE ctid = e.ctid FOR UPDATE SKIP LOCKED) AS is_free
        FROM unnest(keys, heads) k (key, head), LATERAL (
            SELECT ctid, id, order_key, deliver_at, attempts = 0 AND merge_key IS NULL AS joins_run, size FROM pending_event
            WHERE queue = request.queue AND order_key = k.key ORDER BY order_seq LIMIT per_key) e
        WHERE k.key NOT IN (SELECT unnest(l.holds) FROM lease l WHERE l.queue = request.queue AND until > now())
    LOOP
        IF key = candidate.order_key THEN
            -- Half of the bytes are left for other keys, in case these stall.
            goes_on := goes_on AND candidate.is_free AND candidate.joins_run AND bytes + candidate.size <= byte_room / 2;
            CONTINUE WHEN goes_on IS NOT TRUE;
        ELSE
            key := candidate.order_key;
            goes_on := false;
            IF candidate.head IS NOT NULL THEN
                goes_on := candidate.ctid = candidate.head AND candidate.joins_run;
                CONTINUE;
            END IF;
            CONTINUE WHEN candidate.is_free IS NOT TRUE;
            IF bytes + (CASE WHEN request.is_strict THEN candidate.size ELSE 1 END) > byte_room THEN
                is_cut := true;
                CONTINUE;
            END IF;
            goes_on := candidate.joins_run;
        END IF;
        bytes := bytes + candidate.size;
        picked := picked || candidate.ctid;
        ids := ids || candidate.id;
        holds := holds || key;
    END LOOP;
END $$;
