-- Leasing events. A claim is a function so that it is one round trip with cached plans, also behind a
-- pooler, and so that it carries its planner settings. Without them, statistics taken from an empty
-- outbox would turn each of its statements into a sequential scan.

-- Refills and locks a destination's token bucket, and returns how many tokens it holds. While another
-- claim has the bucket, that is none. A bucket holds a tenth of a second's tokens, which bounds a burst.
CREATE FUNCTION fill_bucket(target text, rate double precision) RETURNS double precision
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    capacity double precision := greatest(1, rate / 10);
    filled double precision;
BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema || '.' || target, 0)) THEN
        RETURN 0;
    END IF;
    INSERT INTO bucket AS b (destination, tokens, filled_at) VALUES (target, capacity, clock_timestamp())
    ON CONFLICT (destination) DO UPDATE SET filled_at = excluded.filled_at,
        tokens = least(capacity, b.tokens + rate * greatest(0, date_part('epoch', excluded.filled_at - b.filled_at)))
    RETURNING tokens INTO filled;
    RETURN filled;
END $$;

-- Takes one token for a request that is about to start. It returns NULL if it got one, and otherwise how
-- many seconds to wait. Where events and requests are not one to one, this replaces the claim's tokens.
CREATE FUNCTION take_token(target text, rate double precision) RETURNS double precision
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    filled double precision;
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    -- fill_bucket() would take a bucket that is busy for an empty one.
    PERFORM pg_advisory_xact_lock(hashtextextended(current_schema || '.' || target, 0));
    filled := fill_bucket(target, rate);
    IF filled < 1 THEN
        RETURN (1 - filled) / rate;
    END IF;
    UPDATE bucket SET tokens = tokens - 1 WHERE destination = target;
    RETURN NULL;
END $$;

-- Chooses and locks up to `room` events from one destination's queues, within `byte_room`. The first event
-- always fits, unless `is_strict`. Events with no key are taken from after the cursor (`after_due`,
-- `after_id`), and keys as walk_keys() says. Any room that is left goes to the keys' followers, as
-- pick_followers() says. `more` says whether another claim may find more.
CREATE FUNCTION pick_events(target text, queues text[], room integer, byte_room bigint, is_strict boolean,
    after_due timestamptz, after_id uuid, after_key bigint, keys_since timestamptz, only_keys bigint[],
    most_followers integer, longest_run integer, due_by timestamptz,
    OUT picked tid[], OUT bytes bigint, OUT more boolean, OUT reached_key bigint, OUT is_too_large boolean)
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    queues_with_keys text[] := CASE WHEN only_keys IS NOT NULL THEN queues ELSE ARRAY(
        SELECT queue FROM unnest(queues) queue, LATERAL (
            SELECT FROM ONLY event
            WHERE status = 'pending' AND NOT parked AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                AND order_key IS NOT NULL AND deliver_at >= keys_since
            ORDER BY order_key DESC LIMIT 1) last) END;
    room_for_keys integer := room;
    heads tid[];
    has_parked boolean := false;
    candidates integer;
    runs record;
