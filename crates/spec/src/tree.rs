//! YAML as a tree of values that know their positions, with aliases and merge keys resolved.
//!
//! Scalars stay the text that was typed: only the schema knows whether `1.10` is a number.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Tag};

use crate::{Flaw, Problem};

const MAX_DEPTH: usize = 32;
const MAX_VALUES: usize = 500_000;
const MAX_TEXT_MIB: usize = 16;

/// A place in the file, counted from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    line: usize,
    column: usize,
}

impl Position {
    pub(crate) const START: Self = Self { line: 1, column: 1 };

    pub(crate) fn problem(self, key: &str, Flaw { message, remedy }: Flaw) -> Problem {
        Problem { line: self.line, column: self.column, key: key.to_owned(), message, remedy }
    }

    pub(crate) fn line(self) -> usize {
        self.line
    }
}

impl From<&Marker> for Position {
    fn from(marker: &Marker) -> Self {
        Self { line: marker.line(), column: marker.col() + 1 }
    }
}

/// A value and where it was written.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) at: Position,
    pub(crate) value: Rc<Value>,
}

pub(crate) enum Value {
    Null,
    Text(String, Style),
    List(Vec<Node>),
    /// Keys and values in the file's order, repeated keys included.
    Map(Vec<(Node, Node)>),
    /// A value with a tag such as `!vault`, which would change its meaning.
    Tagged,
}

/// Whether a scalar may be something other than a string where no schema says what it is.
#[derive(Clone, Copy)]
pub(crate) enum Style {
    Bare,
    /// In quotes, a block scalar, or tagged `!!str`.
    Quoted,
}

impl Node {
    fn new(at: Position, value: Value) -> Self {
        Self { at, value: Rc::new(value) }
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match &*self.value {
            Value::Text(text, _) => Some(text),
            _ => None,
        }
    }

    /// Whether this says nothing: null, `[]` or `{}`.
    pub(crate) fn is_empty(&self) -> bool {
        match &*self.value {
            Value::Null => true,
            Value::List(items) => items.is_empty(),
            Value::Map(entries) => entries.is_empty(),
            Value::Text(..) | Value::Tagged => false,
        }
    }
}

/// Reads the one document in `text`. The problem never quotes the text, which may hold a secret.
pub(crate) fn parse(text: &str) -> Result<Node, Problem> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| Position::from(error.marker()).problem("", syntax_flaw(&error)))?;
        let at = Position::from(&span.start);
        builder.accept(event, at).map_err(|flaw| at.problem("", flaw))?;
    }
    builder.root.ok_or_else(|| {
        let remedy = "write at least `apiVersion`, `name`, `kubernetes.distribution` and `hosts`";
        Position::START.problem("", Flaw::new("the file is empty", remedy))
    })
}

fn syntax_flaw(error: &ScanError) -> Flaw {
    match error.kind() {
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar => Flaw::new("YAML does not allow a tab here", "indent with spaces"),
        ErrorKind::RecursionLimitExceeded => too_deep(),
        _ => Flaw::new(
            format!("not valid YAML: {}", error.info()),
            "check the indentation, brackets and quotes here and on the line before",
        ),
    }
}

fn too_deep() -> Flaw {
    Flaw::new(format!("the file is nested more than {MAX_DEPTH} levels deep"), "look for brackets that are not closed")
}

/// How much a value holds once its aliases are expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

/// A list or map whose end has not been read yet.
struct Open {
    at: Position,
    anchor: usize,
    tagged: bool,
    size_before: Size,
    children: Vec<Node>,
}

#[derive(Default)]
struct Builder {
    root: Option<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, (Rc<Value>, Size)>,
    size: Size,
}

