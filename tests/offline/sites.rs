//! A real registry and a file mirror on the lab's switch, stocked from the lab's own bundle.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use kubewright_artifacts::{Digest, ImageRef};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::{Value, json};

use crate::support::{Lab, Ran, eventually};

pub const REGISTRY: &str = "10.77.0.1:5000";
pub const MIRROR: &str = "10.77.0.1:8080";
pub const PASSWORD: &str = "sesame-4711";
/// The user `puller`, with [`PASSWORD`].
const HTPASSWD: &str = "puller:$2b$04$abcdefghijklmnopqrstuu6sY3P5qG63S2M1n3TdY98AgJRZ8znRq\n";
const INDEX: &str = "application/vnd.oci.image.index.v1+json";
const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Sites {
    /// Holds `ca.pem`, the mirror's `files/`, and the lab's bundle unpacked.
    pub folder: PathBuf,
    /// That bundle's index.
    pub stock: Value,
    /// Each request to the mirror, as the client's address and the path.
    pub requests: Arc<Mutex<Vec<String>>>,
    registry: Child,
}

impl Sites {
    /// Moves this thread, and so all that it starts, onto the lab's sealed network.
    pub fn start(lab: &Lab) -> Self {
        let network = File::open(lab.path("switch")).unwrap();
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
        let folder = lab.path("sites");
        fs::create_dir(&folder).unwrap();
        Ran::of(Command::new("tar").arg("-xf").arg(lab.path("artifacts/bundle.tar")).current_dir(&folder)).ok();
        let stock = serde_json::from_slice(&fs::read(folder.join("kubewright-bundle.json")).unwrap()).unwrap();

        let (listener, requests) = (TcpListener::bind(MIRROR).unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let (files, log) = (folder.join("files"), requests.clone());
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(serve(client, &files, &log))));
        configure_registry(&folder);
        Self { registry: start_registry(&folder), folder, stock, requests }
    }

    pub fn stop_registry(&mut self) {
        self.registry.kill().unwrap();
        self.registry.wait().unwrap();
    }

    pub fn restart_registry(&mut self) {
        self.registry = start_registry(&self.folder);
    }

    pub fn blob(&self, digest: &Value) -> PathBuf {
        self.folder.join("blobs/sha256").join(&digest.as_str().unwrap()["sha256:".len()..])
    }

    /// Where the mirror keeps the file that upstream has at `url`.
    pub fn file(&self, url: &str) -> PathBuf {
        let path = self.folder.join("files").join(url.strip_prefix("https://").unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Pushes one of the stock's images under `name`, behind an index that offers an arm64 image first.
    pub fn push(&self, image: &Value, name: &ImageRef) {
        let base = format!("https://{REGISTRY}/v2/{}", name.repository());
        let upload = |file: &Path, digest: &str| {
            let place = self.curl(&["-X", "POST", "-w", "%header{location}", &format!("{base}/blobs/uploads/")]);
            self.curl(&["-T", file.to_str().unwrap(), &format!("{place}&digest={digest}")]);
        };
        let put = |tag: Option<&str>, kind: &str, text: &str| {
            let digest = Digest::of(text.as_bytes()).to_string();
            let url = format!("{base}/manifests/{}", tag.unwrap_or(&digest));
            self.curl(&["-X", "PUT", "-H", &format!("Content-Type: {kind}"), "--data-binary", text, &url]);
            json!({"mediaType": kind, "digest": digest, "size": text.len()})
        };
        for digest in &image["blobs"].as_array().unwrap()[1..] {
            upload(&self.blob(digest), digest.as_str().unwrap());
        }
        let manifest = fs::read_to_string(self.blob(&image["target"]["digest"])).unwrap();
        let config = fs::read_to_string(self.blob(&image["config"])).unwrap().replace("amd64", "arm64");
        let other = Digest::of(config.as_bytes()).to_string();
        fs::write(self.folder.join("config.json"), config).unwrap();
        upload(&self.folder.join("config.json"), &other);
        let for_arm = manifest.replace(image["config"].as_str().unwrap(), &other);
        let manifests = [("arm64", for_arm), ("amd64", manifest)].map(|(architecture, text)| {
            let mut entry = put(None, MANIFEST, &text);
            entry["platform"] = json!({"os": "linux", "architecture": architecture});
            entry
        });
        put(name.tag(), INDEX, &json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": manifests}).to_string());
    }

    fn curl(&self, arguments: &[&str]) -> String {
        let mut curl = Command::new("curl");
        curl.args(["-qfsS", "--noproxy", "*", "--cacert", "ca.pem", "-u", &format!("puller:{PASSWORD}")]);
        Ran::of(curl.args(arguments).current_dir(&self.folder)).ok().stdout
    }
}

impl Drop for Sites {
    fn drop(&mut self) {
        self.registry.kill().ok();
    }
}

fn configure_registry(folder: &Path) {
    let (ca_key, key) = (KeyPair::generate().unwrap(), KeyPair::generate().unwrap());
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    ca.distinguished_name.push(DnType::CommonName, "a private CA");
    let own = CertificateParams::new(["10.77.0.1".to_owned()]).unwrap();
    let config = json!({
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": folder.join("registry")}},
        "http": {"addr": REGISTRY, "tls": {"certificate": "registry.pem", "key": "registry.key"}},
        "auth": {"htpasswd": {"realm": "lab", "path": "htpasswd"}},
    });
    for (name, text) in [
        ("ca.pem", ca.self_signed(&ca_key).unwrap().pem()),
        ("registry.pem", own.signed_by(&key, &Issuer::new(ca, ca_key)).unwrap().pem()),
        ("registry.key", key.serialize_pem()),
        ("htpasswd", HTPASSWD.into()),
        ("config.yml", config.to_string()),
    ] {
        fs::write(folder.join(name), text).unwrap();
    }
}

fn start_registry(folder: &Path) -> Child {
    let mut command = Command::new("docker-registry");
    command.args(["serve", "config.yml"]).current_dir(folder).stderr(Stdio::null());
    let registry = command.stdout(File::create(folder.join("registry.log")).unwrap()).spawn();
    let registry = registry.expect("this test needs a registry: apt-get install docker-registry");
    eventually("the registry to listen", || TcpStream::connect(REGISTRY).ok());
    registry
}

fn serve(mut client: TcpStream, files: &Path, log: &Mutex<Vec<String>>) -> io::Result<()> {
    let head: Vec<_> = BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or("/");
    log.lock().unwrap().push(format!("{} {path}", client.peer_addr()?.ip()));
    let Ok(mut file) = File::open(files.join(&path[1..])) else {
        return client.write_all(b"HTTP/1.1 404 Not Found\r\nConnection: close\r\n\r\n");
    };
    write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", file.metadata()?.len())?;
    io::copy(&mut file, &mut client).map(drop)
}