BEGIN
    IF queues_with_keys <> '{}' THEN
        -- Where events with and without a key both wait, half of the claims leave room for those without.
        IF random() < 0.5 THEN
            PERFORM FROM unnest(queues) queue, LATERAL (
                SELECT FROM ONLY event
                WHERE status = 'pending' AND ready AND order_key IS NULL AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                    AND deliver_at >= after_due
                LIMIT 1) first;
            room_for_keys := CASE WHEN FOUND THEN room / 2 ELSE room END;
        END IF;
        SELECT * INTO heads, reached_key, has_parked
        FROM walk_keys(target, queues_with_keys, after_key, keys_since, only_keys, room_for_keys, due_by);
    END IF;

    WITH keyed AS (
        -- `|| ''` keeps the partial indexes out of the plan, so that it goes straight to the rows.
        SELECT ctid, coalesce(octet_length(content), message_size, 0) AS size FROM ONLY event
        WHERE ctid = ANY (heads) AND status || '' = 'pending' AND deliver_at <= due_by
            AND is_free(lease_until, lease_due, deliver_at)
        FOR UPDATE SKIP LOCKED
    ), unkeyed AS (
        SELECT ctid, size FROM unnest(queues) queue, LATERAL (
            SELECT ctid, coalesce(octet_length(content), message_size, 0) AS size, deliver_at, id FROM ONLY event
            WHERE status = 'pending' AND ready AND order_key IS NULL AND coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name) = queue
                AND deliver_at <= due_by AND (deliver_at, id) > (after_due, after_id)
                AND is_free(lease_until, lease_due, deliver_at)
            ORDER BY deliver_at, id LIMIT room - coalesce(cardinality(heads), 0) FOR UPDATE SKIP LOCKED) oldest
        ORDER BY deliver_at, id LIMIT room - coalesce(cardinality(heads), 0)
    ), counted AS (
        SELECT *, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - CASE WHEN is_strict THEN 0 ELSE size END < byte_room AS fits
        FROM (TABLE keyed UNION ALL TABLE unkeyed) candidate
    )
    SELECT array_agg(ctid) FILTER (WHERE fits), count(*), coalesce(sum(size) FILTER (WHERE fits), 0)
    INTO picked, candidates, bytes FROM counted;
    is_too_large := candidates > 0 AND picked IS NULL;
    more := candidates = room OR candidates > coalesce(cardinality(picked), 0) OR reached_key IS NOT NULL OR has_parked;

    most_followers := least(most_followers, room - candidates);
    IF heads IS NOT NULL AND most_followers > 0 AND longest_run > 1 AND candidates = cardinality(picked) THEN
        -- Half of the bytes are left for other keys, in case these runs stall.
        runs := pick_followers(picked, queues_with_keys, most_followers, longest_run, byte_room / 2 - bytes, due_by);
        picked := picked || runs.followers;
        bytes := bytes + runs.bytes;
    END IF;
END $$;

-- Ends those of the picked events whose message's content was deleted, which an UPDATE can have made pending again. That
-- moves their rows, so the claim does not lease them.
CREATE FUNCTION end_expunged(picked tid[]) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    expunged uuid[] := ARRAY(
        SELECT id FROM ONLY event e WHERE ctid = ANY (picked)
            AND (SELECT is_expunged FROM message_options WHERE message_id = e.message_id));
BEGIN
    IF expunged <> '{}' THEN
        PERFORM end_events(expunged, 'its content was deleted');
    END IF;
END $$;

-- The secrets that an endpoint has rotated out and that still sign, as a JSON array.
CREATE FUNCTION secrets_in_grace(retired_secrets jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(jsonb_agg(secret), '[]')
    FROM jsonb_to_recordset(retired_secrets) retired (secret text, until timestamptz) WHERE until > now());

-- Replaces each character that has no equivalent in UTF-8, which some server encodings allow. Sending
-- one would fail the whole claim.
CREATE FUNCTION convertible(value text, replacement text) RETURNS text LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
DECLARE
    letter text;
BEGIN
    PERFORM convert_to(value, 'UTF8');
    RETURN value;
EXCEPTION WHEN untranslatable_character THEN
    FOR letter IN SELECT DISTINCT c FROM string_to_table(value, NULL) c LOOP
        BEGIN
            PERFORM convert_to(letter, 'UTF8');
        EXCEPTION WHEN untranslatable_character THEN
            value := replace(value, letter, replacement);
        END;
    END LOOP;
    RETURN value;
END $$;

