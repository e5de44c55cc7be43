-- Renewing leases, and ending them with the outcomes of their events.
--
-- Joins here say `id = ANY (ARRAY[x])`. With `id = x`, a plan that was made for an empty outbox may read
-- the whole primary key, until the next ANALYZE.

-- Makes these leases last for `lease` seconds from now, and returns the tokens of those that it has changed.
CREATE FUNCTION set_lease_ends(queues text[], tokens bigint[], lease double precision) RETURNS SETOF bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY UPDATE lease SET until = now() + make_interval(secs => set_lease_ends.lease) WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM lease WHERE queue = ANY (queues) AND until > clock_timestamp() AND token = ANY (tokens) AND fetched_at IS NULL
        FOR UPDATE SKIP LOCKED))
    RETURNING token;
END $$;

-- Records outcomes, and takes their events out of their leases. An outcome counts only if its lease has not run out, and
-- its event has the version that was claimed.
--   lease_queues, lease_tokens  the leases of the outcomes
--   backoffs                    after a 429, for how long the outcome's destination is to get no request
--   has_history                 whether any of the events has had an attempt before
--   is_repeat                   An earlier call may have recorded the outcomes, so none counts as rejected.
-- The other arrays have an entry for each outcome. An event that is handed back has no status. Times are given as
-- seconds from now, so that only the database's clock is ever stored. It returns what it did not record:
--   locked    the ids whose rows another transaction holds, for which the caller should try again
--   rejected  the positions of the outcomes that do not count. Their attempts only join the history.
CREATE FUNCTION record_outcomes(
    lease_queues text[], lease_tokens bigint[], ids uuid[], tokens bigint[], versions bigint[], statuses text[],
    started_ago double precision[], durations_ms integer[], status_codes integer[], errors text[], error_codes text[], responses text[],
    retry_in double precision[], backoffs double precision[], skip_reasons text[], has_history boolean, is_repeat boolean,
    OUT locked uuid[], OUT rejected integer[]
) LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan
SET lock_timeout = '5ms' AS $$
DECLARE
    held lease;
    leases lease[];
    lapsed bigint[];
    leased_count integer;
    first_end timestamptz;
    accepted integer[];
