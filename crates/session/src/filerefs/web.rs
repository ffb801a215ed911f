//! Requests for FILENAME URL and PROC HTTP. Each host on the way passes the policy check.

use std::time::Duration;

use caslet_values::{Access, Error, Result, root_cause};
use reqwest::blocking::{Client, Response};
use reqwest::header::{self, HeaderMap};
use reqwest::{Method, StatusCode, Url};

use crate::Session;

const MAX_REDIRECTS: usize = 20;

#[derive(Default)]
pub(crate) struct Request {
    pub method: Method,
    pub headers: HeaderMap,
    pub body: Option<Vec<u8>>,
    /// A user and a password.
    pub login: Option<(String, String)>,
    pub proxy: Option<Url>,
    pub timeout: Option<Duration>,
    pub stops_at_redirect: bool,
}

pub(crate) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| Error::user("A URL must be valid, and start with http:// or https://."))
}

/// Messages show no more than this, since the rest of a URL may hold a secret.
fn host_of(url: &Url) -> String {
    format!(
        "{}:{}",
        url.host_str().unwrap_or_default(),
        url.port_or_known_default().unwrap_or_default()
    )
}

fn failed(url: &Url, cause: reqwest::Error) -> Error {
    Error::user(format!(
        "The request to {} failed: {}.",
        host_of(url),
        root_cause(&cause.without_url())
    ))
}

impl Session {
    pub(crate) fn send(&self, mut url: Url, mut request: Request) -> Result<Response> {
        let mut client = Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(request.timeout);
        client = client.user_agent(concat!("caslet/", env!("CARGO_PKG_VERSION")));
        if let Some(proxy) = &request.proxy {
            self.allow(Access::Host(&host_of(proxy)))?;
            client = client
                .proxy(reqwest::Proxy::all(proxy.clone()).map_err(|cause| failed(proxy, cause))?);
        }
        let client = client.build().map_err(|cause| failed(&url, cause))?;
        for _ in 0..=MAX_REDIRECTS {
            self.engine.cancel.check()?;
            self.allow(Access::Host(&host_of(&url)))?;
            let mut next = client
                .request(request.method.clone(), url.clone())
                .headers(request.headers.clone());
            if let Some((user, password)) = &request.login {
                next = next.basic_auth(user, Some(password));
            }
            if let Some(body) = &request.body {
                next = next.body(body.clone());
            }
            let response = next.send().map_err(|cause| failed(&url, cause))?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .and_then(|location| url.join(location.to_str().ok()?).ok());
            let Some(location) = location
                .filter(|_| response.status().is_redirection() && !request.stops_at_redirect)
            else {
                return Ok(response);
            };
            if location.origin() != url.origin() {
                // Any header may be a key.
                request.login = None;
                let kept = [header::ACCEPT, header::CONTENT_TYPE].into_iter();
                request.headers = kept
                    .filter_map(|name| Some((name.clone(), request.headers.get(name)?.clone())))
                    .collect();
            }
            if !matches!(
                response.status(),
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT
            ) && request.method != Method::HEAD
            {
                (request.method, request.body) = (Method::GET, None);
            }
            url = parse_url(location.as_str())?;
        }
        Err(Error::resource(format!(
            "The request was redirected more than {MAX_REDIRECTS} times."
        )))
    }

    pub(super) fn download(&self, url: &str, login: Option<(String, String)>) -> Result<Response> {
        let url = parse_url(url)?;
        let response = self.send(
            url.clone(),
            Request {
                login,
                ..Request::default()
            },
        )?;
        if response.status().is_success() {
            return Ok(response);
        }
        Err(Error::user(format!(
            "{} answered with the status {}.",
            host_of(&url),
            response.status()
        )))
    }
}
