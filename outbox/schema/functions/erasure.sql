-- Deleting what is stored of a tenant, or of one message.

-- Deletes all that is stored of a tenant, but for its messages. No new event can then be made for it.
CREATE FUNCTION erase_all_but_messages(tenant text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    endpoints text[];
BEGIN
    PERFORM check_text('tenant_id', tenant, 512), lock_tenant(tenant), note_erasure(tenant);
    PERFORM note_action('tenant.erase', tenant, tenant) WHERE tenant_exists(tenant) OR EXISTS (SELECT FROM portal_access WHERE tenant_id = tenant);
    DELETE FROM portal_access WHERE tenant_id = tenant;
    WITH deleted AS (DELETE FROM endpoint WHERE tenant_id = tenant RETURNING id) SELECT array_agg(id) INTO endpoints FROM deleted;
    DELETE FROM endpoint_options WHERE endpoint_id = ANY (endpoints);
    DELETE FROM paused WHERE name = ANY (endpoints);
    DELETE FROM bucket WHERE destination = ANY (endpoints);
    DELETE FROM throttle WHERE destination = ANY (endpoints);
    DELETE FROM tenant t WHERE t.id = $1;
    DELETE FROM tenant_actions WHERE tenant_id = tenant;
    DELETE FROM tenant_replies WHERE tenant_id = tenant;
    DELETE FROM api_reply WHERE scope = tenant;
    DELETE FROM api_reply WHERE scope = '' AND made_tenant = tenant;
    DELETE FROM event WHERE id = ANY (ARRAY(SELECT event_id FROM unchecked WHERE tenant_id = tenant));
    -- Each part reads the index that holds the notices of one state.
    DELETE FROM event WHERE id = ANY (ARRAY(
        SELECT id FROM (
            SELECT id, content FROM event WHERE status <> 'pending' AND status IN ('delivered', 'dead') AND trigger_name = '_notices'
            UNION ALL
            SELECT id, content FROM event WHERE id = ANY (ARRAY(SELECT id FROM pending_event WHERE queue = '_notices'))
            OFFSET 0) notices
        WHERE content::jsonb #>> '{data,tenantId}' = tenant));
END $$;

-- Deletes up to `max_messages` of a tenant's messages, with their events and attempts, and returns how many.
CREATE FUNCTION erase_messages(tenant text, max_messages bigint) RETURNS integer
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    erased integer;
BEGIN
    DELETE FROM message WHERE id = ANY (ARRAY(SELECT id FROM message WHERE tenant_id = tenant LIMIT max_messages));
    GET DIAGNOSTICS erased = ROW_COUNT;
    RETURN erased;
END $$;

CREATE FUNCTION erase_tenant(tenant_id text) RETURNS integer
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_home(), erase_all_but_messages(tenant_id);
    RETURN erase_messages(tenant_id, NULL);
END $$;

CREATE FUNCTION delete_payloads(message_ids text[]) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
    -- A delivered change must still supersede an earlier one that an endpoint has missed.
    INSERT INTO message_options AS o (message_id, is_expunged, row_hash)
    SELECT id, true, CASE WHEN order_key IS NOT NULL THEN row_hash((SELECT keys_of_tables()), source, content) END
    FROM message WHERE id = ANY (message_ids) FOR NO KEY UPDATE
    ON CONFLICT (message_id) DO UPDATE SET is_expunged = true, row_hash = coalesce(o.row_hash, excluded.row_hash);
    UPDATE message SET payload = '{"expired": true}', size = 17, content = NULL, source = NULL, missed_by = NULL WHERE id = ANY (message_ids);
$$;

-- Deletes a message's payload, and what receivers answered to it, which may repeat that. Its waiting events end.
CREATE FUNCTION expunge_message(target text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    events uuid[];
BEGIN
    -- A change that was merged with this message's may have half of its content.
    UPDATE event SET content = NULL
    WHERE id = ANY (ARRAY(SELECT merged_into FROM event WHERE message_id = target AND skip_reason = 'merged'))
        AND content = merged_change(content, (SELECT content FROM message WHERE id = target AND source IS NOT NULL));
    PERFORM delete_payloads(ARRAY[target]);
    events := ARRAY(SELECT id FROM event WHERE message_id = target FOR UPDATE);
    PERFORM end_events(ARRAY(SELECT id FROM event WHERE id = ANY (events) AND status || '' = 'pending'), 'its content was deleted', 'content_deleted');
    UPDATE event SET response = NULL, content = NULL WHERE id = ANY (events) AND num_nonnulls(response, content) > 0;
    UPDATE earlier_attempt SET response = NULL WHERE event_id = ANY (events);
END $$;
