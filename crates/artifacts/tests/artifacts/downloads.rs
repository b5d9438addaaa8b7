//! Programs and documents from a file server.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use flate2::{Compression, write::GzEncoder};
use futures::future::{join_all, try_join_all};
use kubewright_artifacts::{
    Access, Arch, BundleWriter, Digest, Document, Login, Product, Program, Proxy, Store, catalog,
};
use tempfile::TempDir;

use crate::server::{Reply, Server};
use crate::{assert_mentions, open, program};

const KUBELET: &str = "/dl.k8s.io/release/v1.33.4/bin/linux/amd64/kubelet";
const CONTAINERD: &str =
    "/github.com/containerd/containerd/releases/download/v2.1.5/containerd-static-2.1.5-linux-amd64.tar.gz";

/// A server that stands in for every upstream site, and a folder for the cache.
struct Site {
    server: Server,
    folder: TempDir,
}

impl Site {
    /// Starts with a kubelet and its checksum.
    async fn new() -> Self {
        let site = Self { server: Server::start().await, folder: tempfile::tempdir().unwrap() };
        site.server.file(KUBELET, content());
        site.server.file(&format!("{KUBELET}.sha256"), Digest::of(&content()).hex());
        site
    }

    /// The store of a new run.
    fn store(&self) -> Store {
        self.mirrored(open(self.folder.path(), None, None))
    }

    fn mirrored(&self, store: Store) -> Store {
        let mirror = kubewright_artifacts::Site::at(format!("{}/", self.server.url));
        store.through(Access { mirrors: vec![("https://".into(), mirror)], ..Access::default() })
    }

    fn document(&self, path: &str, digest: Option<Digest>) -> Document {
        Document { url: format!("{}{path}", self.server.url), digest }
    }

