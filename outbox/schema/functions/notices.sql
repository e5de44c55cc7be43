-- Telling the operator of trouble. A notice is an event for the destination `_notices`. It is stored in
-- the transaction that finds its cause, so it is raised once, and survives a crash.

-- Whether an instance delivers notices. After an outage none has been seen lately, so this goes by those
-- that were seen last.
CREATE FUNCTION wants_notices() RETURNS boolean LANGUAGE sql STABLE
RETURN EXISTS (
    SELECT FROM instance WHERE '_notices' = ANY (names) AND seen_at > (SELECT max(seen_at) FROM instance) - interval '1 minute');

CREATE FUNCTION raise_notice(notice text, summary text, data jsonb) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO event (id, created_at, deliver_at, trigger_name, content)
    VALUES (uuidv7(), clock_timestamp(), clock_timestamp(), '_notices', jsonb_build_object(
        'notice', notice, 'summary', regexp_replace(summary, '[\x01-\x1f\x7f]+', ' ', 'g'), 'data', data)::text);
    PERFORM wake();
END $$;

-- Counts events that have just died, for the next notice about them. It waits for nobody. While no instance
-- runs, it is not known whether notices are wanted, so the next one to start takes the counts or deletes them.
CREATE FUNCTION note_dead_events(name text, count bigint, last_error text) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF count > 0 AND name <> '_notices' AND (wants_notices() OR NOT EXISTS (SELECT FROM instance)) THEN
        INSERT INTO dead_count (trigger_name, count, last_error) VALUES (name, note_dead_events.count, note_dead_events.last_error);
    END IF;
END $$;

-- Turns the counts of dead events into notices, at most one a minute for each name. If another instance is doing
-- so, whatever it misses waits for the next call.
CREATE FUNCTION raise_dead_event_notices() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    dead record;
BEGIN
    IF NOT pg_try_advisory_xact_lock(hashtextextended(current_schema || ' dead event notices', 0)) THEN
        RETURN;
    END IF;
    FOR dead IN
        WITH taken AS (
            DELETE FROM dead_count WHERE trigger_name NOT IN (
                SELECT name FROM last_notice WHERE notice = 'events.dead' AND raised_at > clock_timestamp() - interval '1 minute')
            RETURNING *)
        SELECT trigger_name, sum(count) AS count, (array_agg(last_error ORDER BY noted_at DESC))[1] AS last_error
        FROM taken GROUP BY trigger_name
    LOOP
        PERFORM raise_notice('events.dead',
            format('%s %s for %s %s dead: %s', dead.count, CASE dead.count WHEN 1 THEN 'event' ELSE 'events' END,
                dead.trigger_name, CASE dead.count WHEN 1 THEN 'is' ELSE 'are' END, dead.last_error),
            jsonb_build_object('destination', dead.trigger_name, 'count', dead.count, 'lastError', dead.last_error));
        INSERT INTO last_notice (notice, name) VALUES ('events.dead', dead.trigger_name)
        ON CONFLICT (notice, name) DO UPDATE SET raised_at = excluded.raised_at;
    END LOOP;
END $$;

-- Raises a notice for each of these triggers that has newly been dropped, disabled or broken. Every
-- instance calls this before it mends a trigger. Each reads the trigger anew under the lock, so none
-- reports what another has reported and mended.
CREATE FUNCTION raise_trigger_notices(names text[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET enable_seqscan = off SET jit = off AS $$
DECLARE
    trouble record;
    troubled text[] := '{}';
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended(current_schema || ' trigger notices', 0));
    FOR trouble IN
        SELECT name, coalesce(problem, 'broken') AS state, CASE problem
            WHEN 'dropped' THEN 'it was dropped, and captures nothing until it is installed again'
            WHEN 'disabled' THEN 'it is disabled, and captures nothing until it is enabled again'
            ELSE broken END AS problem
        FROM unnest(names) name, capture_state(name) WHERE coalesce(problem, broken) IS NOT NULL
    LOOP
        troubled := troubled || trouble.name;
        INSERT INTO last_notice AS last (notice, name, state) VALUES ('trigger.broken', trouble.name, trouble.state)
        ON CONFLICT (notice, name) DO UPDATE SET state = excluded.state, raised_at = excluded.raised_at
        WHERE last.state <> excluded.state;
        IF FOUND THEN
            PERFORM raise_notice('trigger.broken', format('Trigger %s is broken: %s', trouble.name, trouble.problem),
                jsonb_build_object('trigger', trouble.name, 'problem', trouble.problem));
        END IF;
    END LOOP;
    DELETE FROM last_notice WHERE notice = 'trigger.broken' AND name = ANY (names) AND name <> ALL (troubled);
END $$;
