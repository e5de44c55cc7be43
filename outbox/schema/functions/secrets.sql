-- Endpoints' secrets. No error here repeats one, because errors end up in logs.

-- 32 random bytes. gen_random_uuid() is the one strong source in plain PostgreSQL, and hashing spreads its fixed bits.
CREATE FUNCTION random_key() RETURNS bytea LANGUAGE sql VOLATILE
RETURN sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid()));

-- Why an endpoint with no `signature` cannot have this secret, or NULL if it can.
CREATE FUNCTION secret_flaw(secret text) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    encoded text := rtrim(substr(secret, 7), '=');
    key_bytes integer := octet_length(secret);
BEGIN
    IF secret COLLATE "C" ~ '^wh[ps]k1?_' THEN
        RETURN 'is half of a key pair, and requests are signed with HMAC: give a whsec_ secret';
    ELSIF secret COLLATE "C" ~ '^v1a?,' OR strpos(secret, 'whsec_') > 1 THEN
        RETURN 'has something before it, such as v1, or a space: give the secret alone';
    ELSIF starts_with(secret, 'whsec_') THEN
        key_bytes := length(encoded) * 3 / 4;
        IF key_bytes <= 75 AND (encoded COLLATE "C" !~ '^[A-Za-z0-9+/]*$' OR length(encoded) % 4 = 1) THEN
            RETURN 'has a key that is not base64';
        ELSIF key_bytes <= 75 AND substr(secret, 7) NOT IN (
            SELECT unnest(ARRAY[canonical, rtrim(canonical, '=')])
            FROM replace(encode(decode(encoded || repeat('=', (4 - length(encoded) % 4) % 4), 'base64'), 'base64'), E'\n', '') canonical)
        THEN
            RETURN 'has a key whose base64 is cut short or wrongly padded';
        END IF;
    END IF;
    IF key_bytes NOT BETWEEN 24 AND 75 THEN
        RETURN format('has a key of %s bytes: give 24 to 75, or NULL to have one generated', key_bytes);
    END IF;
    RETURN NULL;
END $$;

-- Whether a secret's key has under 24 bytes. Whoever guessed the secret of an endpoint that fetches would get its messages.
CREATE FUNCTION is_short_secret(secret text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN CASE WHEN starts_with(secret, 'whsec_') THEN octet_length(rtrim(substr(secret, 7), '=')) * 3 / 4 ELSE octet_length(secret) END < 24;

-- Returns the given secret once it is checked, or a new one in place of NULL. An endpoint with a `signature` comes from
-- another sender, and must be able to keep whatever secret its receiver has.
CREATE FUNCTION checked_secret(secret text, e endpoint DEFAULT NULL) RETURNS text LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    flaw text;
BEGIN
    IF secret IS NULL THEN
        RETURN 'whsec_' || encode(random_key(), 'base64');
    ELSIF e.signature IS NULL THEN
        flaw := secret_flaw(secret);
    ELSIF octet_length(secret) NOT BETWEEN 1 AND 256 THEN
        flaw := format('has %s bytes: give 1 to 256, or NULL to have one generated', octet_length(secret));
    ELSIF e.url = 'poll:' AND is_short_secret(secret) THEN
        flaw := 'has a key of under 24 bytes, which is too few for an endpoint that fetches: give more, or NULL to have one generated';
    END IF;
    IF flaw IS NOT NULL THEN
        PERFORM refuse('invalid_parameter_value', 'secret %s', flaw);
    END IF;
    RETURN secret;
END $$;

-- Refuses a change after which the endpoint could not have been given the secret that it keeps.
CREATE FUNCTION check_kept_secret(e endpoint, was endpoint) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF was.signature IS NOT NULL AND e.signature IS NULL AND (secret_flaw(e.secret) IS NOT NULL OR e.sealed ? 'needs_signature') THEN
        PERFORM refuse('invalid_parameter_value',
            'signature cannot be removed, since the secret is not valid without one: rotate to a generated secret first');
    ELSIF was.url <> 'poll:' AND e.url = 'poll:' AND (is_short_secret(e.secret) OR e.sealed ? 'needs_signature') THEN
        PERFORM refuse('invalid_parameter_value',
            'url cannot become poll:, since the secret is not valid for an endpoint that fetches: rotate to a generated secret first');
    END IF;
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
    UPDATE endpoint target SET secret = checked_secret(rotate_endpoint_secret.secret, e), is_unprefixed = NULL, retired_secrets = (
        SELECT coalesce(jsonb_strip_nulls(jsonb_agg(retired)), '[]') FROM (
            SELECT r.secret, r.sealed, least(r.until, ends) AS until, r.is_unprefixed
            FROM jsonb_to_recordset(
                jsonb_build_object('secret', e.secret, 'sealed', e.sealed -> 'secret', 'is_unprefixed', e.is_unprefixed) || e.retired_secrets
            ) r (secret text, sealed text, until timestamptz, is_unprefixed boolean)
            WHERE least(r.until, ends) > clock_timestamp() LIMIT 9) retired)
    WHERE target.id = e.id RETURNING target.* INTO e;
    PERFORM note_action('secret.rotate', e.id, e.tenant_id, jsonb_build_object('grace_seconds', extract(epoch FROM grace)::bigint));
    RETURN as_result(e);
END $$;

-- The entries of `retired_secrets` that still sign.
CREATE FUNCTION retired_in_grace(retired_secrets jsonb) RETURNS jsonb LANGUAGE sql STABLE
RETURN (
    SELECT coalesce(jsonb_agg(entry), '[]') FROM jsonb_array_elements(retired_secrets) entry WHERE (entry ->> 'until')::timestamptz > now());

-- Ends the grace of a rotation at once, and returns whether an old secret was still signing.
CREATE FUNCTION end_grace(tenant text, endpoint_id text) RETURNS boolean LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    e endpoint := own_endpoint(tenant, endpoint_id);
BEGIN
    IF retired_in_grace(e.retired_secrets) = '[]' THEN
        RETURN false;
    END IF;
    UPDATE endpoint SET retired_secrets = '[]' WHERE id = e.id;
    PERFORM note_action('secret.end_grace', e.id, e.tenant_id);
    RETURN true;
END $$;
