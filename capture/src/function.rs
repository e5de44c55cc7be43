//! The body of a trigger's function: `sql/function.sql`, with the parts that its settings decide.

use graphpg_events_outbox::schema::without_comments;
use graphpg_events_pg::sql::{fill, identifier, literal, text_array};
use graphpg_events_shape::Projection;

use crate::trigger::{TenantRoute, Trigger};

pub(crate) fn body(trigger: &Trigger) -> String {
    let skip = "    IF lower(current_setting('graphpg_events.skip', true)) IN ('on', 'true', 'yes', '1') THEN RETURN NULL; END IF;";
    // Not in the trigger's WHEN, where it would compute virtual columns, which can raise.
    let unchanged = "    IF the_op = 'update' THEN IF old *= new THEN RETURN NULL; END IF; END IF;";
    // Under `send` the operation is not known until the tenants have been read.
    let (early, late) = match trigger.send {
        None => (conditions(trigger, "RETURN NULL"), String::new()),
        Some(_) => (String::new(), conditions(trigger, "CONTINUE")),
    };
    let ending = match (trigger.excluded(), &trigger.send) {
        (_, Some(_)) => "'}'".into(),
        (None, _) => "the_context || '}'".into(),
        (Some(names), _) => format!(
            "the_context || {}",
            literal(&format!(r#","without":{}}}"#, serde_json::json!(names)))
        ),
    };
    fill(
        &without_comments(include_str!("sql/function.sql")),
        &[
            ("name", &literal(&trigger.name)),
            ("skip", if trigger.skippable { skip } else { "" }),
            ("unchanged", if trigger.projection == Projection::All { unchanged } else { "" }),
            ("early_conditions", &early),
            ("late_conditions", &late),
            ("read_old", &read(trigger, "old")),
            ("read_new", &read(trigger, "new")),
            ("read_arguments", &read_arguments(trigger)),
            ("ending", &ending),
            ("store", &store(trigger)),
        ],
    )
}

/// Leaves by `leave` unless the operation is wanted. A condition that raises lets the row through.
fn conditions(trigger: &Trigger, leave: &str) -> String {
    let mut sql = String::new();
    if trigger.send.is_some() {
        let wanted = text_array(trigger.operations.keys().map(|operation| operation.as_str()));
        sql += &format!("    IF the_op <> ALL ({wanted}) THEN {leave}; END IF;\n");
    }
    for (operation, condition) in &trigger.operations {
        if let Some(condition) = condition {
            let replanned = literal(&format!(
                "SELECT ({condition}\n) IS TRUE FROM (SELECT ($1).*) old, (SELECT ($2).*) new"
            ));
            let values = [
                ("op", operation.as_str()),
                ("condition", condition),
                ("replanned", &replanned),
                ("leave", leave),
            ];
            sql += &fill(&without_comments(include_str!("sql/condition.sql")), &values);
        }
    }
    sql
}

/// Statements that read the row `old` or `new` by the column names in the file.
fn read(trigger: &Trigger, row: &str) -> String {
    let mut sql = match (trigger.included(), trigger.excluded()) {
        (Some(names), _) => {
            let columns: Vec<_> =
                names.iter().map(|name| format!("{row}.{0} AS {0}", identifier(name))).collect();
            format!("SELECT to_json(p.*) INTO {row}_row FROM (SELECT {}) p;", columns.join(", "))
        }
        // Blanking keeps the columns that are added later, and never fetches the large ones.
        (_, Some(names)) => {
            let blank = |name: &String| {
                fill(
                    &without_comments(include_str!("sql/blank.sql")),
                    &[("column", &identifier(name))],
                )
            };
            let blanks: String = names.iter().map(blank).collect();
            format!("blanked_row := {row};\n{blanks}{row}_row := to_json(blanked_row);")
        }
        _ => format!("{row}_row := to_json({row});"),
    };
    if !trigger.ordered_by.is_empty() {
        sql += &format!(" {row}_key := {};", key(trigger, row));
    }
    if trigger.send.is_some() {
        sql += &format!(" {row}_tenant := {};", tenant(trigger, row));
    }
    sql
}

/// The text of a row's `ordered_by` values, or NULL without any.
pub(crate) fn key(trigger: &Trigger, row: &str) -> String {
    let columns: Vec<_> =
        trigger.ordered_by.iter().map(|name| format!("{row}.{}", identifier(name))).collect();
    if columns.is_empty() {
        "NULL::text".into()
    } else {
        format!("ROW({})::text", columns.join(", "))
    }
}

/// The text of a row's tenant, or NULL without `send`.
pub(crate) fn tenant(trigger: &Trigger, row: &str) -> String {
    let column =
        |send: &TenantRoute| format!("tenant_text({row}.{})", identifier(&send.tenant_column));
    trigger.send.as_ref().map_or("NULL::text".into(), column)
}

/// The arguments of `read_row` after the trigger's name.
fn read_arguments(trigger: &Trigger) -> String {
    let list = |names: Option<&[String]>| {
        names.filter(|names| !names.is_empty()).map_or("NULL".into(), text_array)
    };
    let tenant = trigger.send.as_ref().map_or("NULL".into(), |send| literal(&send.tenant_column));
    [list(trigger.included()), list(trigger.excluded()), list(Some(&trigger.ordered_by)), tenant]
        .join(", ")
}

fn store(trigger: &Trigger) -> String {
    let name = literal(&trigger.name);
    let key = "CASE the_op WHEN 'delete' THEN old_key ELSE new_key END";
    if let Some(send) = &trigger.send {
        let (tenant, event_type) = (
            "CASE the_op WHEN 'delete' THEN old_tenant ELSE new_tenant END",
            literal(&send.event_type),
        );
        return format!(
            "PERFORM send_change({name}, TG_ARGV[0], {tenant}, {event_type}, the_op, {key}, the_change);"
        );
    }
    let (columns, values) = match trigger.ordered_by[..] {
        [] => ("", String::new()),
        _ => (", order_key, order_seq", format!(", key_hash({name}, {key}), nextval('order_seq')")),
    };
    format!(
        "the_time := clock_timestamp();
        INSERT INTO event (id, created_at, deliver_at, ready, trigger_name, source, content{columns})
        VALUES (new_id(the_time), the_time, the_time, true, {name}, TG_ARGV[0], the_change{values});
        did_wake := wake();"
    )
}