impl Builder {
    fn accept(&mut self, event: Event<'_>, at: Position) -> Result<(), Flaw> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let size = Size { values: 1, bytes: value.len() };
                self.grow(size)?;
                self.add(Node::new(at, scalar(&value, style, tag.as_deref())), anchor_id, size)
            }
            Event::Alias { anchor_id, .. } => {
                let (value, size) = self.anchors.get(&anchor_id).cloned().ok_or_else(|| {
                    Flaw::new("an alias refers to the block that contains it", "move the alias out of that block")
                })?;
                self.grow(size)?;
                self.add(Node { at, value }, 0, size)
            }
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                if self.open.len() == MAX_DEPTH {
                    return Err(too_deep());
                }
                let tagged = tag.is_some_and(|tag| !tag.is_yaml_core_schema());
                self.open.push(Open { at, anchor: anchor_id, tagged, size_before: self.size, children: Vec::new() });
                self.grow(Size { values: 1, bytes: 0 })
            }
            Event::SequenceEnd { .. } => self.close(Value::List),
            Event::MappingEnd { .. } => self.close(merged_map),
            _ => Ok(()),
        }
    }

    fn grow(&mut self, by: Size) -> Result<(), Flaw> {
        self.size = Size { values: self.size.values + by.values, bytes: self.size.bytes + by.bytes };
        if self.size.values > MAX_VALUES || self.size.bytes > MAX_TEXT_MIB << 20 {
            return Err(Flaw::new(
                format!("the file holds more than {MAX_VALUES} keys and values or {MAX_TEXT_MIB} MiB of text"),
                "an alias counts as all that it stands for; look for aliases of blocks that hold aliases",
            ));
        }
        Ok(())
    }

    fn close(&mut self, build: fn(Vec<Node>) -> Value) -> Result<(), Flaw> {
        let Some(Open { at, anchor, tagged, size_before, children }) = self.open.pop() else { return Ok(()) };
        let size = Size { values: self.size.values - size_before.values, bytes: self.size.bytes - size_before.bytes };
        self.add(Node::new(at, if tagged { Value::Tagged } else { build(children) }), anchor, size)
    }

    /// Places a finished value. The parser numbers anchors from 1.
    fn add(&mut self, node: Node, anchor: usize, size: Size) -> Result<(), Flaw> {
        if anchor != 0 {
            self.anchors.insert(anchor, (Rc::clone(&node.value), size));
        }
        match self.open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_empty() => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                let remedy = "keep one cluster in a file, and remove the `---` between its parts";
                return Err(Flaw::new("the file holds a second YAML document", remedy));
            }
        }
        Ok(())
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let is_bare =
        matches!(style, ScalarStyle::Plain { .. }) && tag.is_none_or(|tag| tag.is_yaml_core_schema_tag("null"));
    match tag {
        Some(tag) if !tag.is_yaml_core_schema() || tag.is_yaml_core_schema_tag("binary") => Value::Tagged,
        _ if is_bare && matches!(text, "" | "~" | "null" | "Null" | "NULL") => Value::Null,
        _ if is_bare || tag.is_some_and(|tag| !tag.is_yaml_core_schema_tag("str")) => {
            Value::Text(text.to_owned(), Style::Bare)
        }
        _ => Value::Text(text.to_owned(), Style::Quoted),
    }
}

/// Pairs up keys and values. The map's own keys win over those that `<<` merges in, and earlier merges over later.
fn merged_map(children: Vec<Node>) -> Value {
    let mut entries = Vec::new();
    let mut sources = Vec::new();
    for [key, value] in children.as_chunks().0 {
        match merge_sources(value).filter(|_| key.text() == Some("<<")) {
            Some(maps) => sources.extend(maps),
            None => entries.push((key.clone(), value.clone())),
        }
    }
    let mut taken: HashSet<_> = children.iter().step_by(2).map(Node::text).collect();
    for source in sources {
        entries.extend(source.iter().filter(|(key, _)| !taken.contains(&key.text())).cloned());
        taken.extend(source.iter().map(|(key, _)| key.text()));
    }
    Value::Map(entries)
}

/// The entries of a map, or of each in a list of maps.
fn merge_sources(node: &Node) -> Option<Vec<&[(Node, Node)]>> {
    let maps = match &*node.value {
        Value::List(items) => items.as_slice(),
        _ => std::slice::from_ref(node),
    };
    maps.iter().map(|map| if let Value::Map(entries) = &*map.value { Some(entries.as_slice()) } else { None }).collect()
}
