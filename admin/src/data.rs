//! This makes the `data` of many messages or events at once. For one that holds a row, that is the shaped and
//! transformed row, and never the stored one.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use graphpg_events_outbox::{EventKind, MessageId, Transformed};
use graphpg_events_shape::{BodySettings, Format};

use crate::body::Content;
use crate::error::Error;
use crate::handle::Admin;
use crate::scope::Scope;

impl<S: Scope> Admin<S> {
    /// What is stored of those of these messages that are in the scope, and no larger than `largest`.
    pub(crate) async fn message_contents(
        &self,
        ids: &[&MessageId],
        largest: i64,
    ) -> Result<Vec<(MessageId, Content)>, Error> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT id AS message_id, event_type, created_at, 0 AS attempts, false AS from_cron, false AS is_raw, shaped_by,
                CASE WHEN source IS NOT NULL THEN shaped_by END AS trigger, source, CASE WHEN source IS NULL THEN payload::text ELSE content END AS content
            FROM @schema@.message WHERE id = ANY ($2) AND ($1 IS NULL OR tenant_id || '' = $1) AND size <= $3
                AND (source IS NULL OR shaped_by IS NOT NULL AND content IS NOT NULL)";
        let rows: Vec<Content> =
            self.rows(sql, &[&self.scope.tenant(), &ids.to_vec(), &largest]).await?;
        Ok(rows.into_iter().filter_map(|row| Some((row.kind.message_id()?.clone(), row))).collect())
    }

    /// A row whose trigger is not in the file is left out. What is no message has its whole body for its data, which is
    /// in our own format unless a transform expects another.
    pub(crate) async fn data_of<K: Eq + Hash>(
        &self,
        contents: Vec<(K, Content)>,
    ) -> Result<HashMap<K, Transformed>, Error> {
        let mut by_origin: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (key, content) in contents {
            let source = match &content.kind {
                EventKind::RowChange { source } | EventKind::RowMessage { source, .. } => {
                    Some(source.clone())
                }
                _ => None,
            };
            by_origin
                .entry((content.trigger_name().to_owned(), source))
                .or_default()
                .push((key, content));
        }
        let mut data = HashMap::new();
        for ((name, source), rows) in by_origin {
            let mut table = None;
            if let Some(source) = source {
                let Some(found) = self.table(&name, &source).await? else { continue };
                table = Some(found);
            }
            let mut settings: BodySettings =
                self.config.bodies.get(&name).cloned().unwrap_or_default();
            if !self.config.transforms.contains_key(&name) {
                settings.format = Format::default();
            }
            let stored =
                Vec::from_iter(rows.iter().map(|(_, row)| row.stored(table.as_ref(), &settings)));
            let made = self.body_maker().data(&stored).await?;
            data.extend(rows.into_iter().map(|(key, _)| key).zip(made));
        }
        Ok(data)
    }
}
