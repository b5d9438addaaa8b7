//! YAML 1.1 as Ansible reads it: `yes` is true, `0644` is octal, and a repeated key's last value counts.

use std::collections::HashMap;
use std::sync::Arc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, Tag};

use crate::data::{Data, Entry};
use crate::{Origin, Problem, limits};

/// A value with the number of values, and of levels, that it stands for once its aliases are expanded.
#[derive(Clone)]
struct Measured {
    data: Data,
    size: usize,
    depth: usize,
}

/// A list or map whose end has not been read yet.
struct Open {
    anchor: usize,
    /// Whether it is tagged `!unsafe`, or lies in what is.
    verbatim: bool,
    line: usize,
    children: Vec<(usize, Measured)>,
}

/// Ansible takes a `#` straight after a quote or a bracket for a comment, where the parser wants a space first.
const MOST_TIGHT_COMMENTS: usize = 64;

pub fn parse(text: &str, origin: &Origin) -> Result<Data, Problem> {
    let mut text = text.to_owned();
    for _ in 0..MOST_TIGHT_COMMENTS {
        let mut tight = None;
        let result = parse_strictly(&text, origin, &mut tight);
        match tight.and_then(|index| text.char_indices().nth(index)) {
            Some((offset, '#')) => text.insert(offset, ' '),
            _ => return result,
        }
    }
    parse_strictly(&text, origin, &mut None)
}

/// Sets `tight` to the place of a comment that lacks its space, if that is the problem.
fn parse_strictly(text: &str, origin: &Origin, tight: &mut Option<usize>) -> Result<Data, Problem> {
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    let (mut root, mut open, mut anchors) = (None, Vec::<Open>::new(), HashMap::<usize, Measured>::new());
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| {
            *tight = matches!(error.kind(), ErrorKind::CommentNotSeparated).then(|| error.marker().index());
            let remedy =
                "check the indentation and quotes here and on the line before; quote a value that starts with `{{`";
            origin.at(error.marker().line()).problem(format!("not valid YAML: {}", error.info()), remedy)
        })?;
        let mut line = span.start.line();
        let fail = |line, (message, remedy): (&str, &str)| origin.at(line).problem(message, remedy);
        let is_verbatim = open.last().is_some_and(|parent| parent.verbatim);
        let (value, anchor) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let data = match scalar(&value, style, tag.as_deref()).map_err(|flaw| fail(line, flaw))? {
                    Data::Text(text) if is_verbatim => Data::Verbatim(text),
                    other => other,
                };
                (Measured { data, size: 1 + value.len() / 64, depth: 0 }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let flaw = ("an alias refers to the block that holds it", "move the alias out of that block");
                (anchors.get(&anchor_id).cloned().ok_or_else(|| fail(line, flaw))?, 0)
            }
            Event::SequenceStart { anchor_id, tag, .. } | Event::MappingStart { anchor_id, tag, .. } => {
                let verbatim = is_verbatim || tag.is_some_and(|tag| tag.suffix() == "unsafe");
                open.push(Open { anchor: anchor_id, verbatim, line, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { anchor, line: start, children, .. }) = open.pop() else { continue };
                line = start;
                let size = children.iter().map(|(_, child)| child.size).sum::<usize>() + 1;
                let depth = children.iter().map(|(_, child)| child.depth).max().unwrap_or(0) + 1;
                if size > limits::VALUES || depth > limits::DEPTH {
                    let message = format!("this holds more than {} values or {} levels", limits::VALUES, limits::DEPTH);
                    return Err(fail(line, (&message, "an alias counts as all that it stands for")));
                }
                let data = match event {
                    Event::MappingEnd { .. } => map(&children).map_err(|flaw| fail(line, flaw))?,
                    _ => Data::List(children.into_iter().map(|(_, child)| child.data).collect()),
                };
                (Measured { data, size, depth }, anchor)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, value.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push((line, value)),
            None if value.data == Data::Null => {}
            None if root.is_none() => root = Some(value.data),
            None => return Err(fail(line, ("the file holds a second YAML document", "remove the `---` before it"))),
        }
    }
    Ok(root.unwrap_or(Data::Null))
}

type Flaw = (&'static str, &'static str);

/// The map's own keys win over those that `<<` merges in, and earlier merges over later ones.
fn map(children: &[(usize, Measured)]) -> Result<Data, Flaw> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for [(line, key), (_, value)] in children.as_chunks().0 {
        let key = key.data.as_key().ok_or(("a key is a map or a list", "quote a value that starts with `{{`"))?;
        match (&*key, &value.data) {
            ("<<", Data::Map(entries)) => merged.extend(entries.iter().cloned()),
            ("<<", Data::List(maps)) => merged.extend(maps.iter().rev().flat_map(Data::entries).cloned()),
            // How `ansible-inventory --list` writes the two tags.
            ("__ansible_vault", Data::Text(text)) => return Ok(Data::Vault(Arc::clone(text))),
            ("__ansible_unsafe", Data::Text(text)) => return Ok(Data::Verbatim(Arc::clone(text))),
            _ => own.push(Entry { key, line: *line, value: value.data.clone() }),
        }
    }
    Ok(Data::map(merged.into_iter().chain(own)))
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Data, Flaw> {
    Ok(match tag {
        None if matches!(style, ScalarStyle::Plain { .. }) => plain(text),
        None => Data::text(text),
        Some(tag) if tag.is_yaml_core_schema_tag("str") => Data::text(text),
        Some(tag) if tag.is_yaml_core_schema() => plain(text),
        Some(tag) => match tag.to_string().trim_start_matches('!') {
            "vault" | "vault-encrypted" => Data::Vault(text.into()),
            "unsafe" => Data::Verbatim(text.into()),
            _ => return Err(("the tag is neither `!vault` nor `!unsafe`", "quote a value that starts with `!`")),
        },
    })
}

/// What an unquoted scalar is.
pub fn plain(text: &str) -> Data {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Data::Null,
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Data::Bool(true),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Data::Bool(false),
        _ => number(text).unwrap_or_else(|| Data::text(text)),
    }
}

fn number(text: &str) -> Option<Data> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    if !unsigned.starts_with(|c: char| c.is_ascii_digit()) && !text.starts_with('.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let whole =
        |digits: &str, radix| i64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with(['+', '-']));
    if digits.contains('.') {
        let has_signed_exponent = digits.split_once(['e', 'E']).is_none_or(|(_, end)| end.starts_with(['+', '-']));
        return Some(Data::Float(sign as f64 * digits.parse::<f64>().ok().filter(|_| has_signed_exponent)?));
    }
    let magnitude = match digits.split_at_checked(2) {
        Some(("0x", digits)) => whole(digits, 16)?,
        Some(("0b", digits)) => whole(digits, 2)?,
        _ if digits.starts_with('0') => whole(&digits, 8)?,
        // `1:30` is in base 60.
        _ => {
            let mut parts = digits.split(':');
            let first = whole(parts.next()?, 10)?;
            let sixtieth = |part: &str| whole(part, 10).filter(|number| part.len() <= 2 && *number < 60);
            parts.try_fold(first, |sum, part| sum.checked_mul(60)?.checked_add(sixtieth(part)?))?
        }
    };
    Some(Data::Int(sign * magnitude))
}
