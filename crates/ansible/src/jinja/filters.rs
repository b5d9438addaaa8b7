//! Ansible's filters and tests for text and truth.

use std::cmp::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, Value};
use minijinja_contrib::pycompat;
use regex::{Regex, RegexBuilder};

use super::{collections, facts, from_json, invalid, to_json};
use crate::read::yaml;
use crate::{Origin, limits};

/// What Ansible's `bool` filter takes for true.
pub fn is_on(text: &str) -> bool {
    ["yes", "on", "1", "true"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

pub fn add(environment: &mut Environment<'static>) {
    environment.set_unknown_method_callback(|state, value, method, arguments| {
        if !matches!(method, "split" | "strip" | "lower") {
            known(value.as_str().unwrap_or_default())?;
        }
        match arguments {
            [item] if method == "index" && collections::is_list(value) => {
                let index = collections::items(value)?.iter().position(|other| other == item);
                index.map(Value::from).ok_or_else(|| invalid("`index` is given what is not in the list"))
            }
            _ => pycompat::unknown_method_callback(state, value, method, arguments),
        }
    });
    environment.add_filter("bool", |value: String| known(&value).map(is_on));
    environment.add_filter("mandatory", |value: Value, _hint: Option<Value>| defined(value));
    environment.add_filter("ternary", |test: Value, yes: Value, no: Value| {
        defined(test).map(|test| if test.is_true() { yes } else { no })
    });
    environment.add_filter("quote", |text: String| format!("'{}'", text.replace('\'', r"'\''")));
    environment.add_filter("basename", |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned());
    environment.add_filter("dirname", |path: &str| path.rsplit_once('/').unwrap_or_default().0.to_owned());
    // The cluster file expands `~` itself.
    environment.add_filter("expanduser", |path: String| path);
    environment.add_filter("b64encode", |text: String| known(&text).map(|text| STANDARD.encode(text)));
    environment.add_filter("b64decode", |text: &str| {
        let bytes = STANDARD.decode(text.trim()).map_err(|_| invalid("the text is not base64"))?;
        Ok::<_, Error>(String::from_utf8_lossy(&bytes).into_owned())
    });
    for name in ["to_json", "to_nice_json", "to_yaml", "to_nice_yaml"] {
        environment.add_filter(name, |value: Value, _layout: Kwargs| {
            to_json(&value).map(|json| json.to_string()).ok_or(Error::from(ErrorKind::UndefinedError))
        });
    }
    for name in ["from_json", "from_yaml"] {
        environment.add_filter(name, |value: Value| match value.as_str() {
            Some(text) => yaml::parse(text, &Origin::named(""))
                .map(|data| from_json(&data.to_json()))
                .map_err(|problem| invalid(problem.message)),
            None => defined(value),
        });
    }
    add_regexes(environment);

    environment.add_test("truthy", |value: Value| value.is_true());
    environment.add_test("falsy", |value: Value| !value.is_true());
    environment.add_test("version", version);
    environment.add_test("version_compare", version);
}

fn add_regexes(environment: &mut Environment<'static>) {
    environment.add_filter("regex_escape", |text: String| regex::escape(&text));
    environment.add_filter("regex_replace", |text: String, pattern: &str, with: Option<String>, options: Kwargs| {
        let with = Regex::new(r"\\(?:([0-9]+)|g<([A-Za-z0-9_]+)>)")
            .map_err(|error| invalid(error.to_string()))?
            .replace_all(&with.unwrap_or_default().replace('$', "$$"), "$${$1$2}")
            .into_owned();
        if text.len().saturating_mul(with.len()) > limits::RESULT_MIB << 24 {
            return Err(invalid("the replacement may come to too much text"));
        }
        Ok(regex(pattern, &options)?.replace_all(known(&text)?, with).into_owned())
    });
    environment.add_filter("regex_search", |text: String, pattern: &str, group: Option<&str>, options: Kwargs| {
        let Some(found) = regex(pattern, &options)?.captures(known(&text)?) else {
            return Ok::<_, Error>(Value::from(()));
        };
        let part = |index: usize| Value::from(found.get(index).map(|part| part.as_str()));
        Ok(match group.and_then(|group| group.trim_start_matches('\\').parse().ok()) {
            Some(index) => Value::from_iter([part(index)]),
            None => part(0),
        })
    });
    environment.add_filter("regex_findall", |text: String, pattern: &str, options: Kwargs| {
        let regex = regex(pattern, &options)?;
        let found = regex.captures_iter(known(&text)?);
        Ok::<_, Error>(found.filter_map(|found| Some(found.get(1).or(found.get(0))?.as_str())).collect::<Value>())
    });
    for (name, anchor) in [("match", r"\A"), ("search", ""), ("regex", "")] {
        environment.add_test(name, move |text: String, pattern: &str, options: Kwargs| {
            Ok::<_, Error>(regex(&format!("{anchor}(?:{pattern})"), &options)?.is_match(known(&text)?))
        });
    }
}

fn regex(pattern: &str, options: &Kwargs) -> Result<Regex, Error> {
    let option = |name| options.get::<Option<bool>>(name).map(Option::unwrap_or_default);
    let regex =
        RegexBuilder::new(pattern).case_insensitive(option("ignorecase")?).multi_line(option("multiline")?).build();
    options.assert_all_used()?;
    regex.map_err(|_| invalid("a regular expression is malformed, or looks ahead or behind"))
}

pub(super) fn defined(value: Value) -> Result<Value, Error> {
    if value.is_undefined() { Err(ErrorKind::UndefinedError.into()) } else { Ok(value) }
}

/// Refuses to compute with a fact's placeholder.
pub(super) fn known(text: &str) -> Result<&str, Error> {
    if facts::is_in(text) { Err(invalid("it computes with a fact that only the host knows")) } else { Ok(text) }
}

fn version(left: String, right: String, operator: Option<&str>, options: Kwargs) -> Result<bool, Error> {
    let numbers = |text: &str| -> Vec<u64> {
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok()).collect()
    };
    let order = numbers(known(&left)?).cmp(&numbers(&right));
    let holds: fn(Ordering) -> bool = match operator.or(options.get("operator")?).unwrap_or("eq") {
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        _ => return Err(invalid("`version` has no such operator")),
    };
    Ok(holds(order))
}
