//! The spelling of names, as DNS and Kubernetes define it.

/// Whether Kubernetes accepts `name` for a node: a lower-case DNS name of at most 253 characters.
pub fn is_node_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

/// Whether `text` is one lower-case part of a DNS name.
pub(crate) fn is_dns_label(text: &str) -> bool {
    is_word(text, "-") && !text.contains(|c: char| c.is_ascii_uppercase())
}

/// Whether `text` is the key of a label or a taint: a name, optionally after a DNS name and a slash.
pub(crate) fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_node_name(prefix) && is_word(name, "-_."),
        None => is_word(text, "-_."),
    }
}

/// Whether `text` is the value of a label or a taint, which may be empty.
pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_word(text, "-_.")
}

/// Whether `text` is a BGP community: two 16-bit numbers, or `large` and three 32-bit ones, joined by colons.
pub(crate) fn is_community(text: &str) -> bool {
    let fits = |part: &&str, max: u32| is_made_of(part, "") && part.parse().is_ok_and(|number: u32| number <= max);
    match text.split(':').collect::<Vec<_>>().as_slice() {
        ["large", parts @ ..] => parts.len() == 3 && parts.iter().all(|part| fits(part, u32::MAX)),
        parts => parts.len() == 2 && parts.iter().all(|part| fits(part, u16::MAX.into())),
    }
}

/// The truth value that `text` spells, if any.
pub(crate) fn parse_boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// Whether `text` has only digits and dots, and so is meant as an IPv4 address, not as a name.
pub(crate) fn is_dotted_number(text: &str) -> bool {
    text.contains('.') && text.chars().all(|c| c.is_ascii_digit() || c == '.')
}

/// Whether `text` is not empty and has only ASCII letters, digits and the given punctuation.
pub(crate) fn is_made_of(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

/// Whether `text` has 1 to 63 letters and digits, with the given punctuation only between them.
fn is_word(text: &str, punctuation: &str) -> bool {
    let is_punctuation = |c| punctuation.contains(c);
    text.len() <= 63
        && is_made_of(text, punctuation)
        && !text.starts_with(is_punctuation)
        && !text.ends_with(is_punctuation)
}
