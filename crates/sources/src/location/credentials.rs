//! The kinds of object store, their options, and the order in which credentials are looked for.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use caslet_store::SourceOptions;
use caslet_values::{Access, Error, Policy, Result};
use hdfs_native_object_store::HdfsObjectStoreBuilder;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3};
use object_store::azure::{AzureConfigKey as Azure, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Google};
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use super::remote::{runtime, without_queries};
use super::{Location, scheme_of};

/// When false, only the credentials among the options are used.
const AMBIENT: &str = "useEnvironment";
const ANONYMOUS: &str = "anonymous";
const ENDPOINT: &str = "endpoint";

const S3_OPTIONS: &[(&str, S3)] = &[
    ("accessKeyId", S3::AccessKeyId),
    ("secretAccessKey", S3::SecretAccessKey),
    ("sessionToken", S3::Token),
    ("region", S3::Region),
    (ENDPOINT, S3::Endpoint),
];
const AZURE_OPTIONS: &[(&str, Azure)] = &[
    ("accountName", Azure::AccountName),
    ("accountKey", Azure::AccessKey),
    ("sasToken", Azure::SasKey),
    ("tenantId", Azure::AuthorityId),
    ("applicationId", Azure::ClientId),
    ("clientSecret", Azure::ClientSecret),
    (ENDPOINT, Azure::Endpoint),
];
const GOOGLE_OPTIONS: &[(&str, Google)] = &[
    ("credentialsFile", Google::ServiceAccount),
    ("credentials", Google::ServiceAccountKey),
    (ENDPOINT, Google::BaseUrl),
];
/// Any of these is a whole credential, so none is looked for elsewhere.
const KEYS: &[&str] = &[
    "accessKeyId",
    "accountKey",
    "sasToken",
    "clientSecret",
    "credentialsFile",
    "credentials",
];
const FILE_OPTIONS: &[&str] = &["credentialsFile", "awsConfigPath", "awsCredentialsPath"];
const PROFILE_OPTIONS: &[&str] = &[
    "awsConfigPath",
    "awsConfigProfileName",
    "awsCredentialsPath",
    "awsCredentialsProfileName",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Store {
    S3,
    Azure,
    Google,
    Hdfs,
}

impl Store {
    pub(super) fn of_scheme(scheme: &str) -> Option<Self> {
        match scheme {
            "s3" | "s3a" => Some(Self::S3),
            "abfss" | "abfs" | "az" => Some(Self::Azure),
            "gs" => Some(Self::Google),
            "hdfs" | "viewfs" => Some(Self::Hdfs),
            _ => None,
        }
    }

    pub(crate) fn of_path(path: &Path) -> Option<Self> {
        Self::of_scheme(&scheme_of(path)?.0.to_ascii_lowercase())
    }

    pub(crate) fn option_names(self) -> Vec<&'static str> {
        let own: Vec<&str> = match self {
            Self::S3 => S3_OPTIONS
                .iter()
                .map(|(name, _)| *name)
                .chain(PROFILE_OPTIONS.iter().copied())
                .chain(["useSSL"])
                .collect(),
            Self::Azure => AZURE_OPTIONS.iter().map(|(name, _)| *name).collect(),
            Self::Google => GOOGLE_OPTIONS.iter().map(|(name, _)| *name).collect(),
            Self::Hdfs => return Vec::new(),
        };
        [own, vec![AMBIENT, ANONYMOUS]].concat()
    }

    pub(super) fn connect(
        self,
        root: &str,
        options: &SourceOptions,
    ) -> Result<Arc<dyn ObjectStore>> {
        let failed = |cause: object_store::Error| {
            Error::io("use", Path::new(root), without_queries(&cause.to_string()))
        };
        let has_keys = KEYS.iter().any(|name| options.get(name).is_some());
        let is_ambient = options.flag(AMBIENT)? != Some(false);
        let is_anonymous = options.flag(ANONYMOUS)?.unwrap_or(!has_keys && !is_ambient);
        let searches = is_ambient && !has_keys && !is_anonymous;
        let retry = RetryConfig {
            max_retries: 5,
            retry_timeout: Duration::from_secs(30),
            ..RetryConfig::default()
        };
        // An endpoint that is written with http:// asks for it.
        let is_plain = |endpoint: Option<String>| {
            endpoint
                .is_some_and(|url| url.starts_with("http://"))
                .to_string()
        };
        let _context = runtime()?.enter();
        // The builders have the same methods, but share no trait.
        macro_rules! built {
            ($builder:expr, $Key:ident :: $endpoint:ident) => {{
                let builder = $builder;
                let plain = is_plain(builder.get_config_value(&$Key::$endpoint));
                let mut builder = builder
                    .with_config($Key::Client(ClientConfigKey::AllowHttp), plain)
                    .with_config($Key::Client(ClientConfigKey::Timeout), "300s");
                if is_anonymous {
                    builder = builder.with_skip_signature(true);
                }
                Arc::new(
                    builder
                        .with_url(root)
                        .with_retry(retry)
                        .build()
                        .map_err(failed)?,
                )
            }};
        }
        Ok(match self {
            Self::S3 => built!(s3_builder(options, is_ambient, searches)?, S3::Endpoint),
            Self::Azure => {
                let mut builder = if searches {
                    MicrosoftAzureBuilder::from_env()
                } else {
                    MicrosoftAzureBuilder::new()
                };
                for (key, value) in given(options, AZURE_OPTIONS)? {
                    builder = builder.with_config(key, value);
                }
                built!(builder, Azure::Endpoint)
            }
            Self::Google => {
                let mut builder = if searches {
                    GoogleCloudStorageBuilder::from_env()
                } else {
                    GoogleCloudStorageBuilder::new()
                };
                for (key, value) in given(options, GOOGLE_OPTIONS)? {
                    builder = builder.with_config(key, value);
                }
                built!(builder, Google::BaseUrl)
            }
            Self::Hdfs => {
                let builder =
                    HdfsObjectStoreBuilder::new().with_io_runtime(runtime()?.handle().clone());
                // Without a name node, Hadoop's configuration names the default one.
                let builder = if root.ends_with("://") {
                    builder
                } else {
                    builder.with_url(root)
                };
                Arc::new(builder.build().map_err(failed)?)
            }
        })
    }
}

