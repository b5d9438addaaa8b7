//! What the cluster file adds to a new cluster's keys: the user's own authorities, and a key for Secrets.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use kubewright_spec::{Authority as Given, Distribution, Spec};
use rcgen::{Issuer, KeyPair, PKCS_ED25519, PublicKeyData};
use secrecy::ExposeSecret;
use time::Duration;
use x509_parser::pem::parse_x509_pem;

use super::{Authority, parameters, tokens};
use crate::Problem;

/// Where kubeadm keeps the authority of each key of `controlPlane.authorities`, without `.crt` and `.key`.
fn stem(name: &str) -> &'static str {
    match name {
        "etcd" => "/etc/kubernetes/pki/etcd/ca",
        "frontProxy" => "/etc/kubernetes/pki/front-proxy-ca",
        _ => "/etc/kubernetes/pki/ca",
    }
}

/// The PEM blocks of `text` whose label ends with `kind`, each laid out plainly.
fn blocks(text: &str, kind: &str) -> Vec<String> {
    let block = |rest: &str| {
        let (label, rest) = rest.split_once("-----").filter(|(label, _)| label.ends_with(kind))?;
        let body = Vec::from_iter(rest.split_once("-----END")?.0.split_whitespace()).join("\n");
        Some(format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----\n"))
    };
    text.split("-----BEGIN ").skip(1).filter_map(block).collect()
}

fn certificates(path: &Path) -> Result<Vec<String>, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let found = blocks(&String::from_utf8_lossy(&bytes), "CERTIFICATE");
    if found.is_empty() { Err(format!("{} holds no certificate in PEM", path.display())) } else { Ok(found) }
}

fn der(certificate: &str) -> Option<Vec<u8>> {
    Some(parse_x509_pem(certificate.as_bytes()).ok()?.1.contents)
}

/// An authority's key and certificate, once they are known to work. The rest of a chain is left out: whatever its
/// root has signed would be let into the cluster.
fn read(given: &Given) -> Result<[String; 2], String> {
    let secret = given.key.reveal().map_err(|error| error.to_string())?;
    let unusable = "its key is not an RSA or ECDSA key in PEM, with no passphrase";
    let text = blocks(secret.expose_secret(), "PRIVATE KEY").into_iter().next().ok_or(unusable)?;
    let key = KeyPair::from_pem(&text).ok().filter(|key| !key.is_compatible(&PKCS_ED25519)).ok_or(unusable)?;
    for certificate in certificates(&given.certificate)? {
        let Ok((_, pem)) = parse_x509_pem(certificate.as_bytes()) else { continue };
        let Ok(parsed) = pem.parse_x509() else { continue };
        if *parsed.public_key().subject_public_key.data != *key.der_bytes() {
            continue;
        }
        if !parsed.is_ca() || parsed.key_usage().ok().flatten().is_some_and(|usage| !usage.value.key_cert_sign()) {
            return Err("its certificate may not sign others".into());
        }
        if !parsed.validity().is_valid() {
            let validity = parsed.validity();
            return Err(format!(
                "its certificate is valid only from {} to {}",
                validity.not_before, validity.not_after
            ));
        }
        // Clients compare an issuer's name byte by byte, and not every name can be written again as it was.
        let trial = Issuer::from_ca_cert_pem(&certificate, &key)
            .and_then(|issuer| parameters("trial", Duration::HOUR).signed_by(&key, &issuer));
        let is_named = trial.is_ok_and(|trial| {
            x509_parser::parse_x509_certificate(trial.der())
                .is_ok_and(|(_, trial)| trial.issuer().as_raw() == parsed.subject().as_raw())
        });
        if !is_named {
            return Err("its subject has a part more than once, or in an unusual encoding".into());
        }
        return Ok([text, certificate]);
    }
    Err(format!("its key belongs to no certificate in {}", given.certificate.display()))
}

fn problem(name: &str, finding: impl std::fmt::Display) -> Problem {
    Problem::new(format!("`controlPlane.authorities.{name}`: {finding}"))
}

/// The user's authorities: each one's name, key and certificate.
fn read_all(spec: &Spec) -> Result<Vec<(&'static str, [String; 2])>, Problem> {
    let mut all: Vec<(_, [String; 2])> = Vec::new();
    for (name, given) in spec.control_plane.authorities.given() {
        let pair = read(given).map_err(|finding| problem(name, finding).hint("give a CA's certificate and its key"))?;
        if let Some((other, _)) = all.iter().find(|(_, known)| super::identity(&known[1]) == super::identity(&pair[1]))
        {
            let finding = format!("is the same as `{other}`, so each would let in the other's clients");
            return Err(problem(name, finding).hint("give each its own, or leave one out and it is generated"));
        }
        all.push((name, pair));
    }
    Ok(all)
}

