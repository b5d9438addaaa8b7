//! Python's literals, which is how Ansible types the values in an INI inventory.

use crate::data::{Data, Entry};
use crate::limits;

/// The literal that `text` is, or else the text.
pub fn value(text: &str) -> Data {
    parse(text).unwrap_or_else(|| Data::text(text))
}

pub fn parse(text: &str) -> Option<Data> {
    let mut parser = Parser { rest: text, depth: 0 };
    let (items, has_comma) = parser.items()?;
    (!items.is_empty() && (parser.rest.is_empty() || parser.rest.starts_with('#'))).then(|| tuple(items, has_comma))
}

fn tuple(items: Vec<Data>, has_comma: bool) -> Data {
    match &items[..] {
        [only] if !has_comma => only.clone(),
        _ => Data::List(items.into()),
    }
}

struct Parser<'a> {
    rest: &'a str,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    /// Values with commas between them, and whether there was a comma.
    fn items(&mut self) -> Option<(Vec<Data>, bool)> {
        let mut items = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with([']', ')', '#']) {
            items.push(self.value()?);
            if !self.take(',') {
                let has_comma = items.len() > 1;
                return Some((items, has_comma));
            }
        }
        Some((items, true))
    }

    fn value(&mut self) -> Option<Data> {
        self.depth += 1;
        let value = if self.depth > limits::DEPTH {
            None
        } else if self.take('[') {
            self.items().filter(|_| self.take(']')).map(|(items, _)| Data::List(items.into()))
        } else if self.take('(') {
            self.items().filter(|_| self.take(')')).map(|(items, has_comma)| tuple(items, has_comma))
        } else if self.take('{') {
            self.map()
        } else if self.rest.starts_with(['\'', '"']) {
            self.strings()
        } else {
            let length = self.rest.find(|c: char| !c.is_alphanumeric() && !"+-._".contains(c));
            let (word, rest) = self.rest.split_at(length.unwrap_or(self.rest.len()));
            self.rest = rest;
            scalar(word)
        };
        self.depth -= 1;
        value
    }

    fn map(&mut self) -> Option<Data> {
        let mut entries = Vec::new();
        while !self.take('}') {
            let key = self.value()?.as_key().filter(|_| self.take(':'))?;
            entries.push(Entry { key, line: 0, value: self.value()? });
            if !self.take(',') && !self.rest.starts_with('}') {
                return None;
            }
        }
        Some(Data::map(entries))
    }

    /// Strings side by side are one.
    fn strings(&mut self) -> Option<Data> {
        let mut text = String::new();
        while let Some(quote) = self.rest.chars().next().filter(|c| matches!(c, '\'' | '"')) {
            let mut characters = self.rest[1..].chars();
            loop {
                match characters.next()? {
                    end if end == quote => break,
                    '\\' => unescape(&mut characters, &mut text)?,
                    other => text.push(other),
                }
            }
            self.rest = characters.as_str().trim_start();
        }
        Some(Data::text(&text))
    }
}

fn unescape(characters: &mut std::str::Chars<'_>, text: &mut String) -> Option<()> {
    let escaped = characters.next()?;
    let mut code = |digits| char::from_u32(u32::from_str_radix(&String::from_iter(characters.take(digits)), 16).ok()?);
    match escaped {
        '\\' | '\'' | '"' => text.push(escaped),
        'n' => text.push('\n'),
        'r' => text.push('\r'),
        't' => text.push('\t'),
        'x' => text.push(code(2)?),
        'u' => text.push(code(4)?),
        _ => text.extend(['\\', escaped]),
    }
    Some(())
}

fn scalar(word: &str) -> Option<Data> {
    match word {
        "True" => return Some(Data::Bool(true)),
        "False" => return Some(Data::Bool(false)),
        "None" => return Some(Data::Null),
        _ => {}
    }
    let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word).to_ascii_lowercase();
    let sign = if word.starts_with('-') { -1 } else { 1 };
    let is_grouped = unsigned.split('_').all(|part| !part.is_empty());
    if !is_grouped || !unsigned.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
        return None;
    }
    let digits = unsigned.replace('_', "");
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = digits.strip_prefix(prefix).filter(|digits| !digits.starts_with(['+', '-'])) {
            return Some(Data::Int(sign * i64::from_str_radix(digits, radix).ok()?));
        }
    }
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let number = digits.parse::<i64>().ok().filter(|number| *number == 0 || !digits.starts_with('0'))?;
        return Some(Data::Int(sign * number));
    }
    Some(Data::Float(sign as f64 * digits.parse::<f64>().ok().filter(|number| number.is_finite())?))
}
