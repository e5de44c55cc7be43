-- Disabling endpoints that fail, and ending the events that wait for them.

-- Makes pending events dead with no further attempt, and returns how many. The caller has locked them.
CREATE FUNCTION end_events(ids uuid[], reason text) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    -- last_error is about to stop describing the last attempt, so that attempt moves out first.
    INSERT INTO earlier_attempt (event_id, attempted_at, status_code, duration_ms, error, response)
    SELECT id, attempted_at, status_code, duration_ms, last_error, response FROM ONLY event WHERE id = ANY (ids) AND attempted_at IS NOT NULL;
    UPDATE ONLY event SET status = 'dead', last_error = reason, settled_at = now(), ready = false, holds_key = false,
        lease_token = NULL, lease_until = NULL, attempted_at = NULL, status_code = NULL, duration_ms = NULL,
        response = NULL
    WHERE id = ANY (ids);
    RETURN cardinality(ids);
END $$;

-- Makes up to `most` of a deleted or disabled endpoint's events dead, and returns how many. Events in
-- flight are left to their claims.
CREATE FUNCTION abandon(endpoint text, reason text, most bigint) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    ended bigint := end_events(ARRAY(
        SELECT id FROM ONLY event WHERE endpoint_id = endpoint AND status = 'pending' AND is_free(lease_until, lease_due, deliver_at)
        LIMIT most FOR UPDATE SKIP LOCKED), reason);
BEGIN
    -- Whoever disables or deletes an endpoint needs no notice of it.
    PERFORM note_deaths('_webhooks', ended, reason) FROM endpoint e WHERE e.id = abandon.endpoint AND disabled_reason <> 'by request';
    RETURN ended;
END $$;

-- Notes which endpoints answered and which only failed. It disables those that answered 410 or have
-- failed for `disable_after` seconds.
--   disabled   the id, tenant and reason of each endpoint that it disabled
--   abandoned  how many waiting events it made dead
--   locked     the endpoints whose rows another transaction holds, for which the caller should try again
CREATE FUNCTION note_health(answered text[], failed text[], failed_ago double precision[], gone boolean[],
    disable_after double precision, OUT disabled jsonb, OUT abandoned bigint, OUT locked text[])
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    concerned text[] := ARRAY(
        SELECT id FROM endpoint WHERE id = ANY (answered) AND failing_since IS NOT NULL
        UNION SELECT id FROM endpoint WHERE id = ANY (failed));
    free text[];
    failure record;
    reason text;
BEGIN
    disabled := '[]';
    abandoned := 0;
    locked := '{}';
    IF concerned = '{}' THEN
        RETURN;
    END IF;
    free := ARRAY(SELECT id FROM endpoint WHERE id = ANY (concerned) FOR UPDATE SKIP LOCKED);
    locked := ARRAY(SELECT unnest(concerned) EXCEPT SELECT unnest(free));
    UPDATE endpoint SET failing_since = NULL
    WHERE id = ANY (ARRAY(SELECT unnest(answered) INTERSECT SELECT unnest(free))) AND failing_since IS NOT NULL;

    FOR failure IN
        SELECT e.id, e.tenant_id, e.disabled_reason, e.failing_since, f.gone, f.at, f.at >= e.changed_at AS counts
        FROM (SELECT *, now() - make_interval(secs => ago) AS at FROM unnest(failed, failed_ago, gone) u (id, ago, gone)) f
        JOIN endpoint e USING (id) WHERE f.id <> ALL (locked)
    LOOP
        reason := CASE
            WHEN failure.disabled_reason IS NOT NULL OR NOT failure.counts THEN NULL
            WHEN failure.gone THEN 'it answered 410 Gone'
            WHEN date_part('epoch', now() - failure.failing_since) >= disable_after
                THEN 'every attempt has failed for longer than webhooks.disable_after' END;
        IF reason IS NOT NULL OR (failure.counts AND failure.failing_since IS NULL) THEN
            UPDATE endpoint SET failing_since = coalesce(failing_since, failure.at),
                enabled = enabled AND reason IS NULL, disabled_reason = coalesce(reason, disabled_reason)
            WHERE id = failure.id;
        END IF;
        IF reason IS NOT NULL THEN
            disabled := disabled || jsonb_build_object('id', failure.id, 'tenant', convertible(failure.tenant_id, '?'), 'reason', reason);
            IF wants_notices() THEN
                PERFORM raise_notice('endpoint.disabled',
                    format('Endpoint %s of tenant %s is disabled: %s', failure.id, failure.tenant_id, reason),
                    jsonb_build_object('tenantId', failure.tenant_id, 'endpointId', failure.id, 'reason', reason));
            END IF;
        END IF;
        reason := coalesce(reason, failure.disabled_reason);
        IF reason IS NOT NULL THEN
            abandoned := abandoned + abandon(failure.id, 'the endpoint is disabled: ' || reason, 10000);
        END IF;
    END LOOP;
END $$;
