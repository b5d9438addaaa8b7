//! What a host has.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use kubewright_artifacts::ImageRef;
use kubewright_remote::{Remote, Script};

use super::{Error, Key, Kind, Part, Receipt, Resource, SYSTEM};
use crate::Sections;

const OBSERVE: &str = concat!(include_str!("observe.sh"), include_str!("runtime.sh"), include_str!("k3s.sh"));

/// A host's receipt, and the present state of the things that matter.
#[derive(Clone, Debug, Default)]
pub struct State {
    /// What Kubewright has put there.
    pub receipt: Receipt,
    /// What each probe printed; empty for a thing that is absent.
    pub(super) probed: HashMap<Key, String>,
    /// What the files hold, by path.
    pub(super) texts: HashMap<String, String>,
    /// The sysctls that can be set.
    pub(super) writable: HashSet<Key>,
    /// Unknown while the runtime is down.
    images: Option<HashSet<String>>,
    /// Gateways, by destination.
    pub(super) routes: HashMap<String, String>,
}

/// Adds one probe for each kind of `keys`.
fn probe(script: Script, mut keys: Vec<Key>) -> Script {
    keys.sort();
    keys.chunk_by(|one, next| one.kind == next.kind).fold(script, |script, keys| {
        let kind = keys.first().map(|key| key.kind.word());
        script.call("probe", kind.into_iter().chain(keys.iter().map(|key| &*key.name)))
    })
}

impl State {
    /// Adds to `script` the report on the receipt, on everything in it, and on `others`.
    pub fn ask(script: Script, others: &[Resource]) -> Script {
        probe(script.with(SYSTEM).with(OBSERVE).then("observe"), others.iter().map(Resource::key).collect())
    }

    /// Reads the report that [`ask`](Self::ask) called for.
    pub fn parse(sections: &Sections<'_>) -> Result<Self, Error> {
        let route = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
            [to, "via", via, ..] => Some((to.to_owned(), via.to_owned())),
            _ => None,
        };
        // Docker leaves its own registry out of the names.
        let in_full = |name: &str| name.parse::<ImageRef>().map_or_else(|_| name.into(), String::from);
        let images = sections.get("images");
        let mut state = Self {
            receipt: Receipt::parse(sections.get("receipt"))?,
            images: (images != "unknown").then(|| images.lines().map(in_full).collect()),
            routes: sections.get("gateways").lines().filter_map(route).collect(),
            ..Self::default()
        };
        state.absorb(sections);
        Ok(state)
    }

    /// Looks at whatever `parts` name that has not been looked at. Costs no round trip if there is none.
    pub async fn complete(&mut self, remote: &dyn Remote, parts: &[Part]) -> Result<(), Error> {
        let keys = parts.iter().flat_map(|part| &part.resources).map(|resource| resource.key());
        let probed = [Kind::File, Kind::Generated, Kind::Binary, Kind::Unit, Kind::Sysctl, Kind::Module, Kind::Package];
        let probed = [&probed[..], &[Kind::Setting, Kind::Rule]].concat();
        let unseen: Vec<_> = keys.filter(|key| probed.contains(&key.kind) && !self.probed.contains_key(key)).collect();
        if !unseen.is_empty() {
            let output = remote.run(&probe(Script::new(SYSTEM).with(OBSERVE), unseen)).await?;
            self.absorb(&Sections::parse(&output));
        }
        Ok(())
    }

    fn absorb(&mut self, sections: &Sections<'_>) {
        self.probed.extend(sections.iter().filter_map(|(title, text)| {
            let (kind, name) = title.strip_prefix("probe ")?.split_once(' ')?;
            Some((Key::parse(kind, name)?, text.to_owned()))
        }));
        let writable = sections.iter().filter_map(|(title, _)| title.strip_prefix("writable "));
        self.writable.extend(writable.map(|name| Key::new(Kind::Sysctl, name)));
        let texts = BASE64_STANDARD.decode(sections.get("texts")).unwrap_or_default();
        let mut fields = texts.split(|byte| *byte == 0).map(String::from_utf8_lossy);
        while let Some((path, text)) = fields.next().zip(fields.next()) {
            // A file that holds NULs comes in pieces.
            let joined = |earlier: &mut String| *earlier += &format!("\0{text}");
            self.texts.entry(path.into_owned()).and_modify(joined).or_insert_with(|| text.into_owned());
        }
    }

    /// What the probe for `key` printed, if the thing is there.
    pub(super) fn found(&self, key: &Key) -> Option<&str> {
        self.probed.get(key).map(String::as_str).filter(|text| !text.is_empty())
    }

    /// A file's `mode owner`, and its text.
    pub(super) fn file(&self, key: &Key) -> Option<(&str, &str)> {
        Some((self.found(key)?, self.texts.get(&key.name).map_or("", String::as_str)))
    }

    /// Whether the runtime has an image, if it could be asked.
    pub(super) fn has_image(&self, reference: &str) -> Option<bool> {
        self.images.as_ref().map(|images| images.contains(reference))
    }

    pub(super) fn gateway(&self, destination: &str) -> Option<&str> {
        self.routes.get(destination).map(String::as_str)
    }
}
