//! A host's record of what Kubewright put there.
//!
//! The file is a journal: a header, then lines of kind, name, part and status, divided by tabs and
//! closed by a full stop. The last line about a thing counts. It is only ever appended to, so steps
//! on one host can write at once, and a line that a power cut tore is passed over.

use std::collections::BTreeMap;

use super::{Error, Key};

const HEADER: &str = "kubewright-receipt 1";

/// The status of a thing from just before it is changed until the change is complete.
pub(super) const PENDING: &str = "pending";
/// The status of a thing that has been undone.
pub(super) const GONE: &str = "gone";

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) part: String,
    /// [`PENDING`], or what the thing was made from.
    pub(super) status: String,
    /// The line on which it first appears.
    line: usize,
}

/// What Kubewright has put on a host.
#[derive(Clone, Debug, Default)]
pub struct Receipt(BTreeMap<Key, Entry>);

impl Receipt {
    pub(super) fn parse(text: &str) -> Result<Self, Error> {
        let mut lines = text.lines();
        if let Some(header) = lines.next().filter(|header| *header != HEADER) {
            return Err(Error::NewerReceipt(header.to_owned()));
        }
        let mut entries = BTreeMap::<Key, Entry>::new();
        for (number, line) in lines.enumerate() {
            let [kind, name, part, status, "."] = line.split('\t').collect::<Vec<_>>()[..] else { continue };
            let key =
                Key::parse(kind, name).ok_or_else(|| Error::NewerReceipt(format!("{HEADER}` but lists `{kind}")))?;
            let line = entries.remove(&key).map_or(number, |entry| entry.line);
            if status != GONE {
                entries.insert(key, Entry { part: part.to_owned(), status: status.to_owned(), line });
            }
        }
        Ok(Self(entries))
    }

    /// Whether Kubewright has put nothing here.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether Kubewright has put, or begun to put, this thing here.
    pub fn claims(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    /// Takes in one more line.
    pub(super) fn note(&mut self, key: Key, part: &str, status: &str) {
        let line = self.0.remove(&key).map_or(self.0.len(), |entry| entry.line);
        self.0.extend((status != GONE).then(|| (key, Entry { part: part.into(), status: status.into(), line })));
    }

    pub(super) fn enter(&mut self, key: Key, part: &str, status: &str) {
        self.0.insert(key, Entry { part: part.into(), status: status.into(), line: self.0.len() });
    }

    pub(super) fn status(&self, key: &Key) -> Option<&str> {
        self.0.get(key).map(|entry| entry.status.as_str())
    }

    /// Everything, in the order in which to undo it: by kind, and the newest first.
    pub(super) fn in_undo_order(&self) -> Vec<(&Key, &Entry)> {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_by_key(|(key, entry)| (key.kind, std::cmp::Reverse(entry.line)));
        entries
    }

    /// Everything, in the order in which `reset` removes it.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.in_undo_order().into_iter().map(|(key, _)| key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::Kind;

    const FORMAT_1: &str = "kubewright-receipt 1\n\n\
        file\t/etc/a\tone\tpending\t.\n\nunit\tfirst\tone\tpending\t.\n\nunit\tsecond\ttwo\tabc\t.\n\n\
        file\t/etc/a\tone\tgone\t.\n\nunit\tfirst\tone\tdef\t.\n\nunit\tsecond\ttwo\tgo";

    #[test]
    fn format_1_reads_and_the_last_whole_line_counts() {
        let receipt = Receipt::parse(FORMAT_1).unwrap();
        assert_eq!(receipt.keys().map(ToString::to_string).collect::<Vec<_>>(), ["unit second", "unit first"]);
        assert_eq!(receipt.status(&Key::new(Kind::Unit, "first")), Some("def"));
        assert_eq!(receipt.status(&Key::new(Kind::Unit, "second")), Some("abc"));
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert!(Receipt::parse("kubewright-receipt 2\n").is_err());
        assert!(Receipt::parse("kubewright-receipt 1\nnovelty\tx\tpart\tdone\t.\n").is_err());
    }
}
