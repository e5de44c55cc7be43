#variable_conflict use_column
DECLARE callers_path text := current_setting('search_path'); @declare@
BEGIN @assign@PERFORM set_config('search_path', 'pg_catalog, pg_temp', true); PERFORM WHERE false AND (@condition@
) IS TRUE; PERFORM set_config('search_path', callers_path, true); END