//! Pinned versions, a cache by digest, and bundles.
//!
//! The [`catalog`] says what a cluster needs and where upstream publishes it. A [`Store`] finds each thing in a bundle,
//! the cache or a local folder, or downloads it, and hands it out as verified [`Blob`]s that are streamed from disk.

mod access;
mod archive;
mod blob;
mod bundle;
mod cache;
pub mod catalog;
mod checksum;
mod digest;
mod download;
mod error;
mod image;
mod program;
mod reference;
mod registry;
mod search;
mod store;
mod transfer;

pub use access::{Access, Login, Proxy, Site};
pub use blob::Blob;
pub use bundle::{BundleWriter, is_bundle};
pub use cache::default_cache;
pub use digest::Digest;
pub use error::Error;
pub use image::{Image, ImageConfig, image_archive};
pub use program::{Arch, Product, Program};
pub use reference::ImageRef;
pub use store::{Document, Origin, Request, Sources, Store};
pub use transfer::Transfer;
