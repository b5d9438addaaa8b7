//! Bundles: one uncompressed tar that holds an index and then blobs by digest, which are read in place.

mod reader;
mod writer;

use std::collections::BTreeMap;

use semver::Version;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(crate) use reader::Bundle;
pub use reader::is_bundle;
pub use writer::BundleWriter;

use crate::image::ImageRecord;
use crate::{Arch, Digest, Product, Program};

/// The newest format, which is the one written. Every earlier one must stay readable.
const FORMAT: u64 = 1;

/// The name of the first member.
const INDEX_NAME: &str = "kubewright-bundle.json";

/// The key of the index that holds the digest of all its others, as compact JSON in sorted order.
const CHECKSUM: &str = "checksum";

/// The index is read whole, so its size is bounded.
const INDEX_LIMIT: u64 = 8 * 1024 * 1024;

#[derive(Debug, Serialize, Deserialize)]
struct Index {
    format: u64,
    #[serde(default, rename = "selfContained", skip_serializing_if = "std::ops::Not::not")]
    self_contained: bool,
    versions: BTreeMap<Product, VersionText>,
    programs: Vec<ProgramRecord>,
    /// By URL.
    documents: BTreeMap<String, Digest>,
    images: Vec<ImageRecord>,
    blobs: BTreeMap<Digest, Extent>,
}

/// What [`CHECKSUM`] must be for an index without it.
fn checksum(index: &mut Value) -> Value {
    index.sort_all_objects();
    json!(Digest::of(index.to_string().as_bytes()))
}

#[derive(Debug, Serialize, Deserialize)]
struct ProgramRecord {
    product: Product,
    version: VersionText,
    arch: Arch,
    name: String,
    digest: Digest,
}

impl ProgramRecord {
    fn new(program: &Program, digest: Digest) -> Self {
        let Program { product, version, arch, name } = program.clone();
        Self { product, version: VersionText(version), arch, name, digest }
    }

    fn program(&self) -> Program {
        Program { product: self.product, version: self.version.0.clone(), arch: self.arch, name: self.name.clone() }
    }
}

/// Where a blob's content lies. The offset counts from the end of the index's last tar block, so that the index
/// does not depend on its own length.
#[derive(Debug, Serialize, Deserialize)]
struct Extent {
    offset: u64,
    size: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct VersionText(Version);

impl TryFrom<String> for VersionText {
    type Error = semver::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl From<VersionText> for String {
    fn from(version: VersionText) -> Self {
        version.0.to_string()
    }
}