    fn cached(&self, folder: &str) -> Vec<PathBuf> {
        let entries = self.folder.path().join("cache").join(folder).read_dir().into_iter().flatten();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    /// Publishes a containerd tarball whose programs hold their own paths.
    fn containerd(&self, paths: &[&str]) {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for path in paths {
            let mut header = tar::Header::new_gnu();
            header.set_size(path.len() as u64);
            tar.append_data(&mut header, path, path.as_bytes()).unwrap();
        }
        let tarball = tar.into_inner().unwrap().finish().unwrap();
        let line = format!("{}  {}\n", Digest::of(&tarball).hex(), CONTAINERD.rsplit('/').next().unwrap());
        self.server.file(&format!("{CONTAINERD}.sha256sum"), line);
        self.server.file(CONTAINERD, tarball);
    }
}

/// Longer than two of a reader's chunks.
fn content() -> Vec<u8> {
    (0..600_000).map(|n| (n % 251) as u8).collect()
}

fn kubelet() -> Program {
    program(Product::Kubernetes, "1.33.4", "kubelet")
}

#[tokio::test(flavor = "multi_thread")]
async fn concurrent_callers_share_one_download_and_later_runs_need_none() {
    let site = Site::new().await;
    let store = Arc::new(site.store());
    let callers =
        (0..20).map(|_| store.clone()).map(|store| tokio::spawn(async move { store.program(&kubelet()).await }));
    for blob in try_join_all(callers).await.unwrap() {
        assert_eq!(blob.unwrap().bytes().await.unwrap(), content());
    }
    assert_eq!(site.server.requests(), [format!("{KUBELET}.sha256"), KUBELET.into()]);

    assert_eq!(site.store().program(&kubelet()).await.unwrap().digest(), Digest::of(&content()));
    assert!(site.server.requests().is_empty());
}

#[tokio::test]
async fn a_tarball_is_fetched_and_unpacked_once_for_all_its_programs() {
    let site = Site::new().await;
    site.containerd(&["bin/containerd-stress", "bin/containerd", "bin/containerd-shim-runc-v2", "bin/ctr"]);
    let programs = catalog::programs(Product::Containerd, &"2.1.5".parse().unwrap(), Arch::Amd64);
    for requests in [2, 0] {
        let store = site.store();
        let blobs = try_join_all(programs.iter().map(|program| store.program(program))).await.unwrap();
        for (program, blob) in programs.iter().zip(blobs) {
            assert_eq!(blob.bytes().await.unwrap(), format!("bin/{}", program.name).as_bytes());
        }
        assert_eq!(site.server.requests().len(), requests);
    }
}

#[tokio::test]
async fn a_program_that_its_tarball_lacks_is_named() {
    let site = Site::new().await;
    site.containerd(&["bin/containerd"]);
    let error = site.store().program(&program(Product::Containerd, "2.1.5", "ctr")).await.unwrap_err();
    assert_mentions(&error, &["ctr 2.1.5 (amd64)", "containerd-static-2.1.5"]);
}

#[tokio::test]
async fn a_signed_list_of_checksums_is_read() {
    let site = Site::new().await;
    let release = "/github.com/opencontainers/runc/releases/download/v1.3.0";
    let (other, digest) = (Digest::of(b"other").hex(), Digest::of(b"runc"));
    let list = format!("{other}  runc.arm64\n{}  runc.amd64\n{other}  runc.tar.xz\n", digest.hex());
    let signature = "-----BEGIN PGP SIGNATURE-----\n\niQJEBAEBCAAu\n-----END PGP SIGNATURE-----\n";
    let signed = format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{list}{signature}");
    site.server.file(&format!("{release}/runc.sha256sum"), signed);
    site.server.file(&format!("{release}/runc.amd64"), "runc");
    assert_eq!(site.store().program(&program(Product::Runc, "1.3.0", "runc")).await.unwrap().digest(), digest);
}

#[tokio::test]
async fn a_wrong_checksum_is_refused_and_nothing_is_kept() {
    let site = Site::new().await;
    let (wrong, right) = (Digest::of(b"wrong"), Digest::of(&content()));
    site.server.file(&format!("{KUBELET}.sha256"), wrong.hex());
    let error = site.store().program(&kubelet()).await.unwrap_err();
    assert_mentions(&error, &[KUBELET, &wrong.to_string(), &right.to_string()]);
    assert!(site.cached("blobs/sha256").is_empty() && site.cached("partial").is_empty());

    site.server.file(&format!("{KUBELET}.sha256"), right.hex());
    site.store().program(&kubelet()).await.unwrap();
}

#[tokio::test]
async fn a_pinned_version_does_not_trust_the_servers_checksum() {
    let site = Site::new().await;
    let path = KUBELET.replace("1.33.4", "1.34.3");
    site.server.file(&path, "other");
    site.server.file(&format!("{path}.sha256"), Digest::of(b"other").hex());
    let error = site.store().program(&program(Product::Kubernetes, "1.34.3", "kubelet")).await.unwrap_err();
    assert_mentions(&error, &["expected sha256:0e759f40"]);
}

#[tokio::test]
async fn a_flaky_server_is_tried_again() {
    let site = Site::new().await;
    site.server.script(KUBELET, [Reply::Status(503), Reply::Truncated(content()), Reply::Body(content())]);
    assert_eq!(site.store().program(&kubelet()).await.unwrap().bytes().await.unwrap(), content());
}

#[tokio::test]
async fn a_broken_download_carries_on_where_it_stopped_even_in_a_later_run() {
    let site = Site::new().await;
    site.server.script(KUBELET, [Reply::Ranged(content(), 100_000), Reply::Status(404)]);
    site.store().program(&kubelet()).await.unwrap_err();
    assert_eq!(site.server.header("range"), ["bytes=100000-"]);

    site.server.script(KUBELET, [Reply::Ranged(content(), 100_000)]);
    let store = site.store();
    assert_eq!(store.program(&kubelet()).await.unwrap().bytes().await.unwrap(), content());
    assert_eq!(site.server.header("range"), [1, 2, 3, 4, 5].map(|step| format!("bytes={step}00000-")));
    let [transfer] = &store.transfers()[..] else { panic!() };
    assert_eq!((transfer.done, transfer.total, transfer.ended), (600_000, Some(600_000), Some(true)));
    assert!(site.cached("partial").is_empty());
}

#[tokio::test]
async fn a_wrong_or_overlong_beginning_is_thrown_away() {
    for length in [1000, 700_000] {
        let site = Site::new().await;
        let partial = site.folder.path().join("cache/partial");
        fs::create_dir_all(&partial).unwrap();
        fs::write(partial.join(Digest::of(&content()).hex()), vec![9; length]).unwrap();
        site.server.script(KUBELET, [Reply::Ranged(content(), usize::MAX)]);
        assert_eq!(site.store().program(&kubelet()).await.unwrap().bytes().await.unwrap(), content());
    }
}

#[tokio::test]
async fn a_mirror_and_a_proxy_each_get_their_own_login() {
    let site = Site::new().await;
    let login = |user: &str| Some(Login { user: user.into(), password: Ok("p@ss:%41".to_owned().into()) });
    let mirror =
        kubewright_artifacts::Site { login: login("m"), ..kubewright_artifacts::Site::at("http://m.invalid/") };
    let proxy = Proxy { http: Some(site.server.url.clone()), login: login("p"), ..Proxy::default() };
    let access = Access { mirrors: vec![("https://".into(), mirror)], proxy: Some(proxy), ..Access::default() };
    for (header, value) in
        [("authorization", "Basic bTpwQHNzOiU0MQ=="), ("proxy-authorization", "Basic cDpwQHNzOiU0MQ==")]
    {
        site.server.file(&format!("http://m.invalid/a.invalid/{header}"), "text");
        let document = Document { url: format!("https://a.invalid/{header}"), digest: None };
        open(site.folder.path(), None, None).through(access.clone()).document(&document).await.unwrap();
        assert_eq!(site.server.header(header), [value]);
    }
}

#[tokio::test]
async fn a_truncated_download_fails_once_for_all_callers_even_without_a_digest() {
    let site = Site::new().await;
    site.server.script("/chart.tgz", [Reply::Truncated(content())]);
    let (store, document) = (site.store(), site.document("/chart.tgz", None));
    for outcome in join_all((0..5).map(|_| store.document(&document))).await {
        assert_mentions(&outcome.unwrap_err(), &["/chart.tgz", "in 4 attempts"]);
    }
    assert_eq!(site.server.requests().len(), 4);
    assert!(site.cached("blobs/sha256").is_empty());
}

#[tokio::test]
async fn a_missing_file_is_not_tried_again_and_its_url_shows_no_secret() {
    let site = Site::new().await;
    let url = format!("{}/gone.yaml?token=hunter2", site.server.url.replace("//", "//me:hunter2@"));
    let error = site.store().document(&Document { url, digest: None }).await.unwrap_err();
    assert_mentions(&error, &["/gone.yaml", "404 Not Found"]);
    assert!(!error.to_string().contains("hunter2"));
    assert_eq!(site.server.requests().len(), 1);
}

#[tokio::test]
async fn a_damaged_cache_entry_is_fetched_again() {
    let site = Site::new().await;
    site.store().program(&kubelet()).await.unwrap();
    site.server.requests();
    fs::write(&site.cached("blobs/sha256")[0], "damaged").unwrap();
    assert_eq!(site.store().program(&kubelet()).await.unwrap().bytes().await.unwrap(), content());
    assert_eq!(site.server.requests(), [KUBELET]);
}

#[tokio::test]
async fn a_document_without_a_digest_stays_as_first_seen() {
    let site = Site::new().await;
    for published in ["first", "second"] {
        site.server.file("/app.yaml", published);
        assert_eq!(
            site.store().document(&site.document("/app.yaml", None)).await.unwrap().digest(),
            Digest::of(b"first")
        );
    }
    let pinned = site.document("/app.yaml", Some(Digest::of(b"second")));
    assert_eq!(site.store().document(&pinned).await.unwrap().bytes().await.unwrap(), b"second");
}

#[tokio::test]
async fn the_search_folder_is_tried_before_the_network() {
    let site = Site::new().await;
    let search = site.folder.path().join("search");
    let store = || site.mirrored(open(site.folder.path(), None, Some(&search)));
    let document = site.document("/app.yaml", Some(Digest::of(b"kind: Pod")));
    assert_mentions(&store().document(&document).await.unwrap_err(), &["cannot search for artifacts in"]);

    fs::create_dir_all(search.join("a/b")).unwrap();
    std::os::unix::fs::symlink(&search, search.join("a/loop")).unwrap();
    fs::write(search.join("a/b/any-name"), "kind: Pod").unwrap();
    assert_eq!(store().document(&document).await.unwrap().bytes().await.unwrap(), b"kind: Pod");
    assert!(site.server.requests().is_empty());
}

#[tokio::test]
async fn a_bundle_closes_the_network_but_not_the_cache() {
    let site = Site::new().await;
    let bundle = site.folder.path().join("empty.tar");
    BundleWriter::new().write(&bundle).await.unwrap();
    let offline = || site.mirrored(open(site.folder.path(), Some(&bundle), None));

    let store = offline();
    let ctr = program(Product::Containerd, "2.3.4", "ctr");
    let image = format!("{}/app:1", site.server.url.trim_start_matches("http://"));
    for (error, name) in [
        (store.program(&kubelet()).await.unwrap_err(), "kubelet 1.33.4 (amd64)"),
        (store.program(&Program { name: "containerd".into(), ..ctr.clone() }).await.unwrap_err(), "containerd 2.3.4"),
        (store.program(&ctr).await.unwrap_err(), "ctr 2.3.4"),
        (store.document(&site.document("/app.yaml", None)).await.unwrap_err(), "/app.yaml"),
        (store.image(&image.parse().unwrap(), Arch::Arm64).await.unwrap_err(), "/app:1` (arm64)"),
    ] {
        assert_mentions(&error, &[name, "is not in the bundle", "empty.tar"]);
    }
    assert!(site.server.requests().is_empty());

    site.store().program(&kubelet()).await.unwrap();
    offline().program(&kubelet()).await.unwrap();
}
