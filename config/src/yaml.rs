//! YAML as a tree that keeps each value's line and its text as written, so that `1.10` stays a
//! version and a long number keeps its digits.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use super::{Mistake, variables};

const DEEPEST: usize = 64;
/// Values and bytes together, with every alias written out.
const LARGEST: usize = 16 << 20;
const NODE_SIZE: usize = 16;

#[derive(Debug)]
pub(crate) struct Node {
    pub line: usize,
    pub kind: Kind,
    size: usize,
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Scalar { text: String, is_plain: bool },
    List(Vec<Rc<Node>>),
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub line: usize,
    pub value: Rc<Node>,
}

impl Node {
    pub(crate) fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, is_plain: true } if ["", "~", "null", "Null", "NULL"].contains(&text.as_str()))
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        match &self.kind {
            Kind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The line of a key, or of the nearest of its parents that the file has.
    pub(crate) fn line_of(&self, path: &[String]) -> Option<usize> {
        let (key, rest) = path.split_first()?;
        let entry = self.entries().iter().find(|entry| entry.key == *key)?;
        entry.value.line_of(rest).or(Some(entry.line))
    }
}

/// A list or map whose end has not been read yet.
struct Open {
    line: usize,
    anchor: usize,
    children: Vec<Rc<Node>>,
}

pub(crate) fn parse(text: &str) -> Result<Rc<Node>, Mistake> {
    let masked = variables::mask(text);
    let mut anchors: HashMap<usize, Rc<Node>> = HashMap::new();
    let mut open: Vec<Open> = Vec::new();
    let mut root: Option<Rc<Node>> = None;
    for event in Parser::new_from_str(&masked) {
        let (event, span) = event.map_err(|error| {
            Mistake::on_line(
                error.marker().line(),
                format!("this is not valid YAML: {}", error.info()),
            )
        })?;
        let line = span.start.line();
        let (node, anchor) = match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let kind = Kind::Scalar {
                    text: variables::unmask(&value),
                    is_plain: matches!(style, ScalarStyle::Plain { .. }),
                };
                (Rc::new(Node { line, kind, size: NODE_SIZE + value.len(), depth: 0 }), anchor_id)
            }
            Event::Alias { anchor_id, .. } => (
                anchors.get(&anchor_id).cloned().ok_or_else(|| {
                    Mistake::on_line(line, "an alias may not be inside its own anchor")
                })?,
                0,
            ),
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open.push(Open { line, anchor: anchor_id, children: Vec::new() });
                check_depth(open.len(), line)?;
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(closed) = open.pop() else { continue };
                let anchor = closed.anchor;
                (Rc::new(closed.finish(matches!(event, Event::MappingEnd { .. }))?), anchor)
            }
            _ => continue,
        };
        anchors.insert(anchor, node.clone());
        match (open.last_mut(), &root) {
            (Some(parent), _) => parent.children.push(node),
            (None, _) if node.is_null() => {}
            (None, None) => root = Some(node),
            (None, Some(_)) => {
                return Err(Mistake::on_line(
                    node.line,
                    "a second document starts here: remove the `---` before it",
                ));
            }
        }
    }
    Ok(root.unwrap_or_else(|| {
        Rc::new(Node { line: 1, kind: Kind::Map(Vec::new()), size: 0, depth: 0 })
    }))
}

fn check_depth(depth: usize, line: usize) -> Result<(), Mistake> {
    if depth > DEEPEST {
        Err(Mistake::on_line(
            line,
            format!("this is nested too deeply: the limit is {DEEPEST} levels"),
        ))
    } else {
        Ok(())
    }
}

impl Open {
    fn finish(self, is_map: bool) -> Result<Node, Mistake> {
        let Self { line, children, .. } = self;
        let size = NODE_SIZE + children.iter().map(|child| child.size).sum::<usize>();
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        check_depth(depth, line)?;
        if size > LARGEST {
            return Err(Mistake::on_line(
                line,
                "with its aliases written out this is too large: the limit is 16 MiB",
            ));
        }
        let kind = if is_map { Kind::Map(entries(&children)?) } else { Kind::List(children) };
        Ok(Node { line, kind, size, depth })
    }
}

/// Pairs keys with values. A map's own keys win over those merged in with `<<`.
fn entries(children: &[Rc<Node>]) -> Result<Vec<Entry>, Mistake> {
    let (mut entries, mut merged, mut keys) = (Vec::new(), Vec::new(), HashSet::new());
    for [key, value] in children.as_chunks().0 {
        match (&key.kind, &value.kind) {
            (Kind::Scalar { text, is_plain: true }, Kind::Map(from)) if text == "<<" => {
                merged.extend(from)
            }
            (Kind::Scalar { text, is_plain: true }, Kind::List(maps)) if text == "<<" => {
                merged.extend(maps.iter().flat_map(|map| map.entries()))
            }
            (Kind::Scalar { text, .. }, _) if keys.insert(text) => {
                entries.push(Entry { key: text.clone(), line: key.line, value: value.clone() })
            }
            (Kind::Scalar { text, .. }, _) => {
                return Err(Mistake::on_line(
                    key.line,
                    format!("the key `{text}` is a duplicate: remove one"),
                ));
            }
            _ => {
                return Err(Mistake::on_line(
                    key.line,
                    "a key must be plain text: put a value with { or [ in quotes",
                ));
            }
        }
    }
    entries.extend(merged.into_iter().filter(|entry| keys.insert(&entry.key)).cloned());
    Ok(entries)
}