-- Leases events for several destinations.
--   token, lease  what the leases are fenced by, and how many seconds they last
--   asks          for each destination, its credits in events and bytes, and where its last claim ended
--   byte_budget   the bytes for all destinations together
--   shapers       the triggers with `send` whose messages the caller can shape
--   largest       content larger than this is not returned
--   due_by        events that fell due later are left
-- It returns the leased events, and then a row for each destination, whose `progress` says how to go on.
CREATE FUNCTION claim_events(token bigint, lease double precision, asks jsonb, byte_budget bigint, shapers text[],
    largest integer, due_by timestamptz)
RETURNS TABLE (
    destination text, id uuid, created_at timestamptz, deliver_at timestamptz, attempts integer, was_attempted boolean,
    order_key bigint, order_seq bigint, size integer, scheduled_for timestamptz, from_cron boolean, message_id text,
    event_type text, shaped_by text, source text, is_raw boolean, content_type text, content bytea, progress jsonb
) LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET work_mem = '32MB' AS $$
#variable_conflict use_column
DECLARE
    -- SQL_ASCII can hold bytes that are not UTF-8, and converting one would fail the whole claim.
    encoding name := CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END;
    is_converted boolean := getdatabaseencoding() <> encoding;
    expiry timestamptz := now() + make_interval(secs => lease);
    request record;
    is_all_paused boolean;
    are_webhooks_paused boolean;
    own_database text;
    picked tid[] := '{}';
    destinations text[];
    progresses jsonb[];
