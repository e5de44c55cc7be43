-- Ending a lease. Every change must name the claim's token, so a late result changes nothing.

-- Records outcomes, and returns the ids that it could not record because another transaction holds their
-- rows. The arrays have one entry for each outcome. Times are given as seconds before now, so that only
-- the database's clock is ever stored.
CREATE FUNCTION record(
    ids uuid[], tokens bigint[], claimed_attempts integer[], were_attempted boolean[], statuses text[],
    started_ago double precision[], durations_ms integer[], status_codes integer[], errors text[], responses text[],
    retry_in double precision[]
) RETURNS uuid[] LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET lock_timeout = '200ms' AS $$
DECLARE
    held uuid[] := '{}';
BEGIN
    LOOP
        BEGIN
            WITH recorded AS (
                UPDATE ONLY event e SET status = o.status, attempts = e.attempts + (o.started_ago IS NOT NULL)::integer,
                    deliver_at = coalesce(now() + make_interval(secs => o.retry_in), e.deliver_at),
                    ready = false, holds_key = e.holds_key AND o.status = 'pending', settled_at = now(),
                    lease_token = NULL, lease_until = NULL, lease_due = NULL,
                    attempted_at = now() - make_interval(secs => o.started_ago), duration_ms = o.duration_ms,
                    status_code = o.status_code, last_error = o.error, response = o.response
                FROM ROWS FROM (
                    unnest(ids), unnest(tokens), unnest(claimed_attempts), unnest(were_attempted), unnest(statuses),
                    unnest(started_ago), unnest(durations_ms), unnest(status_codes), unnest(errors), unnest(responses),
                    unnest(retry_in)
                ) o (id, token, attempts, was_attempted, status, started_ago, duration_ms, status_code, error, response, retry_in)
                -- The last three conditions fence off an operator's replay. `|| ''` keeps partial indexes out of the plan.
                WHERE e.id = o.id AND e.lease_token = o.token AND o.id <> ALL (held)
                    AND e.status || '' = 'pending' AND e.attempts = o.attempts AND e.deliver_at = e.lease_due
                RETURNING o.id, o.was_attempted
            )
            -- This part still sees the rows as they were before the update.
            INSERT INTO earlier_attempt (event_id, attempted_at, status_code, duration_ms, error, response)
            SELECT e.id, e.attempted_at, e.status_code, e.duration_ms, e.last_error, e.response
            FROM recorded JOIN ONLY event e USING (id) WHERE was_attempted AND e.attempted_at IS NOT NULL;
            RETURN held;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            held := ARRAY(SELECT id FROM ONLY event WHERE id = ANY (ids)
                EXCEPT SELECT id FROM (SELECT id FROM ONLY event WHERE id = ANY (ids) FOR UPDATE SKIP LOCKED) free);
        END;
    END LOOP;
END $$;

-- Extends leases to `lease` seconds from now. When `lease` is NULL, it hands the events back.
CREATE FUNCTION renew(ids uuid[], tokens bigint[], lease double precision) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
BEGIN
    UPDATE ONLY event SET lease_until = now() + make_interval(secs => lease),
        lease_token = CASE WHEN lease IS NOT NULL THEN lease_token END
    WHERE id = ANY (ARRAY(
        SELECT e.id FROM unnest(ids, tokens) o (id, token) JOIN ONLY event e ON e.id = o.id AND e.lease_token = o.token
        FOR UPDATE OF e SKIP LOCKED));
END $$;
