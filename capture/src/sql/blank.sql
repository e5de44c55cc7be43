-- A domain's checks would run with our rights, so that takes the careful way.
IF pg_typeof(blanked_row.@column@) <> pg_typeof(coalesce(blanked_row.@column@, NULL)) THEN RAISE 'a domain'; END IF;
blanked_row.@column@ := NULL;
