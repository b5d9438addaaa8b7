//! The cluster's certificate authorities. They live on the control-plane hosts, and here only in memory.

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PKCS_RSA_SHA256, RsaKeySize,
};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use time::{Duration, OffsetDateTime};

use crate::Problem;

/// The files that every control-plane host shares, below kubeadm's `pki` folder. `ca.crt` is
/// written last, so a host that has it has them all.
pub(crate) const FILES: [&str; 8] =
    ["sa.key", "sa.pub", "front-proxy-ca.key", "front-proxy-ca.crt", "etcd/ca.key", "etcd/ca.crt", "ca.key", "ca.crt"];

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

/// The text of each of [`FILES`].
#[derive(Clone, Debug)]
pub(crate) struct Authority([SecretString; 8]);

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

impl Authority {
    /// From a host's files, if it has them all.
    pub(crate) fn from_files<'a>(read: impl Fn(&str) -> &'a str) -> Option<Self> {
        let texts = FILES.map(read);
        texts.iter().all(|text| !text.is_empty()).then(|| Self(texts.map(|text| format!("{text}\n").into())))
    }

    /// A new cluster's, as kubeadm would make them: RSA of 2048 bits, for ten years.
    pub(crate) fn generate() -> Result<Self, Problem> {
        let key = || KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, RsaKeySize::_2048).map_err(problem);
        let authority = |name| {
            let (mut parameters, key) = (parameters(name, Duration::days(3650)), key()?);
            parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            parameters.key_usages.extend([KeyUsagePurpose::KeyEncipherment, KeyUsagePurpose::KeyCertSign]);
            Ok::<_, Problem>([key.serialize_pem(), parameters.self_signed(&key).map_err(problem)?.pem()])
        };
        let accounts = key()?;
        let ([a, b], [c, d], [e, f]) = (authority("front-proxy-ca")?, authority("etcd-ca")?, authority("kubernetes")?);
        Ok(Self([accounts.serialize_pem(), accounts.public_key_pem(), a, b, c, d, e, f].map(Into::into)))
    }

    /// Each file's name and text, in the order in which to write them.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&'static str, &str)> {
        FILES.into_iter().zip(self.0.iter().map(ExposeSecret::expose_secret))
    }

    /// Signs a new client key.
    pub(crate) fn issue(
        &self,
        signer: Signer,
        user: &str,
        group: &str,
        lifetime: Duration,
    ) -> Result<Credentials, Problem> {
        let (key, certificate) = match (signer, self.0.each_ref().map(ExposeSecret::expose_secret)) {
            (Signer::Etcd, [.., key, certificate, _, _]) | (Signer::Kubernetes, [.., key, certificate]) => {
                (key, certificate)
            }
        };
        let issuer =
            Issuer::from_ca_cert_pem(certificate, KeyPair::from_pem(key).map_err(problem)?).map_err(problem)?;
        let mut parameters = parameters(user, lifetime);
        parameters.distinguished_name.push(DnType::OrganizationName, group);
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        parameters.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(problem)?;
        Ok(Credentials {
            authority: certificate.into(),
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