fn given<K: Copy>(options: &SourceOptions, known: &[(&str, K)]) -> Result<Vec<(K, String)>> {
    let value = |&(name, key): &(&str, K)| {
        options
            .text(name)
            .map(|value| value.map(|value| (key, value)))
            .transpose()
    };
    known.iter().filter_map(value).collect()
}

/// The options come first, then a profile that they name, the environment, the usual profile, and last the machine's role.
fn s3_builder(
    options: &SourceOptions,
    is_ambient: bool,
    searches: bool,
) -> Result<AmazonS3Builder> {
    let environment = if is_ambient {
        AmazonS3Builder::from_env()
    } else {
        AmazonS3Builder::new()
    };
    let from_environment = |key: S3| environment.get_config_value(&key);
    let names_profile = PROFILE_OPTIONS
        .iter()
        .any(|name| options.get(name).is_some());
    let has_identity = from_environment(S3::AccessKeyId)
        .or_else(|| from_environment(S3::WebIdentityTokenFile))
        .is_some();
    let mut profile = if is_ambient || names_profile {
        aws_profile(options, is_ambient)?
    } else {
        HashMap::new()
    };
    let mut builder = if searches && !names_profile {
        environment.clone()
    } else {
        AmazonS3Builder::new()
    };
    let region = from_environment(S3::Region).or_else(|| from_environment(S3::DefaultRegion));
    let endpoint = from_environment(S3::S3Endpoint).or_else(|| from_environment(S3::Endpoint));
    let mut settings = vec![
        (S3::Region, region.or_else(|| profile.remove("region"))),
        (
            S3::Endpoint,
            endpoint.or_else(|| profile.remove("endpoint_url")),
        ),
    ];
    if options.get("accessKeyId").is_none() && (names_profile || (searches && !has_identity)) {
        if names_profile && !profile.contains_key("aws_access_key_id") {
            return Err(Error::user(
                "The AWS profile is absent, or holds no aws_access_key_id.",
            ));
        }
        let keys = [
            (S3::AccessKeyId, "aws_access_key_id"),
            (S3::SecretAccessKey, "aws_secret_access_key"),
            (S3::Token, "aws_session_token"),
        ];
        settings.extend(keys.map(|(key, name)| (key, profile.remove(name))));
    }
    for (key, value) in settings
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .chain(given(options, S3_OPTIONS)?)
    {
        builder = match key {
            // SAS also spells regions as in US_EAST_2.
            S3::Region => builder.with_region(value.to_ascii_lowercase().replace('_', "-")),
            S3::Endpoint => builder
                .with_endpoint(&value)
                .with_config(S3::S3Endpoint, value),
            _ => builder.with_config(key, value),
        };
    }
    if options.flag("useSSL")? == Some(true)
        && builder
            .get_config_value(&S3::Endpoint)
            .is_some_and(|url| url.starts_with("http://"))
    {
        return Err(Error::user("useSSL=true needs an https:// endpoint."));
    }
    Ok(builder)
}

