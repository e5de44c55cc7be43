-- Disabling endpoints that fail, and ending the events that wait for them.

-- Makes pending events dead with no further attempt, and returns how many. The caller has locked them.
-- `code` is one of those in outbox/src/error_code.rs.
CREATE FUNCTION end_events(ids uuid[], reason text, code text) RETURNS bigint
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    -- last_error is about to stop describing the last attempt, so that attempt moves out first.
    INSERT INTO earlier_attempt (event_id, attempted_at, status_code, duration_ms, error, error_code, response)
    SELECT id, attempted_at, status_code, duration_ms, last_error, error_code, response FROM event WHERE id = ANY (ids) AND attempted_at IS NOT NULL;
    UPDATE event SET status = 'dead', last_error = reason, error_code = code, settled_at = now(), attempted_at = NULL, status_code = NULL,
        duration_ms = NULL, response = NULL, merge_key = late_merge_key(merge_key, message_id)
    WHERE id = ANY (ids);
    RETURN cardinality(ids);
END $$;

-- Makes a deleted or disabled endpoint's events dead. Events in flight are left to their claims. A disabled endpoint
-- keeps those that are scheduled for later, because it may be enabled again by then.
CREATE FUNCTION abandon_endpoint(endpoint text, reason text, code text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    locked uuid[] := ARRAY(
        SELECT id FROM event WHERE endpoint_id = endpoint AND status = 'pending' AND id NOT IN (SELECT id FROM leased_event)
            AND (code = 'endpoint_disabled' AND scheduled_for > now()) IS NOT TRUE
        FOR UPDATE SKIP LOCKED);
    -- A claim may have committed while that statement ran.
    ended bigint := end_events(ARRAY(SELECT unnest(locked) EXCEPT SELECT id FROM leased_event), reason, code);
BEGIN
    -- Whoever disables or deletes an endpoint needs no notice of it.
    PERFORM note_dead_events('_webhooks', ended, reason) FROM endpoint e WHERE e.id = abandon_endpoint.endpoint AND disabled_reason <> 'by request';
END $$;

-- A claim's answer to a request for a deleted or disabled endpoint. It ends a few of the queue's events, unless the claim
-- `is_busy` because it has done so for another queue.
CREATE FUNCTION abandon_queue(request claim_request, target endpoint, is_busy boolean) RETURNS jsonb LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    max_events CONSTANT integer := 200;
    reason text := coalesce('the endpoint is disabled: ' || target.disabled_reason, 'the endpoint was deleted');
    from_time timestamptz := coalesce(request.from_time, '-infinity');
    ids uuid[];
    first_left record;
BEGIN
    IF is_busy THEN
        RETURN jsonb_build_object('next', position_json(from_time, NULL, clamped(from_time)), 'wait', 0.1);
    END IF;
    -- It goes no further than a page that has events to keep. Retries behind that end when they fall due.
    SELECT coalesce(array_agg(id) FILTER (WHERE (target.id IS NOT NULL AND scheduled_for > now()) IS NOT TRUE), '{}'), max(deliver_at)
    INTO ids, from_time FROM (
        SELECT id, deliver_at, scheduled_for FROM pending_event
        WHERE queue = request.queue AND deliver_at >= from_time AND id NOT IN (SELECT id FROM leased_event WHERE queue = request.queue)
        ORDER BY deliver_at LIMIT max_events FOR UPDATE SKIP LOCKED) first;
    PERFORM end_events(ids, reason, CASE WHEN target.disabled_reason IS NULL THEN 'endpoint_deleted' ELSE 'endpoint_disabled' END);
    PERFORM note_dead_events('_webhooks', cardinality(ids), reason) WHERE target.disabled_reason <> 'by request';
    IF cardinality(ids) = max_events THEN
        RETURN jsonb_build_object('abandoned', max_events, 'next', position_json(from_time, NULL, clamped(from_time)), 'wait', 0.005);
    END IF;
    SELECT deliver_at, scheduled_for INTO first_left FROM pending_event WHERE queue = request.queue ORDER BY deliver_at LIMIT 1;
    IF first_left.scheduled_for > now() THEN
        RETURN jsonb_build_object('abandoned', cardinality(ids), 'next', position_json(first_left.deliver_at, NULL, now()), 'wait', 0.1);
    END IF;
    RETURN jsonb_build_object('abandoned', cardinality(ids), 'skipped', time_text(first_left.deliver_at));
END $$;

-- Notes which endpoints answered and which only failed. It disables those that have failed for `disable_after`
-- seconds, and those for which `reasons` has one.
--   disabled   the id, tenant and reason of each endpoint that it disabled
--   locked     the endpoints whose rows another transaction holds, for which the caller should try again
CREATE FUNCTION note_health(answered text[], failed text[], failed_ago double precision[], reasons text[],
    disable_after double precision, OUT disabled jsonb, OUT locked text[])
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_hashjoin = off
SET enable_mergejoin = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    concerned text[] := ARRAY(
        SELECT id FROM endpoint WHERE id = ANY (answered) AND failing_since IS NOT NULL
        UNION SELECT id FROM endpoint WHERE id = ANY (failed));
    free text[];
    failure record;
    reason text;
BEGIN
    disabled := '[]';
    locked := '{}';
    IF concerned = '{}' THEN
        RETURN;
    END IF;
    free := ARRAY(SELECT id FROM endpoint WHERE id = ANY (concerned) FOR UPDATE SKIP LOCKED);
    locked := ARRAY(SELECT unnest(concerned) EXCEPT SELECT unnest(free));
    UPDATE endpoint SET failing_since = NULL
    WHERE id = ANY (ARRAY(SELECT unnest(answered) INTERSECT SELECT unnest(free))) AND failing_since IS NOT NULL;

    FOR failure IN
        SELECT e.id, e.tenant_id, e.disabled_reason, e.failing_since, f.reason, f.at, f.at >= e.changed_at AS counts
        FROM (SELECT *, now() - make_interval(secs => ago) AS at FROM unnest(failed, failed_ago, reasons) u (id, ago, reason)) f
        JOIN endpoint e USING (id) WHERE f.id <> ALL (locked)
    LOOP
        reason := CASE
            WHEN failure.disabled_reason IS NOT NULL OR NOT failure.counts THEN NULL
            WHEN failure.reason IS NOT NULL THEN failure.reason
            WHEN date_part('epoch', now() - failure.failing_since) >= disable_after
                THEN 'every attempt has failed for longer than webhooks.disable_after' END;
        IF reason IS NOT NULL OR (failure.counts AND failure.failing_since IS NULL) THEN
            UPDATE endpoint SET failing_since = coalesce(failing_since, failure.at),
                enabled = enabled AND reason IS NULL, disabled_reason = coalesce(reason, disabled_reason)
            WHERE id = failure.id;
        END IF;
        IF reason IS NOT NULL THEN
            disabled := disabled || jsonb_build_object('id', failure.id, 'tenant', convertible(failure.tenant_id, '?'), 'reason', reason);
            PERFORM note_action('endpoint.update', failure.id, failure.tenant_id,
                jsonb_build_object('changed', ARRAY['enabled'], 'enabled', false, 'reason', reason));
            IF wants_notices() THEN
                PERFORM raise_notice('endpoint.disabled',
                    format('Endpoint %s of tenant %s is disabled: %s', failure.id, failure.tenant_id, reason),
                    jsonb_build_object('tenantId', failure.tenant_id, 'endpointId', failure.id, 'reason', reason));
            END IF;
        END IF;
    END LOOP;
END $$;
