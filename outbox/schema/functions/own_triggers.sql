-- The triggers on our own tables. Deleting an event or a message takes along what belongs to it. Triggers do
-- this in place of foreign keys, which every writer would pay for.

-- Deletes what belongs to the events, and lets the sweep look at their messages again.
CREATE FUNCTION after_event_delete() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    DELETE FROM earlier_attempt WHERE event_id = ANY (ARRAY(SELECT id FROM gone));
    DELETE FROM unchecked WHERE event_id = ANY (ARRAY(SELECT id FROM gone WHERE is_unchecked(shaped_by, message_id)));
    UPDATE message SET spared = false
    WHERE spared AND id = ANY (ARRAY(SELECT message_id FROM gone WHERE message_id IS NOT NULL));
    RETURN NULL;
END $$;

CREATE FUNCTION after_message_delete() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    DELETE FROM event WHERE message_id = ANY (ARRAY(SELECT id FROM gone));
    DELETE FROM message_options WHERE message_id = ANY (ARRAY(SELECT id FROM gone));
    DELETE FROM test_message WHERE message_id = ANY (ARRAY(SELECT id FROM gone));
    DELETE FROM raw_content_type WHERE message_id = ANY (ARRAY(SELECT id FROM gone));
    RETURN NULL;
END $$;

CREATE FUNCTION after_event_truncate() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM earlier_attempt;
    DELETE FROM unchecked;
    UPDATE message SET spared = false WHERE spared;
    PERFORM note_action('event.discard', NULL, NULL, '{"all": true}');
    RETURN NULL;
END $$;

-- Gives an event a new version after a user's UPDATE. The engine then finds it, and an outcome of its old version does not
-- count. An UPDATE that replays every dead event must not let out an unchecked row, an event whose content was deleted,
-- a message that was cancelled, or one whose time has not come.
CREATE FUNCTION after_event_update() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    -- One row in the audit trail stands for the whole statement.
    IF old.status <> 'pending' AND current_setting('graphpg.replayed_at', true) IS DISTINCT FROM statement_timestamp()::text THEN
        PERFORM set_config('graphpg.replayed_at', statement_timestamp()::text, true),
            note_action('event.replay', NULL, NULL, jsonb_build_object('first', new.id));
    END IF;
    -- PostgreSQL would prepare a CHECK constraint anew for each INSERT of each writer.
    IF new.status <> 'pending' THEN
        PERFORM refuse('check_violation', 'status %L is unknown: use pending, delivered or dead', left(new.status, 80));
    ELSIF is_unchecked(new.shaped_by, new.message_id) THEN
        UPDATE event SET status = 'dead' WHERE id = new.id;
    ELSIF NOT new.keeps_payload OR (SELECT is_expunged FROM message_options WHERE message_id = new.message_id) THEN
        PERFORM end_events(ARRAY[new.id], 'its content was deleted', 'content_deleted');
    ELSIF old.status <> 'pending' AND (SELECT is_cancelled FROM message_options WHERE message_id = new.message_id) THEN
        UPDATE event SET status = old.status, attempts = old.attempts WHERE id = new.id;
    ELSIF old.status <> 'pending' AND new.message_id IS NOT NULL AND new.deliver_at < new.scheduled_for THEN
        -- This fires the trigger again, which then takes the last branch.
        UPDATE event SET deliver_at = scheduled_for WHERE id = new.id;
    ELSE
        UPDATE event SET txid = pg_current_xact_id(), skip_reason = NULL, keeps_payload = NULL,
            replayed_at = CASE WHEN old.status <> 'pending' THEN clock_timestamp() ELSE replayed_at END
        WHERE id = new.id;
        PERFORM wake();
    END IF;
    RETURN NULL;
END $$;

-- Creates those of the triggers that are missing. It leaves the others, because creating a trigger
-- waits for every writer.
CREATE FUNCTION install_own_triggers() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    -- Our functions have this search path, and note in the audit trail what they do.
    is_direct text := format($_$(current_schema = %L AND current_setting('search_path') LIKE '%%pg_temp') IS NOT TRUE$_$, current_schema);
    -- A restore has an empty one, and the rows that it loads are no news.
    is_direct_insert text := is_direct || $_$ AND current_setting('search_path') <> ''$_$;
    missing record;
BEGIN
    FOR missing IN
        SELECT * FROM (
            VALUES ('after_delete', 'event', 'AFTER DELETE ON event REFERENCING OLD TABLE AS gone', 'after_event_delete'),
                ('after_delete', 'message', 'AFTER DELETE ON message REFERENCING OLD TABLE AS gone', 'after_message_delete'),
                ('after_update', 'event', 'AFTER UPDATE OF status, attempts, deliver_at, trigger_name, endpoint_id ON event
                    FOR EACH ROW WHEN (new.status <> ''delivered'' AND new.status <> ''dead'' AND new.txid = old.txid)', 'after_event_update'),
                ('after_truncate', 'event', 'AFTER TRUNCATE ON event', 'after_event_truncate'),
                ('before_write', 'endpoint', 'BEFORE INSERT OR UPDATE OF url, url_userinfo, secret, headers, retired_secrets, sealed ON endpoint
                    FOR EACH ROW', 'before_endpoint_write'),
                ('note_delete', 'event', format('AFTER DELETE ON event REFERENCING OLD TABLE AS gone WHEN (%s)', is_direct), 'note_direct_discard'),
                ('note_delete', 'message', format('AFTER DELETE ON message REFERENCING OLD TABLE AS gone WHEN (%s)', is_direct), 'note_deleted_messages')
            UNION ALL
            SELECT name, audited, format('AFTER %s ON %I FOR EACH ROW WHEN (%s)', operations, audited, condition), 'note_direct_change'
            FROM unnest(ARRAY['endpoint', 'endpoint_options', 'tenant', 'event_type', 'paused']) audited,
                (VALUES ('note_insert', 'INSERT', is_direct_insert), ('note_change', 'UPDATE OR DELETE', is_direct)) kinds (name, operations, condition)
        ) wanted (name, relation, timing, handler)
        WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation::regclass AND tgname = name)
    LOOP
        EXECUTE format('CREATE TRIGGER %I %s EXECUTE FUNCTION %I()', missing.name, missing.timing, missing.handler);
    END LOOP;
END $$;