BEGIN
    locked := '{}';
    rejected := '{}';
    LOOP
        BEGIN
            leases := '{}';
            lapsed := lease_tokens;
            leased_count := 0;
            first_end := 'infinity';
            FOR held IN
                DELETE FROM lease WHERE queue = ANY (lease_queues) AND until > now() AND token = ANY (lease_tokens) RETURNING *
            LOOP
                CONTINUE WHEN held.until <= clock_timestamp();
                leases := leases || held;
                lapsed := array_remove(lapsed, held.token);
                leased_count := leased_count + cardinality(held.ids);
                first_end := least(first_end, held.until);
            END LOOP;

            IF has_history THEN
                INSERT INTO earlier_attempt (event_id, attempted_at, status_code, duration_ms, error, error_code, response)
                SELECT e.id, e.attempted_at, e.status_code, e.duration_ms, e.last_error, e.error_code, e.response
                FROM unnest(ids, tokens, versions, statuses) o (id, token, version, status) JOIN event e ON e.id = ANY (ARRAY[o.id])
                WHERE e.attempted_at IS NOT NULL AND o.status IS NOT NULL AND o.token <> ALL (lapsed) AND o.id <> ALL (locked)
                    AND e.status || '' = 'pending' AND e.txid::text::bigint = o.version
                FOR NO KEY UPDATE OF e;
            END IF;
            WITH recorded AS (
                UPDATE event e SET status = o.status, attempts = e.attempts + (o.started_ago IS NOT NULL)::integer,
                    deliver_at = coalesce(now() + make_interval(secs => o.retry_in), e.deliver_at),
                    txid = CASE o.status WHEN 'pending' THEN pg_current_xact_id() ELSE e.txid END, settled_at = now(),
                    attempted_at = now() - make_interval(secs => o.started_ago), duration_ms = o.duration_ms,
                    status_code = o.status_code, last_error = o.error, error_code = o.error_code, response = o.response,
                    skip_reason = o.skip_reason
                -- In the order of their ids, neighbours share pages of the table and of its indexes.
                FROM (SELECT * FROM unnest(ids, tokens, versions, statuses, started_ago, durations_ms, status_codes, errors, error_codes, responses, retry_in,
                        skip_reasons)
                    WITH ORDINALITY o (id, token, version, status, started_ago, duration_ms, status_code, error, error_code, response, retry_in,
                        skip_reason, position)
                    ORDER BY id) o
                -- `|| ''` keeps the partial indexes out of the plan.
                WHERE e.id = ANY (ARRAY[o.id]) AND o.status IS NOT NULL AND o.token <> ALL (lapsed) AND o.id <> ALL (locked)
                    AND e.status || '' = 'pending' AND e.txid::text::bigint = o.version
                RETURNING o.position)
            SELECT ARRAY(TABLE recorded) INTO accepted;
            -- The rows are locked now, so no claim can take them. But one may have, if a lease ran out meanwhile.
            IF first_end <= clock_timestamp() THEN
                RAISE lock_not_available;
            END IF;
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            -- The wait may have been for a whole table, and then it has to be a longer one.
            PERFORM set_config('lock_timeout', '200ms', true);
            locked := ARRAY(SELECT id FROM event WHERE id = ANY (ids)
                EXCEPT SELECT id FROM (SELECT id FROM event WHERE id = ANY (ids) FOR UPDATE SKIP LOCKED) free);
        END;
    END LOOP;

    IF leased_count <> cardinality(ids) OR lapsed <> '{}' OR locked <> '{}' OR is_repeat THEN
        INSERT INTO lease (queue, until, token, fetched_at, ids, holds, versions)
        SELECT l.queue, l.until, l.token, l.fetched_at, left_over.* FROM unnest(leases) l, LATERAL (
            SELECT array_agg(id), array_agg(hold), array_agg(version) FILTER (WHERE version IS NOT NULL)
            FROM unnest(l.ids, l.holds, l.versions) e (id, hold, version)
            WHERE id = ANY (locked) OR (l.token, id) NOT IN (SELECT * FROM unnest(tokens, record_outcomes.ids))
            HAVING count(*) > 0) left_over;
    END IF;
    IF 0 < ANY (backoffs) THEN
        -- An endpoint that is gone gets no row, because its tenant may have been erased.
        INSERT INTO throttle (destination, until)
        SELECT destination, now() + make_interval(secs => max(seconds))
        FROM unnest(tokens, backoffs) o (token, seconds), split_part(lease_queues[array_position(lease_tokens, token)], '/', -1) destination
        WHERE seconds > 0 AND (destination !~ '^ep_[0-9a-f]{32}$' OR EXISTS (SELECT FROM endpoint WHERE id = destination)) GROUP BY destination;
    END IF;
    IF 'dead' = ANY (statuses) THEN
        PERFORM set_config('lock_timeout', '0', true);
        IF wants_notices() THEN
            PERFORM note_dead_events(trigger_name, count(*), (array_agg(last_error ORDER BY position DESC))[1])
            FROM unnest(ids, statuses) WITH ORDINALITY o (id, status, position) JOIN event e ON e.id = ANY (ARRAY[o.id])
            WHERE o.status = 'dead' AND position = ANY (accepted) GROUP BY trigger_name;
            PERFORM raise_dead_event_notices();
        END IF;
    END IF;
    IF cardinality(accepted) < cardinality(array_remove(statuses, NULL)) AND NOT is_repeat THEN
        rejected := ARRAY(
            SELECT position FROM unnest(ids, statuses) WITH ORDINALITY o (id, status, position) WHERE status IS NOT NULL AND id <> ALL (locked)
            EXCEPT SELECT unnest(accepted));
        INSERT INTO earlier_attempt (event_id, attempted_at, status_code, duration_ms, error, error_code, response)
        SELECT id, now() - make_interval(secs => started_ago[i]), status_codes[i], durations_ms[i], errors[i], error_codes[i], responses[i]
        FROM unnest(rejected) i JOIN event ON id = ANY (ARRAY[ids[i]]) WHERE started_ago[i] IS NOT NULL
        -- The lock keeps an attempt from outliving an event that is being deleted.
        FOR KEY SHARE OF event SKIP LOCKED;
    END IF;
END $$;