BEGIN
    -- A claim lost in a crash costs a repeat at worst, and waiting for the disk would delay every event.
    PERFORM set_config('synchronous_commit', 'off', true);
    due_by := least(due_by, now());
    shapers := ARRAY(SELECT s FROM unnest(shapers) s WHERE s NOT IN (SELECT name FROM paused));

    SELECT bool_or(name = '_all') IS TRUE, bool_or(name = '_webhooks') IS TRUE INTO is_all_paused, are_webhooks_paused
    FROM paused WHERE name IN ('_all', '_webhooks');

    FOR request IN
        SELECT *, is_all_paused OR (are_webhooks_paused AND is_endpoint) OR destination IN (SELECT name FROM halted) AS is_halted
        FROM jsonb_to_recordset(asks) a (
            destination text, is_endpoint boolean, events integer, bytes bigint, is_strict boolean,
            rate_limit double precision, after_due timestamptz, after_id uuid, after_key bigint, keys_since timestamptz,
            only_keys bigint[], followers integer, longest_run integer)
    LOOP
        EXIT WHEN byte_budget <= 0;
        DECLARE
            is_halted boolean := request.is_halted;
            room integer;
            rate double precision := request.rate_limit;
            tokens double precision;
            queues text[] := ARRAY[request.destination];
            target endpoint;
            abandoned bigint := 0;
            pick record;
            more boolean := false;
            reached_key bigint;
            is_too_large boolean := false;
        BEGIN
            IF request.is_endpoint THEN
                SELECT * INTO target FROM endpoint WHERE id = request.destination;
                rate := target.rate_limit;
                IF shapers <> '{}' THEN
                    queues := queues || ARRAY(SELECT unnest(shapers) || '/' || request.destination);
                END IF;
                IF target.enabled IS NOT TRUE THEN
                    abandoned := abandon(request.destination,
                        coalesce('the endpoint is disabled: ' || target.disabled_reason, 'the endpoint was deleted'), 1000);
                    more := abandoned = 1000;
                END IF;
                IF own_database IS NULL THEN
                    own_database := (TABLE own_origin);
                END IF;
                is_halted := is_halted OR target.enabled IS NOT TRUE OR (target.origin <> own_database) IS TRUE;
            END IF;
            room := CASE WHEN is_halted THEN 0 ELSE request.events END;
            IF rate IS NOT NULL AND room > 0 THEN
                tokens := fill_bucket(request.destination, rate);
                room := least(room, floor(tokens));
                more := room = 0;
            END IF;

            IF room > 0 THEN
                pick := pick_events(request.destination, queues, room,
                    CASE WHEN request.is_strict THEN request.bytes ELSE least(request.bytes, byte_budget) END,
                    request.is_strict, coalesce(request.after_due, '-infinity'),
                    coalesce(request.after_id, '00000000-0000-0000-0000-000000000000'), request.after_key,
                    coalesce(request.keys_since, '-infinity'), request.only_keys,
                    request.followers, request.longest_run, due_by);
                byte_budget := byte_budget - pick.bytes;
                more := pick.more;
                reached_key := pick.reached_key;
                is_too_large := pick.is_too_large;
                picked := picked || pick.picked;
                IF tokens IS NOT NULL AND pick.picked IS NOT NULL THEN
                    UPDATE bucket SET tokens = tokens - cardinality(pick.picked) WHERE destination = request.destination
                    RETURNING tokens INTO tokens;
                END IF;
            END IF;

            destinations := destinations || request.destination;
            progresses := progresses || jsonb_build_object(
                'halted', is_halted, 'more', more, 'reached_key', reached_key, 'abandoned', abandoned,
                'is_too_large', is_too_large, 'rate_limit', rate,
                'wait', CASE WHEN more AND tokens < 1 THEN (greatest(1, rate / 40) - tokens) / rate END,
                'endpoint', CASE WHEN target.enabled THEN jsonb_build_object(
                    'url', target.url, 'headers', target.headers,
                    'secrets', to_jsonb(ARRAY[target.secret]) || CASE target.retired_secrets
                        WHEN '[]' THEN '[]' ELSE secrets_in_grace(target.retired_secrets) END) END);
        END;
    END LOOP;

    IF picked <> '{}' AND asks @> '[{"is_endpoint": true}]' THEN
        PERFORM end_expunged(picked);
    END IF;
    IF picked <> '{}' THEN
        -- One statement leases the events of all destinations, because it has to prepare every index of `event`.
        RETURN QUERY WITH leased AS (
            UPDATE ONLY event SET lease_token = token, lease_until = expiry, lease_due = deliver_at, holds_key = order_key IS NOT NULL
            WHERE ctid = ANY (picked)
            RETURNING coalesce(endpoint_id, trigger_name) AS destination, id, created_at, deliver_at, attempts, attempted_at, last_error, order_key,
                order_seq, scheduled_for, from_cron, message_id, shaped_by, source, content,
                coalesce(octet_length(content), message_size, 0) AS size
        )
        SELECT e.destination::text COLLATE "default", e.id, coalesce(m.created_at, e.created_at), e.deliver_at, e.attempts,
            e.attempted_at IS NOT NULL OR e.last_error IS NOT NULL, e.order_key, e.order_seq, e.size, e.scheduled_for, e.from_cron,
            e.message_id::text COLLATE "default",
            CASE WHEN is_converted THEN convertible(m.event_type, '?') ELSE m.event_type END,
            e.shaped_by::text COLLATE "default", coalesce(e.source, m.source), c.is_raw,
            CASE WHEN c.is_raw THEN (SELECT content_type::text COLLATE "default" FROM raw_content_type WHERE message_id = m.id) END,
            CASE WHEN e.size <= largest THEN convert_to(
                CASE WHEN is_converted THEN convertible(stored, E'\\ufffd') ELSE stored END, encoding) END,
            NULL::jsonb
        FROM leased e LEFT JOIN LATERAL (
            SELECT * FROM message WHERE e.message_id IS NOT NULL AND id = e.message_id OFFSET 0) m ON true,
        LATERAL (SELECT coalesce(e.content, m.content, CASE WHEN m.source IS NULL THEN m.payload::text END),
            m.source IS NULL AND m.content IS NOT NULL) c (stored, is_raw);
    END IF;

    -- These come last, because a small row ahead of a large one would make the client allocate another buffer.
    FOR destination, progress IN SELECT unnest(destinations), unnest(progresses) LOOP
        IF is_converted THEN
            progress := convertible(progress::text, '?');
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;
