//! What components need from outside. They name it first; it is fetched for them, and they stay pure.

use std::fmt;
use std::path::{Path, PathBuf};

use kubewright_artifacts::{Blob, Document};
use kubewright_spec::{EffectiveBgp, Secret};
use secrecy::{ExposeSecret, SecretString};

use crate::Error;

/// Something that a component needs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A manifest from upstream, or from the user's URL.
    Document(Document),
    /// A file on this machine.
    File(PathBuf),
    /// A packaged chart from upstream, or from the user's URL.
    Chart(Document),
    /// A packaged chart on this machine.
    ChartFile(PathBuf),
    /// A secret that the cluster file points to.
    Secret(Secret),
}

impl Input {
    /// The passwords of a component's BGP peers.
    pub(crate) fn passwords(bgp: Option<EffectiveBgp>) -> impl Iterator<Item = Self> {
        bgp.into_iter().flat_map(|bgp| bgp.peers).filter_map(|peer| peer.password).map(Self::Secret)
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Document(document) | Self::Chart(document) => write!(formatter, "{}", document.url),
            Self::File(path) | Self::ChartFile(path) | Self::Secret(Secret::File(path)) => {
                write!(formatter, "{}", path.display())
            }
            Self::Secret(Secret::Env(name)) => write!(formatter, "${name}"),
            Self::Secret(Secret::Held(held)) => write!(formatter, "${}", held.name),
        }
    }
}

/// What an [`Input`] holds.
#[derive(Clone, Debug)]
pub enum Content {
    /// That of a manifest or a secret.
    Text(SecretString),
    /// That of a chart.
    Chart(Blob),
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// The content of each [`Input`] that [`inputs`](crate::inputs) named.
#[derive(Clone, Debug, Default)]
pub struct Inputs(pub Vec<(Input, Content)>);

impl Inputs {
    /// The text of `input`.
    pub fn text(&self, input: &Input) -> Result<&str, Error> {
        match self.content(input)? {
            Content::Text(text) => Ok(text.expose_secret()),
            Content::Chart(_) => Err(Error(format!("{input} is a chart"))),
        }
    }

    /// The certificates in a PEM file, without whatever else it holds, such as a key.
    pub fn certificates(&self, path: &Path) -> Result<String, Error> {
        const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
        const END: &str = "-----END CERTIFICATE-----";
        let bodies = self.text(&Input::File(path.into()))?.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
        let block = |body: &str| format!("{BEGIN}\n{}\n{END}\n", Vec::from_iter(body.split_whitespace()).join("\n"));
        let text: String = bodies.map(|(body, _)| block(body)).collect();
        if text.is_empty() {
            return Err(Error(format!(
                "{} holds no certificate\nhint: give a PEM file, with `{BEGIN}`",
                path.display()
            )));
        }
        Ok(text)
    }

    /// The chart that `input` names.
    pub fn chart(&self, input: &Input) -> Result<Blob, Error> {
        match self.content(input)? {
            Content::Chart(chart) => Ok(chart.clone()),
            Content::Text(_) => Err(Error(format!("{input} is not a chart"))),
        }
    }

    fn content(&self, input: &Input) -> Result<&Content, Error> {
        let found = self.0.iter().find(|(known, _)| known == input);
        found.map(|(_, content)| content).ok_or_else(|| Error(format!("{input} was not fetched")))
    }
}
