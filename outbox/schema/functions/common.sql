-- Small functions that the other files share.

-- Makes a UUID of version 7. The twelve bits after the milliseconds hold the fraction of the
-- millisecond, so that ids sort as their times do.
CREATE FUNCTION new_id(at timestamptz) RETURNS uuid LANGUAGE sql VOLATILE
RETURN (overlay(lpad(to_hex((date_part('epoch', at) * 4096000)::bigint), 15, '0') PLACING '7' FROM 13 FOR 0)
    || right(gen_random_uuid()::text, 17))::uuid;

-- The id for this moment. PostgreSQL 18 has a quicker function of this name, which is found first.
CREATE FUNCTION uuidv7() RETURNS uuid LANGUAGE sql VOLATILE RETURN new_id(clock_timestamp());

-- Raises an error. `problem` is a template for format(), and `details` fill it.
CREATE FUNCTION refuse(code text, problem text, VARIADIC details text[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = code, MESSAGE = format(problem, VARIADIC details);
END $$;

-- Refuses an argument that is NULL, empty or longer than `longest` bytes.
CREATE FUNCTION check_text(argument text, value text, longest integer) RETURNS boolean
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF value IS NULL THEN
        PERFORM refuse('null_value_not_allowed', '%s is NULL: give it a value', argument);
    ELSIF value = '' THEN
        PERFORM refuse('invalid_parameter_value', '%s is empty: give it a value', argument);
    ELSIF octet_length(value) > longest THEN
        PERFORM refuse('program_limit_exceeded', '%s has %s bytes, and the limit is %s',
            argument, octet_length(value)::text, longest::text);
    END IF;
    RETURN true;
END $$;

-- Whether this can be the name of a trigger or a schedule.
CREATE FUNCTION is_name(name text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN (name COLLATE "C" ~ '^[A-Za-z][A-Za-z0-9_-]{0,39}$') IS TRUE;

-- Returns the size of a payload as JSON, and refuses one that is past the limit.
CREATE FUNCTION payload_size(payload jsonb) RETURNS integer LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    size integer := octet_length(payload::text);
BEGIN
    IF size > 8 * 1024 * 1024 THEN
        PERFORM refuse('program_limit_exceeded',
            'payload has %s bytes, and the limit is 8 MiB: send a reference to the data', size::text);
    END IF;
    RETURN size;
END $$;

-- Whether an event is a row that was meant for a tenant, and that its trigger could not judge.
CREATE FUNCTION is_unchecked(shaped_by text, message_id text) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN shaped_by IS NOT NULL AND message_id IS NULL;