/// Refuses authorities that a new cluster can't use, or that are not those of the `running` one. Only a new cluster
/// needs their keys.
pub(crate) fn check(spec: &Spec, running: Option<&Authority>) -> Vec<Problem> {
    let Some(running) = running else { return read_all(spec).err().into_iter().collect() };
    let differs = |(name, given): (&str, &Given)| {
        let own = running.file(&format!("{}.crt", stem(name))).and_then(der);
        match certificates(&given.certificate) {
            Ok(found) if found.iter().any(|certificate| der(certificate) == own) => None,
            Ok(_) => Some(
                problem(name, "is not the running cluster's, and can't be changed")
                    .hint("leave it out, and the one on the hosts is used"),
            ),
            Err(finding) => Some(problem(name, finding)),
        }
    };
    spec.control_plane.authorities.given().filter_map(differs).collect()
}

impl Authority {
    /// Puts the user's authorities in place of generated ones, and adds a key for Secrets if they are to be encrypted.
    pub(crate) fn with_own(mut self, spec: &Spec) -> Result<Self, Problem> {
        for (name, pair) in read_all(spec)? {
            for (ending, own) in ["key", "crt"].into_iter().zip(pair) {
                let path = format!("{}.{ending}", stem(name));
                let mut files = self.layout.authority.iter().zip(&mut self.texts);
                if let Some((_, text)) = files.find(|(known, _)| **known == path) {
                    *text = own.into();
                }
            }
        }
        // k3s makes its own.
        if spec.control_plane.encrypt_secrets && self.layout.distribution == Distribution::Kubeadm {
            let key = BASE64_STANDARD.encode(tokens::random_bytes()?);
            self.encryption = Some(include_str!("encryption.yaml").replace("KEY", &key).into());
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use kubewright_components::distribution::kubeadm::ENCRYPTION;

    use super::*;
    use crate::pki::{Signer, Tokens, self_signed};

    fn spec(folder: &Path, block: &str) -> Spec {
        let text = format!(
            "apiVersion: kubewright/v1\nname: a\nkubernetes: {{distribution: kubeadm}}
hosts: [{{address: a, role: control-plane}}]\ncontrolPlane: {block}"
        );
        Spec::parse(&text, &folder.join("cluster.yaml")).unwrap()
    }

    #[test]
    fn own_authorities_and_the_key_for_secrets_are_kept_with_the_rest() {
        let folder = tempfile::tempdir().unwrap();
        let [[key, own], [other_key, root]] =
            ["own", "root"].map(|name| self_signed(name, &KeyPair::generate().unwrap()).unwrap());
        let saved = format!("\u{feff}subject=own\n{root}\n{own}").replace('\n', "\r\n");
        for (name, text) in [("chain", &saved), ("key", &key), ("root", &root), ("other", &other_key)] {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let with = |block: &str| spec(folder.path(), &format!("{{encryptSecrets: true, authorities: {{{block}}}}}"));
        let good = with("kubernetes: {certificate: chain, key: {file: key}}");
        let authority =
            Authority::generate(Distribution::Kubeadm, &Tokens::default()).unwrap().with_own(&good).unwrap();
        assert_eq!(authority.operator(Signer::Kubernetes).unwrap().authority, own);

        let read_back = Authority::from_files(|path| authority.file(path).unwrap_or_default()).unwrap();
        assert!(read_back.files().eq(authority.files()));
        assert!(authority.file(ENCRYPTION).unwrap().contains("secretbox"));
        assert_eq!(check(&with("kubernetes: {certificate: chain, key: {file: absent}}"), Some(&authority)), []);

        let refusal = |block, running| check(&with(block), running).remove(0).message;
        assert!(refusal("kubernetes: {certificate: root, key: {file: other}}", Some(&authority)).contains("changed"));
        assert!(refusal("etcd: {certificate: root, key: {file: key}}", None).contains("belongs to no certificate"));
        assert!(refusal("etcd: {certificate: root, key: {file: root}}", None).contains("not an RSA or ECDSA key"));
        let twice = "etcd: {certificate: chain, key: {file: key}}, frontProxy: {certificate: chain, key: {file: key}}";
        assert!(refusal(twice, None).contains("is the same as `etcd`"));
    }
}
