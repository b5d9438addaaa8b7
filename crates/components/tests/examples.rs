//! The files in `examples/`.
#![cfg(test)]

mod common;

use kubewright_components::{api_parts, host_parts};
use kubewright_spec::Spec;

#[test]
fn every_example_is_valid_and_renders() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).unwrap().flatten();
    let files: Vec<_> = files.map(|file| file.path()).filter(|path| path.is_file()).collect();
    assert!(!files.is_empty());
    for path in files {
        let spec = Spec::load(&path).unwrap_or_else(|invalid| panic!("{invalid}"));
        assert_eq!(spec.warnings(), [""; 0], "{}", path.display());
        let Some(cluster) = common::cluster_with_inputs(&spec) else { continue };
        let hosts = cluster.nodes.iter().map(|node| host_parts(&cluster, node).map(drop));
        let rendered: Result<(), _> = hosts.chain([api_parts(&cluster).map(drop)]).collect();
        assert!(rendered.is_ok(), "{}: {rendered:?}", path.display());
    }
}
