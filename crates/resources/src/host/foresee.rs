//! Asking a host beforehand whether its packages, modules and settings can be had. Changes nothing.

use kubewright_remote::{Remote, Script};

use super::{Error, Kind, Resource, SYSTEM, Work};
use crate::Sections;

/// What stands in the way of `works`, each as a message with its hint. Costs no round trip if nothing could.
pub async fn foresee(remote: &dyn Remote, works: impl Iterator<Item = &Work>) -> Result<Vec<String>, Error> {
    let resources: Vec<_> =
        works.flat_map(|work| &work.puts).filter(|put| !put.is_assured).map(|put| &put.resource).collect();
    let pending = || resources.iter().copied();
    let brings = |kind| pending().any(|resource| resource.key().kind == kind);
    let brings_modules = pending().any(|it| matches!(it, Resource::Package(name) if name.contains("modules")));
    // Mirrors may be out of reach until the proxy has been set.
    let brings_proxy = pending().any(|resource| resource.path().is_some_and(|path| path.ends_with("/proxy.env")));
    let questions: Vec<_> = pending()
        .filter_map(|resource| {
            let detail = match resource {
                Resource::Package(_) if brings_proxy => "stored",
                Resource::Package(_) => "fresh",
                Resource::Module(_) if !brings_modules => "",
                Resource::Sysctl { .. } if brings(Kind::Module) => "coming",
                Resource::Sysctl { .. } => "present",
                Resource::Setting(setting) => setting.value(),
                _ => return None,
            };
            Some((resource.key(), detail))
        })
        .collect();
    if questions.is_empty() {
        return Ok(Vec::new());
    }
    let script = Script::new(SYSTEM).within(std::time::Duration::from_secs(600));
    let script = questions
        .iter()
        .fold(script, |script, (key, detail)| script.call("foresee", [key.kind.word(), &key.name, detail]));
    let output = remote.run(&script).await?;
    let answers = Sections::parse(&output);
    let obstacles = questions.iter().filter_map(|(key, _)| {
        let why = Some(answers.get(&format!("{} {}", key.kind.word(), key.name))).filter(|why| !why.is_empty())?;
        let (verb, remedy) = match key.kind {
            Kind::Package => ("install", "install it yourself, or give the host a source of packages that has it"),
            Kind::Module => ("load", "install the kernel's extra modules; for a container, load it on the machine"),
            _ => ("change", "mend the host, or change the cluster file's `system`"),
        };
        Some(format!("cannot {verb} {key}: {why}\nhint: {remedy}"))
    });
    Ok(obstacles.collect())
}
