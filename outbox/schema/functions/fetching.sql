-- Endpoints that fetch. Their URL is `poll:`, and only a claim for one of their fetches takes their events.
--
-- An event that has been handed over stays in its lease, which then has `fetched_at`, until its result is recorded or it
-- times out. No instance holds such a lease, so any of them can end it.

CREATE FUNCTION find_fetcher(endpoint text) RETURNS TABLE (settings jsonb, is_enabled boolean, is_temporary boolean)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY
    SELECT endpoint_json(e), enabled, (SELECT o.is_temporary FROM endpoint_options o WHERE endpoint_id = $1) IS TRUE FROM endpoint e WHERE id = $1;
END $$;

-- The queues of an endpoint that have pending events. Those that are `known` count as due, and are not read.
CREATE FUNCTION queues_of(endpoint text, send_triggers text[], known text[]) RETURNS TABLE (name text, first_due timestamptz)
LANGUAGE plpgsql STABLE ROWS 1 SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    send_trigger text;
BEGIN
    FOREACH send_trigger IN ARRAY send_triggers || NULL::text LOOP
        name := concat(send_trigger || '/', endpoint);
        first_due := clamped(CASE WHEN name = ANY (known) THEN now()
            ELSE (SELECT deliver_at FROM pending_event WHERE queue = name ORDER BY deliver_at LIMIT 1) END);
        CONTINUE WHEN first_due IS NULL;
        RETURN NEXT;
    END LOOP;
END $$;

-- Notes that an endpoint is being fetched from, unless that was noted in the last `resolution` seconds, and returns its queues.
--   due_in      in how many seconds its first event falls due
--   unreported  how many of its events have been fetched, and have no result yet
CREATE FUNCTION note_fetch(endpoint text, send_triggers text[], known text[], resolution double precision)
RETURNS TABLE (name text, due_in double precision, unreported bigint)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    PERFORM set_config('synchronous_commit', 'off', true);
    UPDATE endpoint_options SET fetched_at = now() WHERE ctid = (
        SELECT ctid FROM endpoint_options WHERE endpoint_id = endpoint AND (fetched_at > now() - make_interval(secs => resolution)) IS NOT TRUE
        FOR NO KEY UPDATE SKIP LOCKED);
    RETURN QUERY
    SELECT q.name, date_part('epoch', first_due - now()), (SELECT coalesce(sum(cardinality(ids)), 0) FROM lease WHERE queue = q.name AND until > now())
    FROM queues_of(endpoint, send_triggers, known) q;
END $$;

-- Leaves only these events in a claim's lease, and lets that wait for their results. Returns whether the lease still lasted.
-- It then outlasts the `timeout`, so that no claim takes an event before its failed attempt is recorded.
CREATE FUNCTION hand_over(lease_queue text, lease_token bigint, fetched uuid[], fetched_versions bigint[], timeout double precision) RETURNS boolean
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET enable_nestloop = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    UPDATE lease SET fetched_at = now(), until = now() + make_interval(mins => 10, secs => timeout), (ids, holds, versions) = (
        SELECT array_agg(id), array_agg(hold), array_agg(version)
        FROM unnest(ids, holds) e (id, hold) JOIN unnest(fetched, fetched_versions) f (id, version) USING (id))
    WHERE queue = lease_queue AND until > now() AND until > clock_timestamp() AND token = lease_token;
    RETURN FOUND;
END $$;

-- The events of these leases that an endpoint has fetched, and that have no result yet, even if they are deleted.
-- With `wanted`, it returns only those events.
CREATE FUNCTION fetched_events(endpoint text, tokens bigint[], wanted uuid[])
RETURNS TABLE (queue text, token bigint, fetched_ago double precision, id uuid, version bigint, deliver_at timestamptz,
    attempts integer, was_attempted boolean, order_key bigint, traceparent text)
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
BEGIN
    -- Recording replaces a lease's row, so whoever waited for that row would not find the lease.
    PERFORM pg_advisory_xact_lock(hashtextextended(current_schema || '.results of ' || endpoint, 0));
    RETURN QUERY
    SELECT l.queue::text COLLATE "default", token, greatest(0, date_part('epoch', clock_timestamp() - fetched_at)), fetched.id, version,
        clamped(coalesce(deliver_at, now())), coalesce(attempts, 0), attempted_at IS NOT NULL, order_key, traceparent::text COLLATE "default"
    FROM (SELECT * FROM lease WHERE token = ANY (tokens) AND fetched_at IS NOT NULL OFFSET 0) l, unnest(ids, versions) fetched (id, version)
        LEFT JOIN LATERAL (SELECT * FROM event WHERE id = ANY (ARRAY[fetched.id]) OFFSET 0) e ON true
    WHERE until > clock_timestamp() AND split_part(l.queue, '/', -1) = endpoint AND (wanted IS NULL OR fetched.id IN (SELECT unnest(wanted)));
END $$;

-- The deadlines of endpoints that fetch, each with the seconds until it passes. A row with a `token` is for the results
-- of that lease. One without is for the next fetch, while events wait. It returns the first 1,000, up to one that lies ahead.
CREATE FUNCTION fetch_deadlines(send_triggers text[], timeout double precision, disable_after double precision)
RETURNS TABLE (endpoint_id text, token bigint, due_in double precision)
LANGUAGE sql STABLE SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    SELECT id, token, due_in FROM (
        SELECT *, lag(due_in) OVER (ORDER BY due_in) AS previous FROM (
            SELECT split_part(queue, '/', -1), token, date_part('epoch', fetched_at - now()) + timeout
            FROM lease WHERE fetched_at IS NOT NULL AND until > now()
            UNION ALL
            SELECT id, NULL, date_part('epoch', greatest(first_due, fetched_at, changed_at) - now()) + disable_after
            FROM endpoint JOIN endpoint_options ON endpoint_id = id, queues_of(id, send_triggers, '{}')
            WHERE url = 'poll:' AND enabled AND disable_after IS NOT NULL AND origin = (TABLE own_origin)
                AND paused_as('_webhooks', id, split_part(name, '/', 1)) IS NULL
        ) deadline (id, token, due_in)
    ) in_order WHERE (previous > 0) IS NOT TRUE ORDER BY due_in LIMIT 1000
$$;

-- Deletes the temporary endpoints that have been left behind, and returns how many.
CREATE FUNCTION sweep_temporary_endpoints() RETURNS integer
LANGUAGE sql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    SELECT count(delete_endpoint(tenant_id, id))::integer FROM (
        SELECT e.tenant_id, id FROM endpoint e JOIN endpoint_options ON endpoint_id = id
        WHERE url = 'poll:' AND is_temporary AND greatest(created_at, fetched_at) < now() - interval '50 minutes'
        LIMIT 1000 FOR UPDATE SKIP LOCKED) left_behind
$$;

-- Has every instance find the events of an endpoint that no longer fetches. They read on from the first of each queue.
CREATE FUNCTION announce_events(endpoint text) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    UPDATE event SET txid = pg_current_xact_id() WHERE id = ANY (ARRAY(
        SELECT DISTINCT ON (shaped_by) id FROM event WHERE endpoint_id = $1 AND status = 'pending' AND id NOT IN (SELECT id FROM leased_event)
        ORDER BY shaped_by, deliver_at, id))
$$;
