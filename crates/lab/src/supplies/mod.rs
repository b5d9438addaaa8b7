//! What a lab is built from: the hosts' root file system, and a bundle for the cluster. Both are cached.

mod cache;
mod packages;
mod upstream;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use kubewright_artifacts::catalog::{self, KubeadmImages};
use kubewright_artifacts::{Arch, BundleWriter, ImageRef, Product, Program, Sources, Store, default_cache};
use kubewright_spec::Spec;
use semver::Version;

use self::cache::cached;
use crate::Progress;
use crate::error::{At, Error, Result};
use crate::system;

/// The bundle's name in its cached folder, where `kubectl` lies beside it.
pub(crate) const BUNDLE: &str = "bundle.tar";
/// The products whose programs are put on the hosts.
const ON_HOSTS: [Product; 5] =
    [Product::Kubernetes, Product::Containerd, Product::Runc, Product::CniPlugins, Product::Helm];
const BASE_RECIPE: &str = include_str!("base.sh");

/// Where the bundle's contents come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// conda-forge and Debian, which need no container registry.
    Packages,
    /// The projects' own releases and images, as for any cluster.
    Upstream,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Packages => "conda-forge and Debian, since micromamba is installed",
            Self::Upstream => "upstream's releases and images",
        })
    }
}

/// What one lab needs.
pub(crate) struct Supplies {
    pub(crate) origin: Origin,
    kubernetes: Version,
    arch: Arch,
    images: KubeadmImages,
    /// The bundle that `KUBEWRIGHT_LAB_IMAGES` names.
    extra: Option<PathBuf>,
    cache: PathBuf,
}

impl Supplies {
    /// Chooses the supplies for `spec` on this machine, without fetching any.
    pub(crate) fn choose(spec: &Spec) -> Result<Self> {
        let arch = Arch::from_uname(env::consts::ARCH).ok_or_else(|| {
            Error::refused(format!("the lab does not run on {}", env::consts::ARCH), "use an x86-64 or ARM64 machine")
        })?;
        let kubernetes = spec.kubernetes.version.clone().filter(|_| !spec.is_k3s());
        let kubernetes = kubernetes.unwrap_or_else(|| catalog::default_version(Product::Kubernetes));
        let images = catalog::kubeadm_images(&kubernetes)
            .map_err(|error| Error::refused(error.to_string(), "change `kubernetes.version`"))?;
        let extra = env::var_os("KUBEWRIGHT_LAB_IMAGES").filter(|path| !path.is_empty()).map(PathBuf::from);
        if let Some(Err(error)) = extra.as_ref().map(|path| BundleWriter::new().include(path).map(drop)) {
            return Err(Error::refused(error.to_string(), "set `KUBEWRIGHT_LAB_IMAGES` to a bundle, or unset it"));
        }
        if spec.is_k3s() && extra.is_none() {
            let remedy = "make a bundle for this file with `kubewright bundle`, and name it in `KUBEWRIGHT_LAB_IMAGES`";
            return Err(Error::refused("the lab has no k3s of its own", remedy));
        }
        // conda-forge builds Kubernetes only for x86-64.
        let has_packages = arch == Arch::Amd64 && system::on_path("micromamba").next().is_some();
        let origin = if has_packages { Origin::Packages } else { Origin::Upstream };
        let cache = default_cache().join("lab");
        Ok(Self { origin, kubernetes, arch, images, extra, cache: std::path::absolute(&cache).at("find", &cache)? })
    }

    /// The root file system of a bare host.
    pub(crate) async fn base(&self, progress: Progress<'_>) -> Result<PathBuf> {
        let build = async |root: &Path, _: &Path| {
            system::require(&["mmdebstrap"])?;
            progress("Installing Debian 13 for the hosts; this is done once");
            let remedy = "check that apt reaches Debian's mirror, and that `debian-archive-keyring` knows Debian 13";
            system::run(system::unshared(BASE_RECIPE).arg(root), "install Debian for the hosts", remedy)
        };
        cached(&self.cache, "base", &[BASE_RECIPE], build).await
    }

    /// A folder with the bundle and `kubectl`.
    pub(crate) async fn artifacts(&self, progress: Progress<'_>) -> Result<PathBuf> {
        let name = format!("kubernetes-{}", self.kubernetes);
        let contents = format!("{:?} {:?}", ON_HOSTS.map(|product| self.programs(product)), self.image_names());
        let recipe = match self.origin {
            Origin::Packages => packages::RECIPE,
            Origin::Upstream => "upstream",
        };
        let build = async |folder: &Path, scratch: &Path| {
            progress("Building the bundle; this is done once");
            let bundle = match self.origin {
                Origin::Packages => packages::collect(self, scratch)?,
                Origin::Upstream => upstream::collect(self).await?,
            };
            self.pack(&bundle, folder).await
        };
        let plain = cached(&self.cache, &name, &[recipe, &contents], build).await?;

        let Some(extra) = &self.extra else { return Ok(plain) };
        let file = fs::metadata(extra).at("read", extra)?;
        let identity = format!("{} {} {} {}", file.ino(), file.size(), file.ctime(), file.ctime_nsec());
        let merge = async |folder: &Path, _: &Path| {
            progress(&format!("Adding `{}` to the bundle", extra.display()));
            self.pack(BundleWriter::new().include(&plain.join(BUNDLE))?.include(extra)?, folder).await
        };
        cached(&self.cache, &format!("{name}-extra"), &[recipe, &contents, &identity], merge).await
    }

    /// Writes `bundle` into a new `folder`, and its `kubectl` beside it.
    async fn pack(&self, bundle: &BundleWriter, folder: &Path) -> Result<()> {
        fs::create_dir(folder).at("create", folder)?;
        bundle.write(&folder.join(BUNDLE)).await?;

        let store = Store::open(Sources { cache: default_cache(), bundle: Some(folder.join(BUNDLE)), search: None })?;
        let version = self.kubernetes.clone();
        let kubectl = Program { product: Product::Kubernetes, version, arch: self.arch, name: "kubectl".into() };
        let mut content = store.program(&kubectl).await?.reader().await?;
        let path = folder.join("kubectl");
        let file = tokio::fs::OpenOptions::new().create_new(true).write(true).mode(0o755).open(&path).await;
        tokio::io::copy(&mut content, &mut file.at("create", &path)?).await.map(drop).at("write", &path)
    }

    /// The programs of `product` at the version that a cluster gets from upstream.
    fn programs(&self, product: Product) -> Vec<Program> {
        let is_chosen = product == Product::Kubernetes;
        let version = if is_chosen { self.kubernetes.clone() } else { catalog::default_version(product) };
        catalog::programs(product, &version, self.arch)
    }

    /// The images that a cluster gets from upstream.
    fn image_names(&self) -> Vec<ImageRef> {
        let KubeadmImages { api_server, controller_manager, scheduler, proxy, pause, etcd, coredns } =
            self.images.clone();
        let own = [catalog::keepalived_image(), catalog::haproxy_image(), catalog::probe_image()];
        [api_server, controller_manager, scheduler, proxy, pause, etcd, coredns].into_iter().chain(own).collect()
    }
}
