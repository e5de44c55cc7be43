-- The console's sessions. They are stored, so that signing out ends one on every instance.

-- Returns the token that a session's forms must have, or NULL if there is no such session.
CREATE FUNCTION form_token_of(session bytea) RETURNS text LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT form_token FROM console_session WHERE id = session AND expires_at > now()
$$;

-- Begins a session unless it is there, and returns its form token.
CREATE FUNCTION sign_in(session bytea, seconds double precision, detail jsonb) RETURNS text
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO console_session AS s (id, form_token, expires_at)
    VALUES (session, encode(random_key(), 'hex'), now() + make_interval(secs => seconds))
    ON CONFLICT (id) DO UPDATE SET (form_token, expires_at) = (excluded.form_token, excluded.expires_at) WHERE s.expires_at <= now();
    IF FOUND THEN
        PERFORM note_action('sign_in', NULL, NULL, detail);
    END IF;
    RETURN form_token_of(session);
END $$;

CREATE FUNCTION sign_out(session bytea) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM console_session WHERE id = session;
    IF FOUND THEN
        PERFORM note_action('sign_out', NULL);
    END IF;
END $$;
