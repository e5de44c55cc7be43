-- Finding and leasing work. These are functions so that each is one round trip with cached plans,
-- also behind a pooler, and so that they carry their planner settings: statistics taken from an
-- empty outbox would otherwise turn every one of these statements into a sequential scan.

-- Promotes waiting events that have fallen due, and lists a page of the destinations with work, in
-- descending order below `below`. Descending, because the oldest index entries are the dead ones.
CREATE FUNCTION survey(below text, page integer,
    OUT destinations text[], OUT trigger_names text[], OUT last_seen text, OUT next_due_in double precision)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    next_due timestamptz := (SELECT min(deliver_at) FROM event WHERE status = 'pending' AND NOT ready);
    start text COLLATE "C" := coalesce(below, '~');
BEGIN
    IF next_due <= now() THEN
        PERFORM set_config('synchronous_commit', 'off', true);
        UPDATE event SET ready = true WHERE id = ANY (ARRAY(
            SELECT id FROM event WHERE status = 'pending' AND NOT ready AND deliver_at <= now()
            ORDER BY deliver_at LIMIT 2000 FOR UPDATE SKIP LOCKED));
        next_due := (SELECT min(deliver_at) FROM event WHERE status = 'pending' AND NOT ready);
    END IF;
    next_due_in := date_part('epoch', next_due) - date_part('epoch', clock_timestamp());

    WITH RECURSIVE unordered (destination, trigger_name) AS (
        SELECT start, NULL::text COLLATE "C"
        UNION ALL
        SELECT next.* FROM unordered, LATERAL (
            SELECT coalesce(e.endpoint_id, e.trigger_name), e.trigger_name FROM event e
            WHERE status = 'pending' AND ready AND order_key IS NULL
                AND coalesce(e.endpoint_id, e.trigger_name) < unordered.destination
            ORDER BY 1 DESC LIMIT 1) next
    ), ordered (destination, trigger_name) AS (
        SELECT start, NULL::text COLLATE "C"
        UNION ALL
        SELECT next.* FROM ordered, LATERAL (
            SELECT coalesce(e.endpoint_id, e.trigger_name), e.trigger_name FROM event e
            WHERE status = 'pending' AND order_key IS NOT NULL
                AND coalesce(e.endpoint_id, e.trigger_name) < ordered.destination
            ORDER BY 1 DESC LIMIT 1) next
    ), seen AS (
        SELECT *, EXISTS (SELECT FROM paused WHERE name = destination) AS is_paused
        FROM ((SELECT * FROM unordered OFFSET 1 LIMIT page) UNION (SELECT * FROM ordered OFFSET 1 LIMIT page)) both_kinds
        ORDER BY destination DESC LIMIT page
    )
    SELECT coalesce(array_agg(destination) FILTER (WHERE NOT is_paused), '{}'),
        coalesce(array_agg(trigger_name) FILTER (WHERE NOT is_paused), '{}'),
        CASE WHEN count(*) = page THEN min(destination) END
    INTO destinations, trigger_names, last_seen FROM seen;
END $$;

-- Whether no claim holds the event.
CREATE FUNCTION is_free(lease_until timestamptz, lease_due timestamptz, deliver_at timestamptz) RETURNS boolean
LANGUAGE sql STABLE RETURN lease_until IS NULL OR lease_until <= now() OR lease_due <> deliver_at;

-- Ends what waits for a deleted or disabled endpoint. Events in flight are left to their claims.
CREATE FUNCTION abandon(endpoint text, reason text, most bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    ended bigint;
BEGIN
    -- last_error is about to stop describing the last attempt, so that attempt moves out first.
    WITH waiting AS (
        SELECT id, attempted_at, status_code, duration_ms, last_error, response FROM event
        WHERE endpoint_id = endpoint AND status = 'pending' AND is_free(lease_until, lease_due, deliver_at)
        LIMIT most FOR UPDATE SKIP LOCKED
    ), moved AS (
        INSERT INTO earlier_attempt SELECT * FROM waiting WHERE attempted_at IS NOT NULL
    )
    UPDATE event SET status = 'dead', last_error = reason, settled_at = now(), ready = false, holds_key = false,
        lease_token = NULL, lease_until = NULL, attempted_at = NULL, status_code = NULL, duration_ms = NULL,
        response = NULL
    FROM waiting WHERE event.id = waiting.id;
    GET DIAGNOSTICS ended = ROW_COUNT;
    RETURN ended;
END $$;

-- Refills and locks a destination's bucket, and returns the tokens in it: none while another claim
-- has it. It holds a tenth of a second's worth, which bounds a burst.
CREATE FUNCTION fill_bucket(target text, rate double precision) RETURNS double precision
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    capacity double precision := greatest(1, rate / 10);
    filled double precision;
BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema || '.' || target, 0)) THEN
        RETURN 0;
    END IF;
    INSERT INTO bucket AS b VALUES (target, capacity, clock_timestamp())
    ON CONFLICT (destination) DO UPDATE SET filled_at = excluded.filled_at,
        tokens = least(capacity, b.tokens + rate * greatest(0, date_part('epoch', excluded.filled_at - b.filled_at)))
    RETURNING tokens INTO filled;
    RETURN filled;
