//! Where each project publishes its programs and their checksums.

use semver::Version;

use crate::{Arch, Digest, Error, Product, Program};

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
            Product::K3s => {
                let file = match (name.as_str(), arch) {
                    ("k3s", Arch::Amd64) => "k3s".into(),
                    ("k3s", Arch::Arm64) => "k3s-arm64".into(),
                    ("k3s", Arch::Arm) => "k3s-armhf".into(),
                    _ => format!("k3s-airgap-images-{arch}.tar.zst"),
                };
                let [url, checksum_url] =
                    [file, format!("sha256sum-{arch}.txt")].map(|file| github("k3s-io/k3s", &file).replace('+', "%2B"));
                Ok(Self { url, checksum_url, is_tarball: false })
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
            Product::Crio => {
                let url = format!("https://storage.googleapis.com/cri-o/artifacts/cri-o.{arch}.v{version}.tar.gz");
                Ok(beside(url, ".sha256sum", true))
            }
            // It publishes no checksums, so the catalog pins every release that it names.
            Product::CriDockerd => Ok(beside(
                github("Mirantis/cri-dockerd", &format!("cri-dockerd-{version}.{arch}.tgz")),
                ".sha256",
                true,
            )),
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
    use crate::catalog::{default_version, programs};

    #[test]
    fn k3s_names_its_files_by_architecture() {
        let files = programs(Product::K3s, &"1.36.2+k3s1".parse().unwrap(), Arch::Arm);
        let [program, images] = [0, 1].map(|index| Upstream::of(&files[index]).unwrap());
        let release = "https://github.com/k3s-io/k3s/releases/download/v1.36.2%2Bk3s1";
        assert_eq!(program.url, format!("{release}/k3s-armhf"));
        assert_eq!(images.url, format!("{release}/k3s-airgap-images-arm.tar.zst"));
        assert_eq!(images.checksum_url, format!("{release}/sha256sum-arm.txt"));
    }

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
