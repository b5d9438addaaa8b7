//! `artifacts.fetch: hosts`: each host downloads its own programs and layers, against the digests that were checked here.

use std::collections::BTreeMap;

use futures::future::join_all;
use kubewright_artifacts::{Arch, Digest, ImageRef, Origin};
use kubewright_resources::host::{self, Work};
use kubewright_spec::Host;

use super::access::hosts_proxy;
use super::{Needs, watched};
use crate::{Problem, Session};

/// A file with programs, and the hosts that need it.
struct Download<'h> {
    origin: Origin,
    programs: Vec<(String, Digest)>,
    hosts: Vec<&'h Host>,
}

impl Session<'_> {
    /// Gets and checks every artifact that `works` call for, here and then on the hosts that fetch for themselves.
    pub(crate) async fn fetch_for(&self, works: &[(&Host, &Work)]) -> Vec<Problem> {
        let needs = Needs::of(works.iter().map(|(_, work)| *work));
        let problems = watched(&self.store, self.progress, needs.fetch(&self.store)).await;
        if !problems.is_empty() || !self.store.hosts_fetch() {
            return problems;
        }
        let mut hosts: BTreeMap<&str, (&Host, Vec<&Work>)> = BTreeMap::new();
        works.iter().for_each(|(host, work)| hosts.entry(&host.address).or_insert((host, Vec::new())).1.push(work));
        let hosts: Vec<_> = hosts.into_values().map(|(host, works)| (host, Needs::of(works))).collect();
        self.let_hosts_fetch(&hosts).await.err().unwrap_or_default()
    }

    /// Has each host download what it needs. Stops at the first file that some can't get, and names them all.
    async fn let_hosts_fetch(&self, hosts: &[(&Host, Needs)]) -> Result<(), Vec<Problem>> {
        self.progress.phase("download on the hosts");
        let (proxy, failed) = (hosts_proxy(self.spec), |error| vec![Problem::new(error)]);
        let mut files: BTreeMap<Digest, Download<'_>> = BTreeMap::new();
        let mut images: BTreeMap<&(ImageRef, Arch), Vec<&Host>> = BTreeMap::new();
        for (host, needs) in hosts {
            for program in &needs.programs {
                let Some(origin) = self.store.program_origin(program, proxy.as_ref()).map_err(failed)? else {
                    continue;
                };
                let file = files.entry(origin.digest).or_insert(Download { origin, programs: vec![], hosts: vec![] });
                let member = (program.name.clone(), self.store.program(program).await.map_err(failed)?.digest());
                if !file.programs.contains(&member) {
                    file.programs.push(member);
                }
                if file.hosts.last() != Some(host) {
                    file.hosts.push(host);
                }
            }
            needs.images.iter().for_each(|image| images.entry(image).or_default().push(host));
        }

        for Download { origin, programs, hosts } in files.into_values() {
            for batch in hosts.chunks(self.parallel.get()) {
                self.fetch_on(batch, std::slice::from_ref(&origin), &programs).await?;
            }
        }
        for ((reference, arch), hosts) in images {
            let image = self.store.image(reference, *arch).await.map_err(failed)?;
            for batch in hosts.chunks(self.parallel.get()) {
                let origins = self.store.layer_origins(&image, proxy.as_ref()).await.map_err(failed)?;
                self.fetch_on(batch, &origins, &[]).await?;
            }
        }
        Ok(())
    }

    /// Clears the downloads away. What stays on a host that has gone silent is used or cleared by a later run.
    pub(crate) async fn discard_fetched(&self) {
        let remotes = self.remotes.iter().flatten().filter(|_| self.store.hosts_fetch());
        join_all(remotes.map(|remote| host::discard_fetched(&**remote))).await;
    }

    async fn fetch_on(
        &self,
        hosts: &[&Host],
        origins: &[Origin],
        programs: &[(String, Digest)],
    ) -> Result<(), Vec<Problem>> {
        let outcomes = join_all(hosts.iter().map(async |host| {
            host::fetch(&**self.remote(host)?, origins, programs).await.map_err(|error| {
                let remedy = "check its network and `proxy`, or drop `artifacts.fetch` so that it is sent everything";
                Problem::new(error).on(&host.address).hint(remedy)
            })
        }));
        let problems: Vec<_> = outcomes.await.into_iter().filter_map(Result::err).collect();
        if problems.is_empty() { Ok(()) } else { Err(problems) }
    }
}
