//! An endpoint's events wait while the file lacks its version, its signature scheme or its encryption key.
//! This finds such endpoints.

use std::fmt;

use graphpg_events_capture::INSTANCE_TIMEOUT;
use graphpg_events_outbox::EndpointId;
use graphpg_events_pg::DatabaseError;
use graphpg_events_pg::sql::text_array;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::handle::Admin;
use crate::scope::{Operator, Scope};
use crate::text::count;

/// How many of the endpoints that lack one thing are named.
const MAX_NAMED: usize = 5;

/// A version, a signature scheme or a key that an endpoint has, and the file does not.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "setting", content = "name", rename_all = "snake_case")]
pub enum MissingSetting {
    Version(String),
    Signature(String),
    Key(String),
}

impl fmt::Display for MissingSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(name) => write!(f, "the version {name} is not in webhooks.versions"),
            Self::Signature(name) => write!(f, "the scheme {name} is not in webhooks.signatures"),
            Self::Key(id) => write!(f, "the key {id} is not in webhooks.encryption_keys"),
        }
    }
}

/// The enabled endpoints that wait for the same setting.
#[derive(Debug, Serialize, Deserialize)]
pub struct HeldEndpoints {
    #[serde(flatten)]
    pub missing: MissingSetting,
    pub count: u64,
    /// The first few of them.
    pub ids: Vec<EndpointId>,
}

impl fmt::Display for HeldEndpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut ids = Vec::from_iter(self.ids.iter().map(EndpointId::as_str));
        ids.extend((self.count > ids.len() as u64).then_some("…"));
        let otherwise = match self.missing {
            MissingSetting::Key(_) => "give each new secrets, if the key is lost",
            _ => "choose another with `endpoint update`",
        };
        write!(
            f,
            "{}, so the events of {} wait ({}): add it to the file and reload, or {otherwise}",
            self.missing,
            count(self.count, "endpoint"),
            ids.join(", ")
        )
    }
}

/// SQL for a row with `setting` and `name` for each that the endpoint `p` has, and that is not known. The
/// arguments are SQL that holds if its version, its scheme, or its key `key` is known.
fn missing_unless(has_version: &str, has_signature: &str, has_key: &str) -> String {
    format!(
        "SELECT setting, name FROM (VALUES ('version', p.version, {has_version}), ('signature', p.signature, {has_signature})
        ) own (setting, name, is_known) WHERE name IS NOT NULL AND NOT is_known
        UNION ALL SELECT 'key', key FROM unnest(p.key_ids) key WHERE key <> 'clear' AND NOT {has_key}"
    )
}

impl<S: Scope> Admin<S> {
    /// Whether this handle's file has the version of the endpoint `p`, and its scheme. Without a file, it is not known.
    fn is_in_file(&self) -> [String; 2] {
        match &self.config.capture.webhooks {
            Some(file) => [
                format!("p.version = ANY ({})", text_array(&file.versions)),
                format!("p.signature = ANY ({})", text_array(&file.signatures)),
            ],
            None => ["NULL::boolean".into(), "NULL::boolean".into()],
        }
    }

    /// Whether this handle's file has the key `key`. That is not known without a file, or with a variable unset.
    fn is_key_in_file(&self) -> String {
        match (&self.config.capture.webhooks, &self.config.keys) {
            (Some(_), Some(keys)) => format!("key = ANY ({})", text_array(keys.ids())),
            _ => "NULL::boolean".into(),
        }
    }

    /// SQL for the [`MissingSetting`]s of the endpoint `p`. The engine may run with an older file than this
    /// handle has, so the one that it has stored counts too. Of keys, only the running instances' count.
    pub(crate) fn missing_settings(&self) -> String {
        let [version, signature] = self.is_in_file();
        let stored =
            |column| format!("ANY ((SELECT {column} FROM @schema@.webhook_settings)::text[])");
        let live = format!("@schema@.live_keys({})", INSTANCE_TIMEOUT.as_secs());
        missing_unless(
            &format!("{version} AND p.version = {}", stored("versions")),
            &format!("{signature} AND p.signature = {}", stored("signatures")),
            &format!(
                "CASE WHEN EXISTS (SELECT FROM {live}) THEN key = ANY (ARRAY(SELECT unnest(key_ids) FROM {live})) ELSE {} END",
                self.is_key_in_file()
            ),
        )
    }
}

impl Admin<Operator> {
    /// The endpoints whose events wait now.
    pub(crate) async fn held_endpoints(&self) -> Result<Vec<HeldEndpoints>, DatabaseError> {
        self.endpoints_with(&self.missing_settings()).await
    }

    /// The endpoints whose events would wait under this handle's file. The schema need not be installed.
    pub async fn endpoints_held_by_file(&self) -> Result<Vec<HeldEndpoints>, Error> {
        let sql = "SELECT FROM pg_attribute WHERE attrelid = to_regclass(quote_ident($1) || '.endpoint') AND attname = 'signature'";
        if !self.exists(sql, &[&self.config.schema]).await? {
            return Ok(Vec::new());
        }
        let [version, signature] = self.is_in_file();
        Ok(self
            .endpoints_with(&missing_unless(&version, &signature, &self.is_key_in_file()))
            .await?)
    }

    async fn endpoints_with(&self, missing: &str) -> Result<Vec<HeldEndpoints>, DatabaseError> {
        let sql = format!(
            "SELECT setting, name, count(*), (array_agg(id ORDER BY id))[:{MAX_NAMED}] AS ids
            FROM @schema@.endpoint p, LATERAL ({missing}) missing WHERE enabled GROUP BY 1, 2 ORDER BY 1, 2"
        );
        self.rows(&sql, &[]).await
    }
}
