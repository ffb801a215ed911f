//! TLS for the native connectors, with the meanings that libpq gives `sslmode`.

use std::path::Path;
use std::sync::Arc;

use caslet_values::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::options::Settings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyIssuer,
    VerifyAll,
}

impl Mode {
    /// Naming a root certificate asks for it to be checked.
    pub fn of(settings: &Settings) -> Result<Self> {
        let has_root = settings.has("sslrootcert");
        Ok(
            match settings
                .text("sslmode")?
                .map(|mode| mode.to_ascii_lowercase().replace('_', "-"))
                .as_deref()
            {
                Some("disable" | "disabled") => Self::Disable,
                None | Some("allow" | "prefer" | "preferred") if !has_root => Self::Prefer,
                Some("require" | "required") if !has_root => Self::Require,
                Some("allow" | "prefer" | "preferred" | "require" | "required" | "verify-ca") => {
                    Self::VerifyIssuer
                }
                None | Some("verify-full" | "verify-identity") => Self::VerifyAll,
                Some(_) => {
                    return Err(Error::user(
                        "The option sslmode must be disable, prefer, require, verify-ca or verify-full.",
                    ));
                }
            },
        )
    }
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|cause| Error::io("read certificates from", Path::new(file), cause))
}

/// The certificates of `sslrootcert`, or else the machine's.
fn roots(settings: &Settings, mode: Mode) -> Result<Vec<CertificateDer<'static>>> {
    match settings.text("sslrootcert")? {
        _ if mode < Mode::VerifyIssuer => Ok(Vec::new()),
        Some(file) => certificates(&file),
        None => Ok(rustls_native_certs::load_native_certs().certs),
    }
}

/// The files of the client's own certificate and key.
fn identity(settings: &Settings) -> Result<Option<(String, String)>> {
    match (settings.text("sslcert")?, settings.text("sslkey")?) {
        (Some(certificate), Some(key)) => Ok(Some((certificate, key))),
        (None, None) => Ok(None),
        _ => Err(Error::user("The options sslcert and sslkey go together.")),
    }
}

#[allow(deprecated, reason = "it lacks only post-quantum key exchange")]
fn provider() -> CryptoProvider {
    ring::default_provider()
}

pub fn client_config(settings: &Settings, mode: Mode) -> Result<ClientConfig> {
    let failed = |cause| Error::user(format!("Cannot set up TLS: {cause}."));
    let provider = provider();
    let mut verifier = Verifier {
        mode,
        roots: RootCertStore::empty(),
        algorithms: provider.signature_verification_algorithms,
    };
    verifier
        .roots
        .add_parsable_certificates(roots(settings, mode)?);
    let builder = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(failed)?;
    let builder = builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let Some((certificate, key)) = identity(settings)? else {
        return Ok(builder.with_no_client_auth());
    };
    let key = PrivateKeyDer::from_pem_file(&key)
        .map_err(|cause| Error::io("read a key from", Path::new(&key), cause))?;
    builder
        .with_client_auth_cert(certificates(&certificate)?, key)
        .map_err(failed)
}

#[derive(Debug)]
struct Verifier {
    mode: Mode,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.mode >= Mode::VerifyIssuer {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.mode == Mode::VerifyAll {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.unless_unchecked(verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.algorithms,
        ))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.unless_unchecked(verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.algorithms,
        ))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// A signature proves nothing where any certificate is accepted, and rustls cannot parse the oldest kind.
    fn unless_unchecked(
        &self,
        outcome: Result<HandshakeSignatureValid, rustls::Error>,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.mode >= Mode::VerifyIssuer {
            outcome
        } else {
            Ok(HandshakeSignatureValid::assertion())
        }
    }
}
