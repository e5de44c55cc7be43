    IF the_op = '@op@' THEN
        BEGIN
            IF (@condition@
            ) IS NOT TRUE THEN @leave@; END IF;
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            NULL;
        END;
    END IF;
