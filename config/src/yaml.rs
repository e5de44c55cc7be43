//! YAML is parsed here into a tree that keeps each value's line, and its text as it was written. So
//! `1.10` stays a version, and a long number keeps its digits.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

use crate::error::Mistake;
use crate::variables;

const DEEPEST: usize = 64;
/// The tree may be this large with every alias written out. A node counts as its text plus
/// [`NODE_SIZE`].
const LARGEST: usize = 16 << 20;
const NODE_SIZE: usize = 16;

#[derive(Debug)]
pub(crate) struct Node {
    pub line: usize,
    pub kind: Kind,
    /// The size of the node and all that it holds, as [`LARGEST`] counts it.
    size: usize,
    /// How many levels of lists and maps it holds.
    depth: usize,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// A single value. It is plain if it was written without quotes, `|` or `>`.
    Scalar {
        text: String,
        is_plain: bool,
    },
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
        matches!(self.plain_text(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    fn plain_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, is_plain: true } => Some(text),
            _ => None,
        }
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

/// The tree, as far as it has been read.
#[derive(Default)]
struct Tree {
    /// The lists and maps around the present place, from the outermost in.
    open: Vec<Open>,
    /// The nodes that an alias can refer to, by the parser's number for their anchor.
    anchors: HashMap<usize, Rc<Node>>,
    root: Option<Rc<Node>>,
}

/// The parser gives this number to a node that has no anchor.
const NO_ANCHOR: usize = 0;

/// Parses a file. An empty one reads as a map with no keys.
pub(crate) fn parse(text: &str) -> Result<Rc<Node>, Mistake> {
    let masked = variables::mask(text);
    let mut tree = Tree::default();
    for event in Parser::new_from_str(&masked) {
        let (event, span) = event.map_err(|error| {
            let problem = format!("this is not valid YAML: {}", error.info());
            Mistake::on_line(error.marker().line(), problem)
        })?;
        let line = span.start.line();
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                let kind = Kind::Scalar { text: variables::unmask(&value), is_plain };
                let node = Node { line, kind, size: NODE_SIZE + value.len(), depth: 0 };
                tree.add(Rc::new(node), anchor_id)?;
            }
            Event::Alias { anchor_id, .. } => tree.add_alias(anchor_id, line)?,
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                tree.open.push(Open { line, anchor: anchor_id, children: Vec::new() });
                check_depth(tree.open.len(), line)?;
            }
            Event::SequenceEnd { .. } => tree.close(|items| Ok(Kind::List(items)))?,
            Event::MappingEnd { .. } => {
                tree.close(|children| Ok(Kind::Map(entries(&children)?)))?
            }
            _ => {}
        }
    }
    let empty = Node { line: 1, kind: Kind::Map(Vec::new()), size: 0, depth: 0 };
    Ok(tree.root.unwrap_or(Rc::new(empty)))
}

impl Tree {
    /// Adds a finished node to the list or map that is open, or else makes it the root.
    fn add(&mut self, node: Rc<Node>, anchor: usize) -> Result<(), Mistake> {
        self.anchors.insert(anchor, node.clone());
        if let Some(parent) = self.open.last_mut() {
            parent.children.push(node);
            return Ok(());
        }
        // A stray `---` makes an empty document, which does no harm.
        if node.is_null() {
            return Ok(());
        }
        if self.root.is_some() {
            let problem = "a second document starts here: remove the `---` before it";
            return Err(Mistake::on_line(node.line, problem));
        }
        self.root = Some(node);
        Ok(())
    }

    fn add_alias(&mut self, anchor: usize, line: usize) -> Result<(), Mistake> {
        let Some(node) = self.anchors.get(&anchor) else {
            return Err(Mistake::on_line(line, "an alias may not be inside its own anchor"));
        };
        self.add(node.clone(), NO_ANCHOR)
    }

    /// Ends the innermost list or map. `into_kind` makes the one or the other from its children.
    fn close(
        &mut self,
        into_kind: fn(Vec<Rc<Node>>) -> Result<Kind, Mistake>,
    ) -> Result<(), Mistake> {
        let Some(Open { line, anchor, children }) = self.open.pop() else { return Ok(()) };
        let size = NODE_SIZE + children.iter().map(|child| child.size).sum::<usize>();
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        // An alias can make a node deeper than it was written.
        check_depth(depth, line)?;
        if size > LARGEST {
            let problem = "with its aliases written out this is too large: the limit is 16 MiB";
            return Err(Mistake::on_line(line, problem));
        }
        self.add(Rc::new(Node { line, kind: into_kind(children)?, size, depth }), anchor)
    }
}

fn check_depth(depth: usize, line: usize) -> Result<(), Mistake> {
    if depth > DEEPEST {
        let problem = format!("this is nested too deeply: the limit is {DEEPEST} levels");
        return Err(Mistake::on_line(line, problem));
    }
    Ok(())
}

/// Pairs keys with values. A map's own keys win over those merged in with `<<`.
fn entries(children: &[Rc<Node>]) -> Result<Vec<Entry>, Mistake> {
    let mut entries = Vec::new();
    let mut merged = Vec::new();
    let mut keys = HashSet::new();
    let (pairs, _) = children.as_chunks();
    for [key, value] in pairs {
        if let Some(more) = merged_entries(key, value) {
            merged.extend(more);
            continue;
        }
        let Kind::Scalar { text, .. } = &key.kind else {
            let problem = "a key must be plain text: put a value with { or [ in quotes";
            return Err(Mistake::on_line(key.line, problem));
        };
        if !keys.insert(text) {
            let problem = format!("the key `{text}` is a duplicate: remove one");
            return Err(Mistake::on_line(key.line, problem));
        }
        entries.push(Entry { key: text.clone(), line: key.line, value: value.clone() });
    }
    for entry in merged {
        if keys.insert(&entry.key) {
            entries.push(entry.clone());
        }
    }
    Ok(entries)
}

/// If the key is `<<`, returns the entries of the map, or of the list of maps, that it merges in.
fn merged_entries<'a>(key: &Node, value: &'a Node) -> Option<Vec<&'a Entry>> {
    if key.plain_text() != Some("<<") {
        return None;
    }
    match &value.kind {
        Kind::Map(entries) => Some(entries.iter().collect()),
        Kind::List(maps) => Some(maps.iter().flat_map(|map| map.entries()).collect()),
        Kind::Scalar { .. } => None,
    }
}
