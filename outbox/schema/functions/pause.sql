-- Holding a destination's events.

CREATE FUNCTION check_pausable(name text) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF NOT is_name(name) AND name IS DISTINCT FROM '_notices' THEN
        PERFORM refuse('invalid_parameter_value',
            'name %L is not the name of a trigger or schedule, or the id of an endpoint', left(name, 80));
    END IF;
END $$;

CREATE FUNCTION pause(name text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_pausable(name);
    INSERT INTO paused (name) VALUES (pause.name) ON CONFLICT DO NOTHING;
    RETURN FOUND;
END $$;

CREATE FUNCTION resume(name text) RETURNS boolean LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    PERFORM check_pausable(name), wake();
    DELETE FROM paused WHERE paused.name = resume.name;
    RETURN FOUND;
END $$;
