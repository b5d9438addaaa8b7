//! Where each project publishes its programs and their checksums.

use semver::Version;

use crate::{Digest, Error, Product, Program};

/// Digests of the default versions' files, in the layout of `sha256sum`, with URLs for names.
const PINS: &str = include_str!("pins.sha256");

/// The first release of containerd with statically linked programs.
const STATIC_CONTAINERD: Version = Version::new(1, 7, 0);

/// The published file that is, or holds, a program.
#[derive(Debug)]
pub(crate) struct Upstream {
    pub url: String,
    pub checksum_url: String,
    /// Whether it is a gzipped tar of the product's programs.
    pub is_tarball: bool,
}

impl Upstream {
    pub(crate) fn of(program: &Program) -> Result<Self, Error> {
        let Program { product, version, arch, name } = program;
        let github = |project, file: &str| format!("https://github.com/{project}/releases/download/v{version}/{file}");
        let beside = |url: String, suffix, is_tarball| Self { checksum_url: format!("{url}{suffix}"), url, is_tarball };
        match product {
            Product::Kubernetes => {
                Ok(beside(format!("https://dl.k8s.io/release/v{version}/bin/linux/{arch}/{name}"), ".sha256", false))
            }
            Product::Containerd => {
                let linking = if *version >= STATIC_CONTAINERD { "static-" } else { "" };
                let file = format!("containerd-{linking}{version}-linux-{arch}.tar.gz");
                Ok(beside(github("containerd/containerd", &file), ".sha256sum", true))
            }
            Product::Runc => Ok(Self {
                url: github("opencontainers/runc", &format!("{name}.{arch}")),
                checksum_url: github("opencontainers/runc", "runc.sha256sum"),
                is_tarball: false,
            }),
            Product::CniPlugins => {
                let file = format!("cni-plugins-linux-{arch}-v{version}.tgz");
                Ok(beside(github("containernetworking/plugins", &file), ".sha256", true))
            }
            Product::Helm => {
                Ok(beside(format!("https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz"), ".sha256sum", true))
            }
            Product::Etcd | Product::CoreDns => Err(Error::UnknownProgram {
                program: program.to_string(),
                finding: format!("the catalog has {product} only as an image"),
            }),
        }
    }

    /// The file's digest, if the catalog pins it.
    pub(crate) fn pin(&self) -> Option<Digest> {
        crate::checksum::find(PINS, &self.url)
    }

    /// The name under which the cache remembers upstream's checksum of the file.
    pub(crate) fn checksum_name(&self) -> String {
        format!("checksum of {}", self.url)
    }

    pub(crate) fn file_name(&self) -> &str {
        self.url.rsplit('/').next().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Arch;
    use crate::catalog::{default_version, programs};

    #[test]
    fn every_default_program_is_pinned() {
        for product in [Product::Kubernetes, Product::Containerd, Product::Runc, Product::CniPlugins, Product::Helm] {
            for arch in [Arch::Amd64, Arch::Arm64] {
                for program in programs(product, &default_version(product), arch) {
                    assert!(Upstream::of(&program).unwrap().pin().is_some(), "{program}");
                }
            }
        }
    }
}