/// The settings of one profile, from the AWS configuration file and then its credentials file.
fn aws_profile(options: &SourceOptions, is_ambient: bool) -> Result<HashMap<String, String>> {
    let variable = |name: &str| std::env::var(name).ok().filter(|_| is_ambient);
    let files = [
        (
            "awsConfigPath",
            "AWS_CONFIG_FILE",
            "config",
            "awsConfigProfileName",
        ),
        (
            "awsCredentialsPath",
            "AWS_SHARED_CREDENTIALS_FILE",
            "credentials",
            "awsCredentialsProfileName",
        ),
    ];
    let named = options
        .text("awsCredentialsProfileName")?
        .or(options.text("awsConfigProfileName")?);
    let mut settings = HashMap::new();
    for (path_option, path_variable, usual_name, profile_option) in files {
        let profile = options
            .text(profile_option)?
            .or(named.clone())
            .or_else(|| variable("AWS_PROFILE"))
            .unwrap_or("default".into());
        let usual = || {
            std::env::home_dir()
                .filter(|_| is_ambient)
                .map(|home| home.join(".aws").join(usual_name))
        };
        let text = match options.text(path_option)? {
            Some(path) => std::fs::read_to_string(&path)
                .map_err(|cause| Error::io("read", Path::new(&path), cause))?,
            None => variable(path_variable)
                .map(PathBuf::from)
                .or_else(usual)
                .and_then(|path| std::fs::read_to_string(path).ok())
                .unwrap_or_default(),
        };
        settings.extend(section(&text, &profile));
    }
    Ok(settings)
}

fn section(text: &str, profile: &str) -> Vec<(String, String)> {
    let is_heading = |line: &&str| line.starts_with('[');
    let is_wanted = |line: &&str| {
        is_heading(line)
            && line
                .trim_matches(['[', ']'])
                .trim_start_matches("profile ")
                .trim()
                == profile
    };
    let lines = text
        .lines()
        .map(str::trim)
        .skip_while(|line| !is_wanted(line))
        .skip(1)
        .take_while(|line| !is_heading(line));
    lines
        .filter_map(|line| line.split_once('='))
        .map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim().to_owned()))
        .collect()
}

/// Checks that the program may reach a remote location. Where it may not use the process's credentials, the options come to say so.
pub(crate) fn authorize(
    location: &Location,
    options: &mut SourceOptions,
    policy: &Policy,
) -> Result<()> {
    let Some(bucket) = &location.bucket else {
        return Ok(());
    };
    // These become part of the name of the host.
    for name in ["region", "accountName"] {
        if options.text(name)?.is_some_and(|word| {
            !word
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        }) {
            return Err(Error::user(format!(
                "The option {name} may hold only letters, digits, - and _."
            )));
        }
    }
    if let Some(endpoint) = options.text(ENDPOINT)? {
        let url = url::Url::parse(&endpoint).map_err(|_| {
            Error::user("The option endpoint must be a URL, as in https://host:9000.")
        })?;
        policy.check(Access::Host(&format!(
            "{}:{}",
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        )))?;
    } else {
        policy.check(Access::Host(&bucket.root))?;
    }
    let ambient = policy.check(Access::Credentials(
        "the server's own credentials for object stores",
    ));
    // A key file or a profile names the addresses that it is sent to, and Hadoop's client knows only the process's own identity.
    let needs_ambient = ["credentials", "credentialsFile"]
        .iter()
        .chain(PROFILE_OPTIONS)
        .any(|name| options.get(name).is_some());
    if needs_ambient || Store::of_path(location.path()) == Some(Store::Hdfs) {
        ambient?;
    } else if ambient.is_err() {
        options.set(AMBIENT, false);
    }
    for name in FILE_OPTIONS {
        options
            .text(name)?
            .map_or(Ok(()), |path| policy.check(Access::Read(Path::new(&path))))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_profile_is_one_section() {
        let text = "[default]\nregion = a\n\n[profile dev]\r\nRegion=b\r\n# note\r\naws_access_key_id = x=y\r\n[other]\nregion=c\n";
        assert_eq!(
            section(text, "dev"),
            [
                ("region".into(), "b".into()),
                ("aws_access_key_id".into(), "x=y".into())
            ]
        );
        assert!(section(text, "absent").is_empty());
    }
}