END $$;

-- Walks a destination's keys upward from `after`, and returns the first event of each that can go.
-- `reached` is where to go on from, or NULL at the end.
CREATE FUNCTION key_heads(target text, after bigint, most integer, due_by timestamptz, shapers text[],
    OUT heads uuid[], OUT reached bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    longest_walk integer := most + 2000;
BEGIN
    -- One claim at a time, each with a snapshot taken after the last one's commit. Two at once could
    -- see different first events for one key.
    IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema || '.' || target, 0)) THEN
        reached := coalesce(after, -1);
        RETURN;
    END IF;
    WITH RECURSIVE walk (key, id, can_go, taken, steps) AS (
        SELECT coalesce(after, -1), NULL::uuid, false, 0, 0
        UNION ALL
        SELECT head.*, taken + head.can_go::integer, steps + 1 FROM walk, LATERAL (
            SELECT order_key, e.id, ready AND deliver_at <= due_by AND is_free(lease_until, lease_due, deliver_at)
                AND (shaped_by IS NULL OR shaped_by = ANY (shapers)) AS can_go
            FROM event e
            WHERE coalesce(endpoint_id, trigger_name) = target AND status = 'pending' AND order_key > walk.key
            ORDER BY order_key, holds_key DESC, order_seq LIMIT 1) head
        WHERE taken < most AND steps < longest_walk
    )
    SELECT array_agg(id) FILTER (WHERE can_go), CASE WHEN max(taken) = most OR max(steps) = longest_walk THEN max(key) END
    INTO heads, reached FROM walk;
END $$;

-- Leases events for several destinations, each within its credits, counted in events and in bytes.
-- For each destination it returns the events in the order to send them, then one row with no id
-- that says how to go on. `shapers` are the triggers whose messages the caller can shape, and
-- content larger than `largest` is not returned. `due_by` holds back what fell due later.
CREATE FUNCTION claim(token bigint, lease double precision, asks jsonb, byte_budget bigint, shapers text[],
    largest integer, due_by timestamptz)
RETURNS TABLE (
    id uuid, created_at timestamptz, deliver_at timestamptz, attempts integer, was_attempted boolean,
    is_ordered boolean, size integer, scheduled_for timestamptz, message_id text, event_type text,
    shaped_by text, source text, content bytea, progress jsonb
) LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET work_mem = '32MB' AS $$
#variable_conflict use_column
DECLARE
    -- SQL_ASCII can hold bytes that are not UTF-8, and converting one would fail the whole claim.
    encoding name := CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END;
    expiry timestamptz := now() + make_interval(secs => lease);
    ask record;
    receiver endpoint;
    rate double precision;
    tokens double precision;
    room integer;
    heads uuid[];
    reached_key bigint;
    picked tid[];
    candidates integer;
    picked_bytes bigint;
    abandoned bigint;
    more boolean;
