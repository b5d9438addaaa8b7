//! The cluster's certificate authorities. They live on the control-plane hosts, and here only in memory.

pub(crate) mod own;
mod tokens;

use kubewright_components::distribution::kubeadm::ENCRYPTION;
use kubewright_components::distribution::{LAYOUTS, Layout, layout};
use kubewright_spec::Distribution;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_RSA_SHA256, RsaKeySize,
};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use time::{Duration, OffsetDateTime};

pub(crate) use tokens::Tokens;

use crate::Problem;

/// Which authority signs.
#[derive(Clone, Copy)]
pub(crate) enum Signer {
    Kubernetes,
    Etcd,
}

/// A client's certificate and key, and the authority to trust, in PEM.
#[derive(Clone)]
pub(crate) struct Credentials {
    pub(crate) authority: String,
    pub(crate) certificate: String,
    pub(crate) key: SecretString,
}

/// The keys, certificates and tokens that all control-plane hosts share.
#[derive(Clone, Debug)]
pub(crate) struct Authority {
    pub(crate) layout: &'static Layout,
    /// The text of each of the layout's [files](Layout::authority).
    texts: Vec<SecretString>,
    /// The text of [`ENCRYPTION`], where kubeadm encrypts Secrets.
    encryption: Option<SecretString>,
}

fn problem(error: rcgen::Error) -> Problem {
    Problem::new(format!("cannot work with the cluster's certificate authority: {error}"))
}

fn parameters(name: &str, lifetime: Duration) -> CertificateParams {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    // Hosts whose clocks are a little behind must accept it at once.
    parameters.not_before = OffsetDateTime::now_utc() - Duration::HOUR;
    parameters.not_after = OffsetDateTime::now_utc() + lifetime;
    parameters
}

/// A new authority's key and certificate, for ten years.
fn self_signed(name: &str, key: &KeyPair) -> Result<[String; 2], Problem> {
    let mut parameters = parameters(name, Duration::days(3650));
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.key_usages.extend([KeyUsagePurpose::KeyEncipherment, KeyUsagePurpose::KeyCertSign]);
    Ok([key.serialize_pem(), parameters.self_signed(key).map_err(problem)?.pem()])
}

impl Authority {
    /// From a host's files, by their paths, if it has all of one distribution's.
    pub(crate) fn from_files<'a>(read: impl Fn(&str) -> &'a str) -> Option<Self> {
        let file =
            |path: &str| Some(read(path).trim()).filter(|text| !text.is_empty()).map(|text| format!("{text}\n").into());
        LAYOUTS.into_iter().find_map(|layout| {
            let texts = layout.authority.iter().copied().map(file).collect::<Option<_>>()?;
            Some(Self { layout, texts, encryption: file(ENCRYPTION) })
        })
    }

    /// A new cluster's, with the kinds of keys that the distribution would make.
    pub(crate) fn generate(distribution: Distribution, tokens: &Tokens) -> Result<Self, Problem> {
        let rsa = || KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, RsaKeySize::_2048).map_err(problem);
        let accounts = rsa()?;
        let mut texts = vec![accounts.serialize_pem()];
        match distribution {
            Distribution::Kubeadm => {
                texts.push(accounts.public_key_pem());
                for name in ["front-proxy-ca", "etcd-ca", "kubernetes"] {
                    texts.extend(self_signed(name, &rsa()?)?);
                }
            }
            Distribution::K3s => {
                for name in
                    ["k3s-request-header-ca", "etcd-peer-ca", "etcd-server-ca", "k3s-client-ca", "k3s-server-ca"]
                {
                    texts.extend(self_signed(name, &KeyPair::generate().map_err(problem)?)?);
                }
                texts = [tokens.files(texts.last().map_or("", String::as_str))?, texts].concat();
            }
        }
        Ok(Self { layout: layout(distribution), texts: texts.into_iter().map(Into::into).collect(), encryption: None })
    }

    /// Each file's path and text, in the order in which to write them.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let encryption = self.encryption.iter().map(|text| (ENCRYPTION, text));
        let files = encryption.chain(self.layout.authority.iter().copied().zip(&self.texts));
        files.map(|(path, text)| (path, text.expose_secret()))
    }

    /// Whether this is all that a cluster needs. A host that has lost the key for Secrets must not stand for the rest.
    pub(crate) fn is_whole(&self, is_encrypted: bool) -> bool {
        !is_encrypted || self.encryption.is_some() || self.layout.distribution == Distribution::K3s
    }

    /// The text of the file at `path`.
    pub(crate) fn file(&self, path: &str) -> Option<&str> {
        self.files().find_map(|(known, text)| (known == path).then_some(text))
    }

    /// Signs a new client key.
    pub(crate) fn issue(
        &self,
        signer: Signer,
        user: &str,
        group: &str,
        lifetime: Duration,
    ) -> Result<Credentials, Problem> {
        let (signing, trusted) = match signer {
            Signer::Kubernetes => (self.layout.client_ca, self.layout.server_ca),
            Signer::Etcd => (self.layout.etcd_ca, self.layout.etcd_ca),
        };
        let file = |authority, ending| self.file(&format!("{authority}.{ending}")).unwrap_or_default();
        let (key, certificate) = (file(signing, "key"), file(signing, "crt"));
        let issuer =
            Issuer::from_ca_cert_pem(certificate, KeyPair::from_pem(key).map_err(problem)?).map_err(problem)?;
        let mut parameters = parameters(user, lifetime);
        parameters.distinguished_name.push(DnType::OrganizationName, group);
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        parameters.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(problem)?;
        Ok(Credentials {
            authority: file(trusted, "crt").into(),
            certificate: parameters.signed_by(&key, &issuer).map_err(problem)?.pem(),
            key: key.serialize_pem().into(),
        })
    }

    /// Credentials for this run alone.
    pub(crate) fn operator(&self, signer: Signer) -> Result<Credentials, Problem> {
        self.issue(signer, "kubewright", "system:masters", Duration::hours(12))
    }
}

/// A cluster's identity: the hash of its authority's public key, as `kubeadm join` takes it.
pub(crate) fn identity(certificate: &str) -> Option<String> {
    let (_, pem) = x509_parser::pem::parse_x509_pem(certificate.as_bytes()).ok()?;
    Some(format!("sha256:{}", hex::encode(Sha256::digest(pem.parse_x509().ok()?.public_key().raw))))
}
