-- Deleting what was delivered before its history. Each call is one small transaction that waits for nobody.

-- Deletes the content of these delivered events, and what receivers answered. Of a row change, the operation stays.
CREATE FUNCTION delete_contents(ids uuid[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
BEGIN
    PERFORM remember_changes(ids);
    UPDATE event SET keeps_payload = false, response = NULL,
        content = CASE WHEN source IS NOT NULL THEN substring(left(content, 24) FROM '^{"op" ?: ?"[a-z]+"') || '}' END
    WHERE id = ANY (ids);
    UPDATE earlier_attempt SET response = NULL WHERE event_id = ANY (ids) AND response IS NOT NULL;
END $$;

-- Deletes the payloads of those of these messages whose events were all delivered before `cutoff`. Returns the ids
-- that it has dealt with. One that an event still needs is marked `spared`, as sweep_messages() would do. It is looked at
-- again when one of its events expires or is deleted.
CREATE FUNCTION sweep_message_payloads(candidates text[], cutoff timestamptz) RETURNS text[]
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off
SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off AS $$
DECLARE
    locked text[] := ARRAY(SELECT id FROM message WHERE id = ANY (candidates) FOR UPDATE SKIP LOCKED);
    missed text[] := ARRAY(SELECT id FROM message WHERE id = ANY (locked) AND missed_by IS NOT NULL);
    -- The lock makes whoever deletes that event see `spared`, and clear it.
    needed text[] := ARRAY(
        SELECT id FROM message m WHERE id = ANY (locked) AND EXISTS (
            SELECT FROM event WHERE message_id = m.id AND (status || '' = 'delivered' AND settled_at < cutoff) IS NOT TRUE
            LIMIT 1 FOR KEY SHARE SKIP LOCKED));
    others text[] := ARRAY(SELECT unnest(locked) EXCEPT SELECT unnest(missed || needed));
    expired uuid[] := ARRAY(
        SELECT id FROM event WHERE message_id = ANY (others) AND (status || '' = 'delivered' AND settled_at < cutoff) IS TRUE
        FOR UPDATE SKIP LOCKED);
    -- An event that could not be locked may be about to be replayed.
    due text[] := ARRAY(
        SELECT unnest(others) EXCEPT SELECT message_id FROM event WHERE message_id = ANY (others) AND id NOT IN (SELECT unnest(expired)));
BEGIN
    PERFORM delete_contents(ARRAY(SELECT id FROM event WHERE message_id = ANY (due))), delete_payloads(due);
    UPDATE message SET spared = true WHERE id = ANY (needed) AND NOT spared;
    RETURN due || missed || needed;
END $$;

-- Looks at up to `max_rows` each of the events and messages that are older than `retention` seconds, and returns
-- about how many it has dealt with.
CREATE FUNCTION sweep_payloads(retention double precision, max_rows integer) RETURNS integer
LANGUAGE plpgsql STRICT SET search_path FROM CURRENT SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    cutoff timestamptz := now() - make_interval(secs => retention);
    events uuid[];
    of_no_message uuid[];
    messages text[];
    candidate text COLLATE "C";
    room bigint := max_rows;
BEGIN
    PERFORM check_complete();
    -- Two calls would each lock some events of one message, and neither could delete its payload.
    IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema || ' payloads', 0)) THEN
        RETURN 0;
    END IF;
    events := ARRAY(
        SELECT id FROM event WHERE status = 'delivered' AND keeps_payload IS NULL AND settled_at < cutoff
        ORDER BY settled_at LIMIT max_rows FOR UPDATE SKIP LOCKED);
    of_no_message := ARRAY(SELECT id FROM event WHERE id = ANY (events) AND message_id IS NULL);
    PERFORM delete_contents(of_no_message);
    -- A message is emptied with all its events, so those count towards the batch.
    FOR candidate IN
        SELECT message_id FROM event WHERE id = ANY (events)
        UNION (
            SELECT id FROM message
            WHERE NOT spared AND missed_by IS NULL AND (size <> 17 OR payload <> '{"expired": true}') AND created_at < cutoff
            ORDER BY created_at LIMIT max_rows)
    LOOP
        CONTINUE WHEN candidate IS NULL;
        messages := messages || candidate;
        room := room - (SELECT greatest(count(*), 1) FROM event WHERE message_id = candidate);
        EXIT WHEN room <= 0;
    END LOOP;
    messages := sweep_message_payloads(messages, cutoff);
    UPDATE event SET keeps_payload = true WHERE id = ANY (events) AND (keeps_payload IS NULL AND message_id = ANY (messages)) IS TRUE;
    RETURN greatest(CASE WHEN messages <> '{}' THEN max_rows - room END, (SELECT count(keeps_payload) FROM event WHERE id = ANY (events)));
END $$;
