//! This file decides which of a key's events belong together, and what becomes of each. It does no I/O.

use graphpg_events_outbox::{EventId, SkipReason};
use serde::Serialize;

/// What an endpoint's filter has made of an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Judgement {
    Passes,
    Skipped(SkipReason),
    /// Its data cannot be made. It goes alone, and meets that trouble as any other event would.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    Update,
    Delete,
}

/// A pending event, as the SQL function `read_debounced` describes it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate {
    pub head: EventId,
    pub id: EventId,
    pub version: i64,
    pub merge_key: Option<i64>,
    /// Only a row change has one.
    pub operation: Option<Operation>,
    pub is_due: bool,
    pub is_cut: bool,
    pub judgement: Judgement,
}

/// The SQL type `merge_step`, which describes the fields.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Step {
    pub head: EventId,
    pub id: EventId,
    version: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_reason: Option<SkipReason>,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged_into: Option<EventId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first: Option<EventId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    other: Option<EventId>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_open: bool,
}

impl Step {
    /// The event goes out as it is.
    pub(crate) fn alone(&Candidate { head, id, version, .. }: &Candidate) -> Self {
        Self { head, id, version, ..Self::default() }
    }

    pub(crate) fn is_alone(&self) -> bool {
        self.skip_reason.is_none() && self.first.is_none()
    }

    fn skipped(event: &Candidate, reason: SkipReason, merged_into: Option<EventId>) -> Self {
        Self { skip_reason: Some(reason), merged_into, ..Self::alone(event) }
    }
}

/// Plans the steps for one key's events, which are in their order. The groups behind the first are fixed too, so that
/// they can go out in one run. But that must leave a message that still waits free to be cancelled.
pub(crate) fn plan(events: &[Candidate]) -> Vec<Step> {
    let mut steps = Vec::new();
    for (index, neighbours) in events.chunk_by(may_follow).enumerate() {
        if neighbours[0].merge_key.is_none() {
            continue;
        }
        let mut group = Vec::new();
        for event in neighbours {
            match event.judgement {
                Judgement::Skipped(reason) => steps.push(Step::skipped(event, reason, None)),
                _ => group.push(event),
            }
        }
        let deciding = if index == 0 { group.first() } else { group.last() };
        if deciding.is_some_and(|event| event.is_due) {
            merge(&group, neighbours.last().is_some_and(is_open_end), &mut steps);
        }
    }
    steps
}

fn may_follow(earlier: &Candidate, later: &Candidate) -> bool {
    earlier.merge_key == later.merge_key
        && takes_followers(earlier)
        && later.judgement != Judgement::Unknown
        && later.operation != Some(Operation::Insert)
}

fn takes_followers(event: &Candidate) -> bool {
    event.judgement != Judgement::Unknown && event.operation != Some(Operation::Delete)
}

fn is_open_end(last: &Candidate) -> bool {
    last.is_cut && takes_followers(last)
}

fn merge(group: &[&Candidate], is_open: bool, steps: &mut Vec<Step>) {
    let [first, .., last] = *group else {
        // An open group notes when its merging began, even if it has only one event so far.
        let first = group.first().map(|only| only.id).filter(|_| is_open);
        steps.extend(group.iter().map(|only| Step { first, is_open, ..Step::alone(only) }));
        return;
    };
    // The event that goes out has the operation of the whole group, and so a message has the right type.
    let carrier_and_other = match (first.operation, last.operation) {
        (Some(Operation::Insert), Some(Operation::Delete)) => None,
        (Some(Operation::Insert), _) => Some((first.id, Some(last.id))),
        (Some(_), _) => Some((last.id, Some(first.id))),
        (None, _) => Some((last.id, None)),
    };
    let (carrier, other) = carrier_and_other.unzip();
    for event in group {
        steps.push(if carrier == Some(event.id) {
            Step { first: Some(first.id), other: other.flatten(), is_open, ..Step::alone(event) }
        } else {
            Step::skipped(event, SkipReason::Merged, carrier)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is an event: `i`, `u` or `d` for a row change, `a` or `b` for a message's type, and `x` if it is not
    /// debounced. Then `-` is filtered, `?` cannot be judged, `<` is not due, and `|` is where the read was cut.
    /// Each word of the result is that event's step.
    fn planned(words: &str) -> String {
        let id = |index: usize| EventId(uuid::Uuid::from_u128(index as u128));
        let events = Vec::from_iter(words.split(' ').enumerate().map(|(index, word)| {
            Candidate {
                head: id(0),
                id: id(index),
                version: 1,
                merge_key: (!word.starts_with('x')).then_some(word.starts_with('b').into()),
                operation: [
                    ('i', Operation::Insert),
                    ('u', Operation::Update),
                    ('d', Operation::Delete),
                ]
                .into_iter()
                .find_map(|(letter, operation)| word.starts_with(letter).then_some(operation)),
                is_due: !word.contains('<'),
                is_cut: word.contains('|'),
                judgement: match word {
                    _ if word.contains('-') => Judgement::Skipped(SkipReason::Filtered),
                    _ if word.contains('?') => Judgement::Unknown,
                    _ => Judgement::Passes,
                },
            }
        }));
        let steps = plan(&events);
        let number =
            |id: Option<EventId>| id.map_or(String::new(), |id| id.0.as_u128().to_string());
        let words =
            events.iter().map(|event| match steps.iter().find(|step| step.id == event.id) {
                None => "left".into(),
                Some(step) if step.is_alone() => "alone".into(),
                Some(Step { skip_reason: Some(SkipReason::Merged), merged_into, .. }) => {
                    format!("into{}", number(*merged_into))
                }
                Some(Step { skip_reason: Some(_), .. }) => "filtered".into(),
                Some(step) => {
                    format!("{}{}", if step.is_open { "open" } else { "sent" }, number(step.other))
                }
            });
        Vec::from_iter(words).join(" ")
    }

    #[test]
    fn the_last_of_the_messages_that_directly_follow_goes_out() {
        assert_eq!(planned("a a< a<"), "into2 into2 sent");
        assert_eq!(planned("a a b a x a a"), "into1 sent alone alone left into6 sent");
        assert_eq!(planned("a b b<"), "alone left left");
    }

    #[test]
    fn row_changes_merge_by_their_operations() {
        assert_eq!(planned("i u u"), "sent2 into0 into0");
        assert_eq!(planned("u u d"), "into2 into2 sent0");
        assert_eq!(planned("i u d i"), "into into into alone");
        assert_eq!(planned("d i< u<"), "alone left left");
        assert_eq!(planned("u i d u"), "alone into into alone");
    }

    #[test]
    fn a_group_holds_only_what_passes_the_filter() {
        assert_eq!(planned("a a- a a-"), "into2 filtered sent filtered");
        assert_eq!(planned("a- a< a<"), "filtered left left");
        assert_eq!(planned("i d- u"), "alone filtered alone");
        assert_eq!(planned("a a? a"), "alone alone alone");
    }

    #[test]
    fn a_group_that_may_go_on_stays_open() {
        assert_eq!(planned("a a a-|"), "into1 open filtered");
        assert_eq!(planned("a b|"), "alone open");
        assert_eq!(planned("u d|"), "into1 sent0");
    }
}
