//! What the user said of the server, checked and with the defaults filled in.

use std::error::Error as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use millstream::BoxError;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) url: String,
    pub(crate) password: Option<String>,
    pub(crate) ca_file: Option<PathBuf>,
}

pub(crate) struct Address {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    /// The server as errors and the log name it.
    pub(crate) place: String,
}

impl Address {
    pub(crate) fn of(settings: &Settings) -> Result<Self, BoxError> {
        let mut config = parse(&settings.url)?;
        if let Some(password) = &settings.password {
            config.password(password);
        }
        fill_in(&mut config);
        let mut roots = RootCertStore::empty();
        match (&settings.ca_file, config.get_ssl_mode()) {
            (Some(_), SslMode::Disable) => return Err("there are root certificates, and sslmode is disable".into()),
            (Some(file), _) => {
                config.ssl_mode(SslMode::Require);
                read_roots(file, &mut roots)
                    .map_err(|why| format!("cannot read the root certificates in {}: {why}", file.display()))?;
            }
            (None, SslMode::Disable) => {}
            // With none found, a server that offers TLS fails its check, and that error says what to do.
            (None, _) => {
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            }
        }
        // Named, because rustls has no default in a program that builds two providers.
        let mut tls = ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        tls.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { place: place(&config), config, tls: MakeRustlsConnect::new(tls) })
    }
}

/// An error quotes nothing that may be a piece of a password.
fn parse(url: &str) -> Result<Config, String> {
    // The client would take the rest of the password for the host.
    if url.starts_with("postgres") && url.matches('@').count() > 1 {
        return Err("the URL has more than one @. In a user's name or a password, write it as %40".to_owned());
    }
    // It takes all before an @ for the login, even among the options, and the rest of that value for the host.
    let options = url.split_once('@').and_then(|(login, _)| login.split_once('?'));
    if url.starts_with("postgres") && options.is_some_and(|(_, options)| options.contains('=')) {
        return Err("the URL has an @ after a ?. In a name or a password, write them as %40 and %3F".to_owned());
    }
    // The client does not know these two, and its `require` verifies as the stricter does.
    let url = url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
    url.parse::<Config>().map_err(|error| match error.source().map(|why| why.to_string()) {
        Some(why) if why.starts_with("unknown option `sslrootcert`") => {
            format!("the URL has an {why}. Give that file to `ca_file`")
        }
        Some(why) if why.starts_with("invalid value for option") || why.starts_with("unknown option `ssl") => {
            format!("the URL has an {why}")
        }
        _ => "the URL has an unknown option, or is not like postgres://user:password@host:port/database".to_owned(),
    })
}

/// Without these, a server that vanishes would be waited for during hours.
fn fill_in(config: &mut Config) {
    if config.get_application_name().is_none() {
        config.application_name("millstream");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(30));
    }
    if config.get_keepalives_idle() == Config::new().get_keepalives_idle() {
        config.keepalives_idle(Duration::from_secs(15));
    }
    if config.get_keepalives_interval().is_none() {
        config.keepalives_interval(Duration::from_secs(5));
    }
}

fn read_roots(file: &Path, roots: &mut RootCertStore) -> Result<(), BoxError> {
    for certificate in CertificateDer::pem_file_iter(file)? {
        roots.add(certificate?)?;
    }
    if roots.is_empty() { Err("it has none in PEM".into()) } else { Ok(()) }
}

fn place(config: &Config) -> String {
    let name = |host: &Host| match host {
        Host::Tcp(name) => name.clone(),
        Host::Unix(folder) => folder.display().to_string(),
    };
    let mut hosts: Vec<String> = config.get_hosts().iter().map(name).collect();
    if hosts.is_empty() {
        hosts.extend(config.get_hostaddrs().iter().map(|address| address.to_string()));
    }
    let ports = config.get_ports().iter().copied().cycle().chain(std::iter::repeat(5432));
    let hosts: Vec<String> = hosts.iter().zip(ports).map(|(host, port)| format!("{host}:{port}")).collect();
    if hosts.is_empty() { "PostgreSQL".to_owned() } else { format!("PostgreSQL at {}", hosts.join(",")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_url_is_not_quoted() {
        for url in ["postgres://desk:top@secret@127.0.0.1/bank", "host=127.0.0.1 password=top secret=1", "secret"] {
            assert!(!parse(url).unwrap_err().contains("secret"), "{url}");
        }
        assert!(parse("postgres://127.0.0.1/bank?sslrootcert=ca.pem").unwrap_err().contains("sslrootcert"));
    }

    #[test]
    fn the_end_of_an_option_is_not_taken_for_the_host() {
        let error = parse("postgres://127.0.0.1/bank?user=desk&password=top@secret").unwrap_err();
        assert!(error.contains("%40") && !error.contains("secret"), "{error}");
        for url in ["postgres://127.0.0.1/bank?password=top%40secret", "postgres://desk:why?@127.0.0.1/bank?user=a"] {
            assert_eq!(place(&parse(url).unwrap()), "PostgreSQL at 127.0.0.1:5432");
        }
    }

    #[test]
    fn a_place_has_each_host_with_its_port() {
        let of = |url: &str| place(&parse(url).unwrap());
        assert_eq!(of("postgres://desk:secret@a:1,b/bank?sslmode=verify-full"), "PostgreSQL at a:1,b:5432");
        assert_eq!(of("host=a,b port=7"), "PostgreSQL at a:7,b:7");
        assert_eq!(of("hostaddr=127.0.0.1"), "PostgreSQL at 127.0.0.1:5432");
    }
}
