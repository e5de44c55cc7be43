-- Ending a lease. Every change must name the claim's token, so a late result changes nothing.
--
-- Joins here say `id = ANY (ARRAY[x])`. With `id = x`, a plan that was made for an empty outbox may read
-- the whole primary key, until the next ANALYZE.

-- Records outcomes. The arrays have one entry for each. Times are given as seconds before now, so that only
-- the database's clock is ever stored. It returns what it did not record:
--   locked    the ids whose rows another transaction holds, for which the caller should try again
--   rejected  the positions of the outcomes whose lease was void. Their attempts only join the history.
-- With `is_repeat`, an earlier call may have recorded the outcomes, so none counts as rejected.
CREATE FUNCTION record_outcomes(
    ids uuid[], tokens bigint[], claimed_attempts integer[], were_attempted boolean[], statuses text[],
    started_ago double precision[], durations_ms integer[], status_codes integer[], errors text[], responses text[],
    retry_in double precision[], is_repeat boolean, OUT locked uuid[], OUT rejected integer[]
) LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET lock_timeout = '5ms' AS $$
DECLARE
    accepted integer[];
    retried_heads uuid[];
BEGIN
    locked := '{}';
    rejected := '{}';
    LOOP
        BEGIN
            WITH recorded AS (
                UPDATE ONLY event e SET status = o.status, attempts = e.attempts + (o.started_ago IS NOT NULL)::integer,
                    deliver_at = coalesce(now() + make_interval(secs => o.retry_in), e.deliver_at),
                    ready = false, holds_key = e.holds_key AND o.status = 'pending',
                    parked = e.order_key IS NOT NULL AND o.status = 'pending', settled_at = now(),
                    lease_token = NULL, lease_until = NULL, lease_due = NULL,
                    attempted_at = now() - make_interval(secs => o.started_ago), duration_ms = o.duration_ms,
                    status_code = o.status_code, last_error = o.error, response = o.response
                FROM ROWS FROM (
                    unnest(ids), unnest(tokens), unnest(claimed_attempts), unnest(were_attempted), unnest(statuses),
                    unnest(started_ago), unnest(durations_ms), unnest(status_codes), unnest(errors), unnest(responses),
                    unnest(retry_in)
                ) WITH ORDINALITY o (id, token, attempts, was_attempted, status, started_ago, duration_ms, status_code, error,
                    response, retry_in, position)
                -- The last three conditions fence off an operator's replay. `|| ''` keeps partial indexes out of the plan.
                WHERE e.id = ANY (ARRAY[o.id]) AND e.lease_token = o.token AND o.id <> ALL (locked)
                    AND e.status || '' = 'pending' AND e.attempts = o.attempts AND e.deliver_at = e.lease_due
                RETURNING o.id, o.position, o.was_attempted, e.order_key IS NOT NULL AND NOT e.parked AS frees_key
            ), moved AS (
                -- This part still sees the rows as they were before the update.
                INSERT INTO earlier_attempt (event_id, attempted_at, status_code, duration_ms, error, response)
                SELECT e.id, e.attempted_at, e.status_code, e.duration_ms, e.last_error, e.response
                FROM recorded JOIN ONLY event e ON e.id = ANY (ARRAY[recorded.id])
                WHERE was_attempted AND e.attempted_at IS NOT NULL
            )
            SELECT coalesce(array_agg(position), '{}'), array_agg(id) FILTER (WHERE was_attempted AND frees_key)
            INTO accepted, retried_heads FROM recorded;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            -- The wait may have been for a whole table, and then it has to be a longer one.
            PERFORM set_config('lock_timeout', '200ms', true);
            locked := ARRAY(SELECT id FROM ONLY event WHERE id = ANY (ids)
                EXCEPT SELECT id FROM (SELECT id FROM ONLY event WHERE id = ANY (ids) FOR UPDATE SKIP LOCKED) free);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', '0', true);

    IF retried_heads IS NOT NULL THEN
        PERFORM unpark_key(coalesce(shaped_by || '/' || endpoint_id, endpoint_id, trigger_name), order_key)
        FROM ONLY event WHERE id = ANY (retried_heads);
    END IF;
    IF 'dead' = ANY (statuses) AND wants_notices() THEN
        PERFORM note_deaths(trigger_name, count(*), (array_agg(last_error ORDER BY position DESC))[1])
        FROM unnest(ids, statuses) WITH ORDINALITY o (id, status, position) JOIN ONLY event e ON e.id = ANY (ARRAY[o.id])
        WHERE o.status = 'dead' AND position = ANY (accepted) GROUP BY trigger_name;
        PERFORM raise_death_notices();
    END IF;
    IF cardinality(accepted) < cardinality(ids) AND NOT is_repeat THEN
        rejected := ARRAY(
            SELECT position FROM unnest(ids) WITH ORDINALITY o (id, position) WHERE id <> ALL (locked)
            EXCEPT SELECT unnest(accepted));
        INSERT INTO earlier_attempt (event_id, attempted_at, status_code, duration_ms, error, response)
        SELECT id, now() - make_interval(secs => started_ago[i]), status_codes[i], durations_ms[i], errors[i], responses[i]
        FROM unnest(rejected) i JOIN ONLY event ON id = ANY (ARRAY[ids[i]]) WHERE started_ago[i] IS NOT NULL
        -- The lock keeps an attempt from outliving an event that is being deleted.
        FOR KEY SHARE OF event SKIP LOCKED;
    END IF;
END $$;

-- Extends leases to `lease` seconds from now. When `lease` is NULL, it hands the events back. It returns the
-- ids of the events that it had to leave, because another transaction holds their rows.
CREATE FUNCTION set_leases(ids uuid[], tokens bigint[], lease double precision) RETURNS uuid[]
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    free uuid[] := ARRAY(
        SELECT e.id FROM unnest(ids, tokens) o (id, token) JOIN ONLY event e ON e.id = ANY (ARRAY[o.id]) AND e.lease_token = o.token
        FOR UPDATE OF e SKIP LOCKED);
BEGIN
    UPDATE ONLY event SET lease_until = now() + make_interval(secs => lease),
        lease_token = CASE WHEN lease IS NOT NULL THEN lease_token END
    WHERE id = ANY (free);
    IF cardinality(free) = cardinality(ids) THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT e.id FROM unnest(ids, tokens) o (id, token) JOIN ONLY event e ON e.id = ANY (ARRAY[o.id]) AND e.lease_token = o.token
        EXCEPT SELECT unnest(free));
END $$;
