-- The catalogue of event types. It is documentation: a message may have any type.

CREATE FUNCTION check_event_type(name text, description text, schema jsonb, example jsonb) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_text('name', name, 512), check_text('description', CASE description WHEN '' THEN 'none' ELSE description END, 16384),
        check_text('schema', coalesce(schema::text, 'none'), 131072), check_text('example', coalesce(example::text, 'none'), 131072);
    IF jsonb_typeof(schema) NOT IN ('object', 'boolean') THEN
        PERFORM refuse('invalid_parameter_value', 'schema is not a JSON Schema: write it as {"type": "object"}');
    END IF;
END $$;

CREATE FUNCTION define_event_type(name text, description text, schema jsonb DEFAULT NULL, example jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    was jsonb := (SELECT to_jsonb(t) FROM event_type t WHERE t.name = $1 AND is_defined);
    changed text[] := changed_keys(was, jsonb_build_object('description', description, 'schema', schema, 'example', example, 'archived', false));
BEGIN
    PERFORM check_home(), check_event_type(name, description, schema, example);
    IF was IS NULL THEN
        PERFORM note_action('event_type.define', name);
    ELSIF changed <> '{}' THEN
        PERFORM note_action('event_type.update', name, NULL, jsonb_build_object('changed', changed));
    END IF;
    INSERT INTO event_type (name, description, schema, example) VALUES ($1, $2, $3, $4)
    ON CONFLICT ON CONSTRAINT event_type_pkey DO UPDATE
    SET description = $2, schema = $3, example = $4, archived = false, is_defined = true, updated_at = clock_timestamp();
END $$;

-- The types of the messages that a trigger makes, each with a description.
CREATE FUNCTION types_of_trigger(settings trigger_settings) RETURNS jsonb LANGUAGE sql IMMUTABLE
RETURN (
    SELECT jsonb_object_agg(replace((settings).event_type, '{op}', op),
        CASE WHEN strpos((settings).event_type, '{op}') = 0 THEN 'A record has changed.' ELSE description END)
    FROM (VALUES ('insert', 'A record was created.'), ('update', 'A record was changed.'), ('delete', 'A record was deleted.'),
        ('backfill', 'An existing record is sent as it is now.')) known (op, description)
    WHERE (settings).event_type IS NOT NULL AND ((settings).operations ? op OR op = 'backfill'));

-- Lists the types that the installed triggers send, and takes out those that only a former trigger sent.
-- The planner takes these small tables for huge ones, and would compile the statements while the user's table is locked.
CREATE FUNCTION list_types_of_triggers() RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT SET jit = off AS $$
BEGIN
    INSERT INTO event_type (name, description, is_defined)
    SELECT key, value, false FROM (SELECT event_types FROM capture UNION ALL SELECT event_types FROM home) triggers,
        jsonb_each_text(event_types) ON CONFLICT DO NOTHING;
    DELETE FROM event_type WHERE NOT is_defined AND name NOT IN (
        SELECT jsonb_object_keys(event_types) FROM capture UNION ALL SELECT jsonb_object_keys(event_types) FROM home);
END $$;
