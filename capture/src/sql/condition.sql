    IF the_op = '@op@' THEN
        BEGIN
            BEGIN
                IF (@condition@
                ) IS NOT TRUE THEN @leave@; END IF;
            -- This session planned the condition before a column was retyped.
            EXCEPTION WHEN datatype_mismatch THEN
                EXECUTE @replanned@ INTO is_wanted USING old, new;
                IF NOT is_wanted THEN @leave@; END IF;
            END;
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            NULL;
        END;
    END IF;
