-- Checking an endpoint's filter, version and signature. The crate `filter` refuses the same filters as this does.

-- Notes what the file lets endpoints choose.
CREATE FUNCTION store_webhook_settings(default_version text, versions text[], signatures text[]) RETURNS void
LANGUAGE sql SET search_path FROM CURRENT AS $$
    INSERT INTO stored_webhook_settings (default_version, versions, signatures) SELECT $1, $2, $3
    WHERE NOT EXISTS (SELECT FROM webhook_settings s WHERE (s.default_version, s.versions, s.signatures) IS NOT DISTINCT FROM ($1, $2, $3));
    DELETE FROM stored_webhook_settings WHERE stored_at < (SELECT stored_at FROM webhook_settings);
$$;

-- Checks one object of a filter, which is `level` objects deep, and all that it holds.
CREATE FUNCTION check_conditions(conditions jsonb, level integer) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    key text COLLATE "C";
    operand jsonb;
    type text;
    needed text;
BEGIN
    IF level > 8 THEN
        PERFORM refuse('program_limit_exceeded', 'filter has more than 8 levels, which is the limit');
    END IF;
    FOR key, operand IN SELECT * FROM jsonb_each(conditions) LOOP
        type := jsonb_typeof(operand);
        IF starts_with(key, '$') AND key NOT IN ('$eq', '$neq', '$gt', '$gte', '$lt', '$lte', '$in', '$nin', '$startsWith', '$endsWith',
            '$exist', '$and', '$or', '$not')
        THEN
            PERFORM refuse('invalid_parameter_value', 'filter has the unknown operator %L: use $eq, $neq, $gt, $gte, $lt, $lte, $in, $nin, '
                '$startsWith, $endsWith, $exist, $and, $or or $not', left(key, 80));
        END IF;
        needed := CASE
            WHEN key IN ('$gt', '$gte', '$lt', '$lte') AND type NOT IN ('number', 'string') THEN 'a number or a string'
            WHEN key IN ('$startsWith', '$endsWith') AND type <> 'string' THEN 'a string'
            WHEN key IN ('$in', '$nin') AND type <> 'array' THEN 'a list of values'
            WHEN key = '$exist' AND type <> 'boolean' THEN 'true or false'
            WHEN key IN ('$and', '$or') AND (type <> 'array' OR operand = '[]') THEN 'a list of at least one condition' END;
        IF needed IS NOT NULL THEN
            PERFORM refuse('invalid_parameter_value', 'filter gives %s a wrong operand: give it %s', key, needed);
        ELSIF key IN ('$and', '$or') THEN
            PERFORM check_conditions(item, level + 1) FROM jsonb_array_elements(operand) item WHERE jsonb_typeof(item) = 'object';
        ELSIF type = 'object' AND key NOT IN ('$eq', '$neq') THEN
            PERFORM check_conditions(operand, level + 1);
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION check_filter(filter jsonb) RETURNS void LANGUAGE plpgsql STRICT SET search_path FROM CURRENT AS $$
BEGIN
    IF jsonb_typeof(filter) <> 'object' THEN
        PERFORM refuse('invalid_parameter_value', 'filter is not a JSON object: write it as {"status": "paid"}');
    -- This measures it as the engine gets it, without the spaces that jsonb adds. It fails for text that is not Unicode.
    ELSIF octet_length(filter::text) > 8192
        OR octet_length(convert_to(regexp_replace(filter::text COLLATE "C", E'("(?:[^"\\\\]|\\\\.)*")| ', E'\\1', 'g'), 'UTF8')) > 4096
    THEN
        PERFORM refuse('program_limit_exceeded', 'filter has more than 4 KiB, which is the limit');
    END IF;
    PERFORM check_conditions(filter, 1);
END $$;

CREATE FUNCTION check_choice(argument text, chosen text, offered text[]) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    IF chosen IS NOT NULL AND array_position(offered, chosen) IS NULL THEN
        PERFORM refuse('invalid_parameter_value', '%s %L is unknown: %s', argument, left(chosen, 80),
            coalesce('use one of ' || nullif(array_to_string(offered, ', '), ''), 'there are none, so leave it out'));
    END IF;
END $$;

-- Only what a call changes is checked, so that an endpoint whose version has left the file can still be edited.
CREATE FUNCTION check_choices(e endpoint, was endpoint) RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    offered webhook_settings := (SELECT s FROM webhook_settings s);
BEGIN
    PERFORM check_filter(nullif(e.filter, was.filter)),
        check_choice('version', nullif(e.version, was.version) COLLATE "default", offered.versions),
        check_choice('signature', nullif(e.signature, was.signature) COLLATE "default", coalesce(offered.signatures, '{github,shopify,slack,stripe}'));
END $$;
