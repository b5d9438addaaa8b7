//! What a host has downloaded for itself, and so need not be sent.

use std::collections::BTreeSet;

use kubewright_artifacts::{Digest, Image, Origin, Store};
use kubewright_remote::{Remote, Script};
use secrecy::ExposeSecret;

use super::perform::DEADLINE;
use super::{Error, Resource, Work};

const LIBRARY: &str = include_str!("fetched.sh");

/// Has a host download and check `origins`, then take the named `programs` from the first, if that is an archive.
pub async fn fetch(remote: &dyn Remote, origins: &[Origin], programs: &[(String, Digest)]) -> Result<(), Error> {
    let mut script = Script::new(LIBRARY).within(DEADLINE);
    for Origin { what, digest, requests } in origins {
        let digest = digest.hex();
        let requests = requests.iter().flat_map(|request| [request.config.expose_secret(), &request.authorities]);
        script = script.call("fetch", [what.as_str(), &digest].into_iter().chain(requests));
    }
    if let Some(archive) = origins.first().filter(|file| programs.iter().any(|(_, digest)| *digest != file.digest)) {
        let members = programs.iter().flat_map(|(name, digest)| [name.clone(), digest.hex()]);
        script = script.call("unpack", [archive.digest.hex()].into_iter().chain(members));
    }
    remote.run(&script).await?;
    Ok(())
}

/// Removes all that a host has downloaded.
pub async fn discard_fetched(remote: &dyn Remote) -> Result<(), Error> {
    remote.run(&Script::new(LIBRARY).then("discard_fetched")).await?;
    Ok(())
}

/// The content that waits on a host.
#[derive(Default)]
pub(super) struct Fetched(BTreeSet<Digest>);

impl Fetched {
    /// Asks the host, if it may have something for this work.
    pub(super) async fn on(remote: &dyn Remote, work: &Work, store: &Store) -> Result<Self, Error> {
        let is_sent = |resource: &Resource| matches!(resource, Resource::Binary { .. } | Resource::Image(..));
        if !store.hosts_fetch() || !work.resources().any(is_sent) {
            return Ok(Self::default());
        }
        let listed = remote.run(&Script::new(LIBRARY).then("list_fetched")).await?;
        Ok(Self(listed.lines().filter_map(|hex| format!("sha256:{hex}").parse().ok()).collect()))
    }

    pub(super) fn has(&self, digest: Digest) -> bool {
        self.0.contains(&digest)
    }

    /// Appends a `call` whose input is the content with `digest`, which the host [has](Self::has).
    pub(super) fn feed(script: Script, digest: Digest, call: &[&str]) -> Script {
        script.with(LIBRARY).call("from_fetched", [&[&*digest.hex()], call].concat())
    }

    /// Appends the call whose input is the archive of `images`, and takes from them the layers that the host has.
    pub(super) fn put_images(&self, script: Script, images: &mut [Image]) -> Script {
        let names: Vec<_> = images.iter().map(|image| image.reference().to_string()).collect();
        let layers: BTreeSet<_> = images.iter().flat_map(Image::layers).filter(|layer| self.has(*layer)).collect();
        if layers.is_empty() {
            return script.call("put_images", names);
        }
        images.iter_mut().for_each(|image| image.omit(&layers));
        let paths: Vec<_> = layers.iter().map(|layer| format!("blobs/sha256/{}", layer.hex())).collect();
        script.with(LIBRARY).call("with_layers", [paths.join(" "), "put_images".into()].into_iter().chain(names))
    }
}
