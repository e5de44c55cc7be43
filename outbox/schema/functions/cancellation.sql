-- Withdrawing a message.

-- Whether a request can have started for an event that the caller has locked. A lease that has ended counts, because
-- its instance may have crashed during one. The sweep keeps such a lease until the event has had an attempt.
CREATE FUNCTION may_have_started(e event) RETURNS boolean LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RETURN e.attempted_at IS NOT NULL OR EXISTS (SELECT FROM earlier_attempt WHERE event_id = e.id)
        OR EXISTS (SELECT FROM lease WHERE queue = concat(e.shaped_by || '/', e.endpoint_id) AND e.id = ANY (ids))
        -- Above READ COMMITTED the caller may not see a lease. A claim changes a scheduled event's row, which fails the caller.
        OR (current_setting('transaction_isolation') IN ('repeatable read', 'serializable') AND e.status = 'pending'
            AND e.deliver_at <= clock_timestamp() AND e.scheduled_for IS NULL AND e.txid <> pg_current_xact_id());
END $$;

CREATE FUNCTION cancel_message(tenant_id text, message_id text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM check_text('tenant_id', tenant_id, 512), check_text('message_id', message_id, 512);
    IF is_shard() THEN
        PERFORM forward_cancellation(tenant_id, message_id);
    END IF;
    UPDATE message m SET missed_by = NULL WHERE m.id = $2 AND m.tenant_id || '' = $1;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    INSERT INTO message_options (message_id, is_cancelled) VALUES ($2, true)
    ON CONFLICT ON CONSTRAINT message_options_pkey DO UPDATE SET is_cancelled = true;
    -- The lock comes first, so that the next statement sees the lease of any claim that had these rows.
    PERFORM FROM event e WHERE e.message_id = $2 FOR UPDATE;
    -- An event that others were merged into stands for them too, so it stays.
    DELETE FROM event e WHERE e.message_id = $2 AND status || '' <> 'delivered' AND merged_into IS NULL AND NOT may_have_started(e);
    RETURN FOUND;
END $$;
