-- Endpoints' secrets. No error here repeats one, because errors end up in logs.

-- 32 random bytes. gen_random_uuid() is the one strong source in plain PostgreSQL, and hashing spreads its fixed bits.
CREATE FUNCTION random_key() RETURNS bytea LANGUAGE sql VOLATILE
RETURN sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- Returns the given secret once it is checked, or a new one in place of NULL.
CREATE FUNCTION checked_secret(secret text) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    encoded text := rtrim(substr(secret, 7), '=');
    key_bytes integer := octet_length(secret);
BEGIN
    IF secret IS NULL THEN
        RETURN 'whsec_' || encode(random_key(), 'base64');
    END IF;
    IF secret COLLATE "C" ~ '^wh[ps]k1?_' THEN
        PERFORM refuse('invalid_parameter_value', 'secret is half of a key pair, and requests are signed with HMAC: give a whsec_ secret');
    ELSIF secret COLLATE "C" ~ '^v1a?,' OR strpos(secret, 'whsec_') > 1 THEN
        PERFORM refuse('invalid_parameter_value', 'secret has something before it, such as v1, or a space: give the secret alone');
    ELSIF starts_with(secret, 'whsec_') THEN
        key_bytes := length(encoded) * 3 / 4;
        IF key_bytes <= 75 AND (encoded COLLATE "C" !~ '^[A-Za-z0-9+/]*$' OR length(encoded) % 4 = 1) THEN
            PERFORM refuse('invalid_parameter_value', 'secret has a key that is not base64');
        ELSIF key_bytes <= 75 AND substr(secret, 7) NOT IN (
            SELECT unnest(ARRAY[canonical, rtrim(canonical, '=')])
            FROM replace(encode(decode(encoded || repeat('=', (4 - length(encoded) % 4) % 4), 'base64'), 'base64'), E'\n', '') canonical)
        THEN
            PERFORM refuse('invalid_parameter_value', 'secret has a key whose base64 is cut short or wrongly padded');
        END IF;
    END IF;
    IF key_bytes NOT BETWEEN 24 AND 75 THEN
        PERFORM refuse('invalid_parameter_value',
            'secret has a key of %s bytes: give 24 to 75, or NULL to have one generated', key_bytes::text);
    END IF;
    RETURN secret;
END $$;

CREATE FUNCTION rotate_endpoint_secret(tenant_id text, id text, grace interval DEFAULT '24 hours', secret text DEFAULT NULL)
RETURNS endpoint_result LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    e endpoint := own_endpoint(tenant_id, id);
    ends timestamptz;
BEGIN
    IF (grace BETWEEN '0' AND '10 years') IS NOT TRUE THEN
        PERFORM refuse('invalid_parameter_value', 'grace must be an interval from 0 to 10 years');
    END IF;
    ends := clock_timestamp() + grace;
    -- No earlier secret outlasts this grace, so a rotation with none revokes them all.
    UPDATE endpoint target SET secret = checked_secret(rotate_endpoint_secret.secret), retired_secrets = (
        SELECT coalesce(jsonb_agg(retired), '[]') FROM (
            SELECT r.secret, least(r.until, ends) AS until
            FROM jsonb_to_recordset(jsonb_build_object('secret', e.secret, 'until', ends) || e.retired_secrets)
                r (secret text, until timestamptz)
            WHERE least(r.until, ends) > clock_timestamp() LIMIT 9) retired)
    WHERE target.id = e.id RETURNING target.* INTO e;
    DELETE FROM unprefixed_secret WHERE endpoint_id = e.id;
    RETURN as_result(e);
END $$;

-- The secrets that an endpoint has rotated out and that still sign, as a JSON array.
CREATE FUNCTION secrets_in_grace(retired_secrets jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(jsonb_agg(secret), '[]')
    FROM jsonb_to_recordset(retired_secrets) retired (secret text, until timestamptz) WHERE until > now());

-- The fields of a claim's `endpoint` that say how its requests are signed, if it has a `signature`.
CREATE FUNCTION signing_json(target endpoint) RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN jsonb_build_object('signature', target.signature);
END $$;
