//! Host patterns, such as `web[01:20].example.com:2222`.

use crate::limits;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const LONGEST: usize = 255;

/// The hosts that a pattern names, and their port.
pub fn expand(pattern: &str) -> Result<(Vec<String>, Option<i64>), String> {
    if pattern.len() > LONGEST {
        return Err(format!("a host's name is longer than {LONGEST} characters"));
    }
    let (mut rest, port) = split_port(pattern).map_or((pattern, None), |(hosts, port)| (hosts, Some(port)));
    let mut names = vec![String::new()];
    while let Some((head, tail)) = rest.split_once('[') {
        let (range, tail) = tail.split_once(']').ok_or("a host range has no `]`")?;
        let items = items(range, limits::HOSTS / names.len().max(1))?;
        names = names.iter().flat_map(|name| items.iter().map(move |item| format!("{name}{head}{item}"))).collect();
        rest = tail;
    }
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok((names, port))
}

/// `host:22` and `[2001:db8::1]:22`, but not `2001:db8::22`.
fn split_port(pattern: &str) -> Option<(&str, i64)> {
    let (hosts, port) = pattern.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()))?;
    let bracketed = hosts.strip_prefix('[').and_then(|hosts| hosts.strip_suffix(']'));
    let outside_ranges = hosts.split('[').map(|part| part.rsplit(']').next().unwrap_or(part));
    let hosts = bracketed.or_else(|| outside_ranges.into_iter().all(|part| !part.contains(':')).then_some(hosts))?;
    Some((hosts, port.parse().ok()?))
}

fn items(range: &str, most: usize) -> Result<Vec<String>, String> {
    let malformed = || format!("the host range `[{range}]` is not `[first:last]` or `[first:last:step]`");
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, "1"),
        [first, last, step] => (first, last, step),
        _ => return Err(malformed()),
    };
    let first = if first.is_empty() { "0" } else { first };
    let step = step.parse().ok().filter(|step| *step > 0).ok_or_else(malformed)?;
    let letter = |text: &str| LETTERS.find(text).filter(|_| text.len() == 1);
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let too_many = || format!("the host range `[{range}]` names more than {} hosts", limits::HOSTS);
    let letters = letter(first).zip(letter(last));
    let (from, to) = match letters {
        Some((from, to)) if from > to => return Err(format!("the host range `[{range}]` runs backwards")),
        Some(bounds) => bounds,
        None if is_digits(first) && is_digits(last) => {
            first.parse().ok().zip(last.parse().ok()).ok_or_else(too_many)?
        }
        None => return Err(malformed()),
    };
    let width = if first.starts_with('0') && first.len() > 1 { first.len() } else { 0 };
    if width != 0 && width != last.len() {
        return Err(format!("the ends of the zero-padded host range `[{range}]` differ in length"));
    }
    if to.saturating_sub(from) / step >= most {
        return Err(too_many());
    }
    let item =
        |index: usize| if letters.is_some() { LETTERS[index..=index].to_owned() } else { format!("{index:0width$}") };
    Ok((from..=to).step_by(step).map(item).collect())
}
