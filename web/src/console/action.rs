//! An action is what a button of the console asks for. This file has their names and their words.

use graphpg_events_admin::text::count;

#[derive(Clone, Copy)]
pub(super) enum Action {
    Replay,
    Pause,
    Resume,
    Enable,
    Recover,
}

impl Action {
    const ALL: [Self; 5] = [Self::Replay, Self::Pause, Self::Resume, Self::Enable, Self::Recover];

    /// Its name in an address.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Replay => "replay",
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Enable => "enable",
            Self::Recover => "recover",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|action| action.name() == name)
    }

    /// What the next page says that it did. The words are ours, so a link cannot plant any.
    pub(super) fn confirmation(self, changed: u64) -> String {
        match self {
            Self::Replay => format!("Replayed {}.", count(changed, "event")),
            Self::Recover => format!("Queued {}.", count(changed, "event")),
            Self::Pause => "Paused.".into(),
            Self::Resume => "Resumed.".into(),
            Self::Enable => "Enabled. Recover it to send what it missed.".into(),
        }
    }
}