BEGIN
    -- A claim lost in a crash costs a repeat at worst, and waiting for the disk would delay every event.
    PERFORM set_config('synchronous_commit', 'off', true);
    due_by := least(due_by, now());
    shapers := ARRAY(SELECT s FROM unnest(shapers) s WHERE NOT EXISTS (SELECT FROM paused WHERE name = s));

    FOR ask IN
        SELECT a.*, p.name IS NOT NULL AS is_paused FROM jsonb_to_recordset(asks) a (
            destination text, is_endpoint boolean, events integer, bytes bigint, rate_limit double precision,
            after_due timestamptz, after_id uuid, after_key bigint)
        LEFT JOIN paused p ON p.name = a.destination
    LOOP
        EXIT WHEN byte_budget <= 0;
        rate := ask.rate_limit;
        room := CASE WHEN ask.is_paused THEN 0 ELSE ask.events END;
        more := false;
        abandoned := 0;
        receiver := NULL;
        tokens := NULL;
        heads := NULL;
        reached_key := NULL;

        IF ask.is_endpoint THEN
            SELECT * INTO receiver FROM endpoint WHERE id = ask.destination;
            rate := receiver.rate_limit;
            IF receiver.enabled IS NOT TRUE THEN
                abandoned := abandon(ask.destination,
                    coalesce('the endpoint is disabled: ' || receiver.disabled_reason, 'the endpoint was deleted'), 1000);
                more := abandoned = 1000;
                room := 0;
            END IF;
        END IF;
        IF rate IS NOT NULL AND room > 0 THEN
            tokens := fill_bucket(ask.destination, rate);
            room := least(room, floor(tokens));
            more := room = 0;
        END IF;

        IF room > 0 THEN
            PERFORM FROM event WHERE coalesce(endpoint_id, trigger_name) = ask.destination
                AND status = 'pending' AND order_key IS NOT NULL ORDER BY order_key DESC LIMIT 1;
            IF FOUND THEN
                -- Where both kinds of event wait, they take turns at going first.
                SELECT * INTO heads, reached_key FROM key_heads(ask.destination, ask.after_key, CASE
                    WHEN token % 2 = 0 AND EXISTS (
                        SELECT FROM event WHERE coalesce(endpoint_id, trigger_name) = ask.destination
                            AND status = 'pending' AND ready AND order_key IS NULL)
                    THEN room / 2 ELSE room END, due_by, shapers);
            END IF;

            WITH keyed AS (
                SELECT ctid, coalesce(octet_length(content), message_size, 0) AS size FROM event
                WHERE id = ANY (heads) AND status || '' = 'pending' AND deliver_at <= due_by
                    AND is_free(lease_until, lease_due, deliver_at)
                FOR UPDATE SKIP LOCKED
            ), unkeyed AS (
                SELECT ctid, coalesce(octet_length(content), message_size, 0) AS size FROM event
                WHERE coalesce(endpoint_id, trigger_name) = ask.destination
                    AND status = 'pending' AND ready AND order_key IS NULL AND deliver_at <= due_by
                    AND (deliver_at, id) > (coalesce(ask.after_due, '-infinity'), coalesce(ask.after_id, '00000000-0000-0000-0000-000000000000'))
                    AND is_free(lease_until, lease_due, deliver_at) AND (shaped_by IS NULL OR shaped_by = ANY (shapers))
                ORDER BY deliver_at, id LIMIT room - coalesce(cardinality(heads), 0) FOR UPDATE SKIP LOCKED
            ), counted AS (
                SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size < least(ask.bytes, byte_budget) AS fits
                FROM (TABLE keyed UNION ALL TABLE unkeyed) candidate
            )
            SELECT array_agg(ctid) FILTER (WHERE fits), count(*), coalesce(sum(size) FILTER (WHERE fits), 0)
            INTO picked, candidates, picked_bytes FROM counted;
            byte_budget := byte_budget - picked_bytes;
            more := candidates = room OR candidates > cardinality(picked) IS TRUE OR reached_key IS NOT NULL;

            IF picked IS NOT NULL THEN
                RETURN QUERY WITH leased AS (
                    UPDATE event SET lease_token = token, lease_until = expiry, lease_due = deliver_at,
                        holds_key = order_key IS NOT NULL
                    WHERE ctid = ANY (picked)
                    RETURNING id, created_at, deliver_at, attempts, attempted_at, order_key, scheduled_for, message_id,
                        shaped_by, source, content, coalesce(octet_length(content), message_size, 0) AS size
                )
                SELECT e.id, coalesce(m.created_at, e.created_at), e.deliver_at, e.attempts, e.attempted_at IS NOT NULL,
                    e.order_key IS NOT NULL, e.size, e.scheduled_for, e.message_id::text COLLATE "default", m.event_type,
                    e.shaped_by::text COLLATE "default", coalesce(e.source, m.source),
                    CASE WHEN e.size <= largest THEN convert_to(coalesce(e.content, m.content,
                        CASE WHEN m.source IS NULL THEN m.payload::text END), encoding) END,
                    NULL::jsonb
                FROM leased e LEFT JOIN LATERAL (
                    SELECT * FROM message WHERE e.message_id IS NOT NULL AND id = e.message_id OFFSET 0) m ON true;
                IF tokens IS NOT NULL THEN
                    UPDATE bucket SET tokens = tokens - cardinality(picked) WHERE destination = ask.destination
                    RETURNING tokens INTO tokens;
                END IF;
            END IF;
        END IF;

        progress := jsonb_build_object(
            'halted', ask.is_paused OR (ask.is_endpoint AND receiver.enabled IS NOT TRUE),
            'more', more, 'reached_key', reached_key, 'abandoned', abandoned,
            'wait', CASE WHEN more AND tokens < 1 THEN (greatest(1, rate / 40) - tokens) / rate END,
            'endpoint', CASE WHEN receiver.enabled THEN jsonb_build_object(
                'url', receiver.url, 'headers', receiver.headers,
                'secrets', to_jsonb(ARRAY[receiver.secret]) || CASE WHEN receiver.retired_secrets = '[]' THEN '[]' ELSE (
                    SELECT coalesce(jsonb_agg(r.secret), '[]')
                    FROM jsonb_to_recordset(receiver.retired_secrets) r (secret text, until timestamptz)
                    WHERE r.until > now()) END) END);
        RETURN NEXT;
    END LOOP;
END $$;
