//! A password can come from a program, as the short-lived tokens of a cloud's IAM do.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::{Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::{Instant, timeout};

use super::error::PasswordError;

/// How long the program may take.
pub(super) const TIME_TO_RUN: Duration = Duration::from_secs(30);
const REUSED_FOR: Duration = Duration::from_secs(60);
const LONGEST_COMPLAINT: usize = 300;

/// Whose password is wanted, as the variables that tell the program so.
pub(super) type Login = [(&'static str, String); 4];

/// Its arguments may hold a secret, so it has no `Debug`.
#[derive(Clone)]
pub struct PasswordCommand {
    program: PathBuf,
    arguments: Vec<String>,
    latest: Arc<parking_lot::Mutex<HashMap<Login, Arc<Latest>>>>,
}

/// The lock is held while the program runs, so that connections which open together share one run.
type Latest = tokio::sync::Mutex<Option<Password>>;

#[derive(Clone, PartialEq)]
pub(super) struct Password {
    pub text: String,
    pub fetched_at: Instant,
}

impl PartialEq for PasswordCommand {
    fn eq(&self, other: &Self) -> bool {
        (&self.program, &self.arguments) == (&other.program, &other.arguments)
    }
}

impl PasswordCommand {
    pub fn new(program: PathBuf, arguments: Vec<String>) -> Self {
        Self { program, arguments, latest: Arc::default() }
    }

    /// Runs the program, unless it has answered for this login within a minute.
    pub(super) async fn password(&self, login: &Login) -> Result<Password, PasswordError> {
        let latest = self.latest_of(login);
        let mut latest = latest.lock().await;
        if let Some(password) = latest.as_ref().filter(|it| it.fetched_at.elapsed() < REUSED_FOR) {
            return Ok(password.clone());
        }
        let text = self.run(login).await?;
        Ok(latest.insert(Password { text, fetched_at: Instant::now() }).clone())
    }

    /// Forgets a password that the server has refused, unless a newer one has replaced it already.
    pub(super) async fn forget(&self, login: &Login, refused: &Password) {
        self.latest_of(login).lock().await.take_if(|latest| latest == refused);
    }

    fn latest_of(&self, login: &Login) -> Arc<Latest> {
        self.latest.lock().entry(login.clone()).or_default().clone()
    }

    async fn run(&self, login: &Login) -> Result<String, PasswordError> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(login.clone()).stdin(Stdio::null()).kill_on_drop(true);
        let Output { status, stdout, stderr } = timeout(TIME_TO_RUN, command.output())
            .await
            .map_err(|_| PasswordError::TooSlow(TIME_TO_RUN))?
            .map_err(|cause| PasswordError::NotRun { program: self.program.clone(), cause })?;
        let stdout = String::from_utf8_lossy(&stdout);
        let password = stdout.trim_end_matches(['\r', '\n']);
        if !status.success() {
            let complaint = complaint(&String::from_utf8_lossy(&stderr), password);
            return Err(PasswordError::Failed { status, complaint });
        }
        if password.is_empty() || password.contains(['\n', '\0']) {
            return Err(PasswordError::NotOneLine);
        }
        Ok(password.into())
    }
}

/// The last line that the program wrote to stderr, without whatever it printed as a password.
fn complaint(stderr: &str, stdout: &str) -> String {
    let mut line = stderr.trim().lines().last().unwrap_or("it gave no reason").to_owned();
    for printed in stdout.split_whitespace() {
        line = line.replace(printed, "***");
    }
    line.chars().filter(|letter| !letter.is_control()).take(LONGEST_COMPLAINT).collect()
}
