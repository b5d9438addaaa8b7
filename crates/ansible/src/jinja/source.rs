//! Making Ansible's Jinja into MiniJinja's, and running it.

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, escape_formatter};
use regex::{Captures, Regex};

use super::{addresses, collections, filters, invalid};
use crate::limits;

/// Where a template that is one expression leaves its value, which so keeps its type.
const RESULT: &str = "__result";
/// Each operator or bracket may be a level of the parser's recursion.
const LONGEST_TAG: usize = 4096;

pub fn is_template(text: &str) -> bool {
    text.contains('{') && ["{{", "{%", "{#"].iter().any(|start| text.contains(start))
}

pub fn is_one_expression(text: &str) -> bool {
    let text = text.strip_suffix('\n').unwrap_or(text);
    text.starts_with("{{") && tag_length(text) == Some(text.len())
}

/// Whether the error comes of using something undefined.
pub fn is_undefined(error: &Error) -> bool {
    error.kind() == ErrorKind::UndefinedError || error.detail().is_some_and(|detail| detail.contains("undefined"))
}

/// The length of the `{{ … }}` or `{% … %}` that `text` starts with.
fn tag_length(text: &str) -> Option<usize> {
    let end = if text.starts_with("{{") { "}}" } else { "%}" };
    let (mut quote, mut braces, mut characters) = (None, 0_usize, text.char_indices().skip(2));
    while let Some((index, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (Some(_), _) => {}
            (None, _) if braces == 0 && text[index..].starts_with(end) => return Some(index + 2),
            (None, '\'' | '"') => quote = Some(character),
            (None, '{') => braces += 1,
            (None, '}') => braces = braces.saturating_sub(1),
            (None, _) => {}
        }
    }
    None
}

/// A text in pieces that can be evaluated one by one. All from the first statement to the last is one piece.
pub fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while let Some(start) = next_tag(text) {
        let (before, tail) = text.split_at(start);
        let length = if tail.starts_with("{{") { tag_length(tail) } else { tail.rfind("%}").map(|end| end + 2) };
        let (tag, after) = tail.split_at(length.unwrap_or(tail.len()));
        pieces.extend([before, tag, if tail.starts_with("{{") { "" } else { " " }]);
        text = after;
    }
    pieces.push(text);
    pieces
}

fn next_tag(text: &str) -> Option<usize> {
    text.as_bytes().windows(2).position(|pair| matches!(pair, b"{{" | b"{%"))
}

/// Drops the collections' prefixes from filters, keeps the backslashes in `{{ … }}` as Ansible does, and lets the
/// list or map of a `set` be changed in place.
fn rewrite(text: &str) -> Result<String, Error> {
    static PATTERNS: LazyLock<Result<[Regex; 2], regex::Error>> = LazyLock::new(|| {
        let prefix = Regex::new(r"(?-u:\b)(ansible\.(builtin|utils|netcommon)|community\.general)\.")?;
        Ok([prefix, Regex::new(r"(?s)^(\{%[-+]? *set +[A-Za-z0-9_]+ *=) *([\[{].*[\]}])( *[-+]?%\})$")?])
    });
    let [prefix, set] = PATTERNS.as_ref().map_err(|error| invalid(error.to_string()))?;
    let (mut rewritten, mut rest) = (String::new(), text);
    while let Some(start) = next_tag(rest) {
        let (before, tail) = rest.split_at(start);
        let (tag, after) = tail.split_at(tag_length(tail).unwrap_or(tail.len()));
        if tag.len() > LONGEST_TAG {
            return Err(invalid(format!("an expression is longer than {LONGEST_TAG} characters")));
        }
        let tag = prefix.replace_all(tag, "");
        rewritten += before;
        rewritten += &match tag.starts_with("{{") {
            true => tag.replace('\\', r"\\").replace(r"\\'", r"\'").replace(r#"\\""#, r#"\""#),
            false => set
                .replace(&tag, |parts: &Captures| format!("{} __mutable({}){}", &parts[1], &parts[2], &parts[3]))
                .into(),
        };
        rest = after;
    }
    rewritten += rest;
    if is_one_expression(text) {
        let inside = rewritten.trim_end().trim_start_matches("{{").strip_suffix("}}").unwrap_or_default();
        let inside = inside.trim_matches(['-', '+']);
        // Printing it tells the harmless `x if false` from a value that is undefined, and names that.
        return Ok(format!(
            "{{% set {RESULT} = {inside} %}}{{% if {RESULT} is undefined %}}{{{{ {inside} }}}}{{% endif %}}"
        ));
    }
    Ok(rewritten)
}

/// In Ansible, an undefined value is an error wherever it is used, yet `a.b.c | default(…)` works with no `a`.
/// MiniJinja does one or the other, so a template that fails the first way and guards against that gets the second.
pub struct Environments {
    strict: Environment<'static>,
    chaining: Environment<'static>,
}

impl Environments {
    pub fn new() -> Self {
        let mut strict = Environment::new();
        strict.set_undefined_behavior(UndefinedBehavior::Strict);
        strict.set_debug(true);
        strict.set_fuel(Some(limits::STEPS));
        strict.set_auto_escape_callback(|_| AutoEscape::None);
        strict.set_syntax(
            SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build().unwrap_or_default(),
        );
        // A template's name is its text, so that each is compiled once.
        strict.set_loader(|text| rewrite(text).map(Some));
        strict.set_formatter(
            |out, state, value| if value.is_none() { Ok(()) } else { escape_formatter(out, state, value) },
        );
        filters::add(&mut strict);
        collections::add(&mut strict);
        addresses::add(&mut strict);

        let mut chaining = strict.clone();
        chaining.set_undefined_behavior(UndefinedBehavior::Chainable);
        chaining.set_formatter(|out, state, value| match value {
            _ if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
            _ if value.is_none() => Ok(()),
            _ => escape_formatter(out, state, value),
        });
        Self { strict, chaining }
    }

    pub fn render(&self, text: &str, scope: &Value) -> Result<Value, Error> {
        let run = |environment: &Environment<'_>| {
            let captured = environment.get_template(text)?.render_captured(scope.clone())?;
            let value = is_one_expression(text).then(|| captured.state().lookup(RESULT)).flatten();
            Ok(value.filter(|value| !value.is_undefined()).unwrap_or_else(|| captured.output().into()))
        };
        run(&self.strict).or_else(|error: Error| {
            let is_guarded = ["default", "d(", "defined"].iter().any(|guard| text.contains(guard));
            if is_guarded && is_undefined(&error) { run(&self.chaining).map_err(|_| error) } else { Err(error) }
        })
    }
}
