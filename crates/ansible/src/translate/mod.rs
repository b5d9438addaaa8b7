//! From an inventory to a cluster file.

mod account;
pub mod connection;
mod draft;
mod print;
pub mod table;
mod tidy;
pub mod values;

use std::collections::BTreeMap;
use std::path::Path;

use kubewright_spec::Spec;
use secrecy::SecretString;
use serde_json::Value as Json;

pub use draft::{Draft, Member};

use crate::{Inventory, Origin, Problem, Refused, Request, projects};

/// A cluster file, and what became of the inventory on the way to it.
pub struct Translation {
    /// The project that the inventory was written for.
    pub project: &'static str,
    /// The cluster file.
    pub document: Json,
    /// The same, as YAML.
    pub text: String,
    /// The variables that change the cluster and were not carried over.
    pub losses: Vec<Problem>,
    /// What Kubewright does in another way, to the same end.
    pub notes: Vec<Problem>,
    /// The secrets, by the environment variables that the file names for them.
    secrets: BTreeMap<String, Withheld>,
    /// The variable that each setting came from, and the line of each host.
    sources: BTreeMap<String, (Origin, String)>,
}

/// A secret that was kept out of the file.
struct Withheld {
    origin: Origin,
    variable: String,
    value: Result<SecretString, Problem>,
}

/// Reads an inventory and translates it. It is refused only if it does not say what the cluster is.
pub fn translate(request: &Request) -> Result<Translation, Refused> {
    let mut draft = projects::recognise(Inventory::read(request)?, request)?;
    draft.fill();
    draft.finish()
}

impl Translation {
    /// Where each secret is to be put for the file to find it.
    pub fn secrets(&self) -> Vec<Problem> {
        let secrets = self.secrets.iter().map(|(name, Withheld { origin, variable, .. })| {
            origin.problem(format!("holds a secret, which the cluster file reads from ${name}"), "").about(variable)
        });
        secrets.collect()
    }

    /// The file as `validate` takes it, or its objections, each at the variable that led to it.
    pub fn check(&self) -> Result<Spec, Vec<Problem>> {
        // As in Ansible, a relative path starts at the working directory.
        Spec::parse(&self.text, Path::new("cluster.yaml")).map_err(|invalid| {
            let objections = invalid.problems.into_iter().map(|found| {
                let (origin, variable) = self.source(&found.key);
                let key = if variable.is_empty() { found.key } else { format!("{variable}, as `{}`", found.key) };
                origin.problem(found.message, found.remedy).about(&key)
            });
            objections.collect()
        })
    }

    /// What set `key`, the block that holds it, or a setting within it.
    fn source(&self, key: &str) -> (Origin, String) {
        let blocks = key.rmatch_indices(['.', '[']).map(|(end, _)| &key[..end]);
        let within = self.sources.range(key.to_owned()..).next().filter(|(found, _)| found.starts_with(key));
        let found =
            within.map(|(_, source)| source).or_else(|| blocks.chain([""]).find_map(|key| self.sources.get(key)));
        found.cloned().unwrap_or_else(|| (Origin::named("-i"), String::new()))
    }

    /// The cluster, with its secrets in memory. Refused if anything was lost on the way.
    pub fn into_spec(self) -> Result<Spec, Refused> {
        let remedy = "remove it or turn it off, or go on from the cluster file that `kubewright import` prints";
        let lost = self.losses.iter().cloned();
        let mut problems: Vec<_> = lost
            .map(|loss| if loss.remedy.is_empty() { Problem { remedy: remedy.into(), ..loss } } else { loss })
            .collect();
        let spec = self.check().map_err(|objections| problems.extend(objections));
        let origin = self.source("").0;
        let secrets = self.secrets.into_iter();
        let secrets = secrets
            .filter_map(|(name, secret)| Some((name, secret.value.map_err(|problem| problems.push(problem)).ok()?)));
        let secrets = secrets.collect();
        match spec {
            Ok(spec) if problems.is_empty() => spec
                .holding(&secrets)
                .map_err(|error| origin.problem(error.to_string(), "this is a bug in Kubewright; report it").into()),
            _ => Err(Refused(problems)),
        }
    }
}
