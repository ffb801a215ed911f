//! PROC HTTP.

use std::io::{Read, Write};
use std::time::Duration;

use caslet_syntax::Cursor;
use caslet_values::host::FileName;
use caslet_values::{Error, Host, Result};
use reqwest::header::{HeaderName, HeaderValue};

use crate::Session;
use crate::filerefs::web::{Request, parse_url};
use crate::procs::{OptionList, Options, ProcStep, Procedure};

const OPTIONS: OptionList = OptionList {
    flags: &[
        "AUTH_BASIC",
        "FOLLOWLOC|FOLLOW",
        "HEADEROUT_OVERWRITE",
        "NOFOLLOWLOC|NOFOLLOW",
        "NO_COOKIES|NOCOOKIES",
    ],
    values: &[
        "CT",
        "HEADERIN",
        "HEADEROUT",
        "IN",
        "METHOD",
        "OAUTH_BEARER",
        "OUT",
        "PROXYHOST",
        "PROXYPORT",
        "QUERY",
        "TIMEOUT",
        "URL",
        "WEBPASSWORD",
        "WEBUSERNAME",
    ],
    skipped: &[
        "AUTH_ANY",
        "CLEAR_CACHE",
        "CLEAR_CONN_CACHE",
        "CLEAR_COOKIES",
        "EXPECT_100_CONTINUE",
        "NO_CONN_CACHE",
        "VERBOSE",
    ],
    unsupported: &[
        "AUTH_NEGOTIATE",
        "AUTH_NONE",
        "AUTH_NTLM",
        "HTTP_TOKENAUTH",
        "PROXYPASSWORD",
        "PROXYUSERNAME",
        "WEBAUTHDOMAIN",
    ],
    ..OptionList::NONE
};

pub(super) const PROCEDURE: Procedure =
    Procedure::new("HTTP", &OPTIONS, &["DEBUG", "HEADERS"], run);

fn fileref(name: &str) -> FileName {
    FileName::Fileref {
        name: name.to_owned(),
        member: None,
    }
}

fn broken(cause: std::io::Error) -> Error {
    Error::user(format!("PROC HTTP could not pass its data on: {cause}."))
}

/// Quoted text, or the content of a fileref.
fn content(session: &Session, options: &Options, name: &str) -> Result<Option<Vec<u8>>> {
    let Some(mut cursor) = options.cursor(name) else {
        return Ok(None);
    };
    if cursor.at("sas_services") || cursor.is_ahead(1, "(") {
        return Err(Error::unsupported(format_args!(
            "{name}={} in PROC HTTP",
            cursor.name()?.to_uppercase()
        )));
    }
    let mut bytes = Vec::new();
    match cursor.eat_quoted() {
        Some(text) => bytes.extend_from_slice(text),
        None => {
            _ = session
                .read_file(&fileref(cursor.name()?))?
                .read_to_end(&mut bytes)
                .map_err(broken)?
        }
    }
    Ok(Some(bytes))
}

/// `"name"="value"`, any number of times.
fn pairs(cursor: &mut Cursor<'_>) -> Result<Vec<(String, String)>> {
    let mut pairs = Vec::new();
    while !cursor.at_end() {
        let name = cursor.quoted()?;
        cursor.expect("=")?;
        pairs.push((name, cursor.quoted()?));
        cursor.eat(",");
    }
    Ok(pairs)
}

fn request(session: &Session, options: &Options, stated: Vec<(String, String)>) -> Result<Request> {
    let text = |name| {
        Ok::<_, Error>(
            content(session, options, name)?
                .map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()),
        )
    };
    let body = content(session, options, "IN")?;
    let lines = text("HEADERIN")?.unwrap_or_default();
    let mut headers: Vec<_> = lines
        .lines()
        .filter_map(|line| line.split_once(':'))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    headers.extend(stated);
    // A request has one type and one login, so a header that is spelled out replaces the option.
    let mut add = |name: &str, value: Option<String>| {
        let is_stated = headers
            .iter()
            .any(|(known, _)| known.trim().eq_ignore_ascii_case(name));
        headers.extend(
            value
                .filter(|_| !is_stated)
                .map(|value| (name.to_owned(), value)),
        );
    };
    add(
        "Content-Type",
        options.text("CT").or_else(|| {
            body.as_ref()
                .map(|_| "application/x-www-form-urlencoded".to_owned())
        }),
    );
    add(
        "Authorization",
        text("OAUTH_BEARER")?.map(|token| format!("Bearer {token}")),
    );
    if options
        .text("WEBPASSWORD")
        .is_some_and(|password| password.to_uppercase().starts_with("{SAS"))
    {
        return Err(Error::unsupported(
            "a WEBPASSWORD= that PROC PWENCODE has encoded",
        ));
    }
    let header = |(name, value): &(String, String)| {
        let parsed = HeaderName::try_from(name.trim())
            .ok()
            .zip(HeaderValue::try_from(value.trim()).ok());
        parsed.ok_or_else(|| {
            Error::user(format!(
                "The header {name} has a character that HTTP does not allow."
            ))
        })
    };
    let method = options
        .text("METHOD")
        .unwrap_or_else(|| if body.is_some() { "POST" } else { "GET" }.to_owned());
    let proxy = |host: String| {
        let (scheme, port) = (
            if host.contains("://") { "" } else { "http://" },
            options.text("PROXYPORT"),
        );
        parse_url(&format!(
            "{scheme}{host}{}",
            port.map(|port| format!(":{port}")).unwrap_or_default()
        ))
    };
    Ok(Request {
        method: method
            .to_uppercase()
            .parse()
            .map_err(|_| Error::user(format!("{method} is not a method of HTTP.")))?,
        headers: headers.iter().map(header).collect::<Result<_>>()?,
        body,
        login: options
            .text("WEBUSERNAME")
            .map(|user| (user, options.text("WEBPASSWORD").unwrap_or_default())),
        proxy: options.text("PROXYHOST").map(proxy).transpose()?,
        timeout: options
            .count("TIMEOUT")?
            .filter(|&seconds| seconds > 0)
            .map(|seconds| Duration::from_secs(seconds.min(u32::MAX.into()))),
        stops_at_redirect: options.has("NOFOLLOWLOC"),
    })
}

fn run(session: &Session, step: &mut ProcStep<'_>) -> Result<()> {
    let set_status = |code: &str, phrase: &str| {
        let set = |name, value: &str| {
            session.set_macro_variable(
                name,
                value.as_bytes(),
                caslet_values::host::MacroScope::Global,
            )
        };
        set("SYS_PROCHTTP_STATUS_CODE", code)
            .and_then(|()| set("SYS_PROCHTTP_STATUS_PHRASE", phrase))
    };
    let mut headers = Vec::new();
    for statement in step.statements()? {
        let cursor = &mut statement.cursor();
        if cursor.eat("headers") {
            headers.extend(pairs(cursor)?);
        } else {
            session.note_skipped("The DEBUG statement");
        }
    }
    set_status("", "")?;
    let options = &step.options;
    let Some(url) = options.text("URL") else {
        return Err(Error::user("PROC HTTP needs URL=."));
    };
    let mut url = parse_url(&url)?;
    if let Some(mut query) = options.cursor("QUERY") {
        url.query_pairs_mut()
            .extend_pairs(pairs(&mut query.parenthesized()?)?);
    }
    let mut response = session.send(url, request(session, options, headers)?)?;
    let (status, version) = (response.status(), response.version());
    if let Some(name) = options.text("HEADEROUT") {
        let mut text = format!("{version:?} {status}\r\n").into_bytes();
        for (name, value) in response.headers() {
            // The library gives names in lower case, and programs look for them as servers usually write them.
            let words = name.as_str().split_inclusive('-');
            text.extend(words.flat_map(|word| {
                word[..1]
                    .to_uppercase()
                    .into_bytes()
                    .into_iter()
                    .chain(word[1..].bytes())
            }));
            text.extend([b": ", value.as_bytes(), b"\r\n"].concat());
        }
        let mut out = session.write_file(&fileref(&name), false)?;
        out.write_all(&text)
            .and_then(|()| out.flush())
            .map_err(broken)?;
    }
    if let Some(name) = options.text("OUT") {
        let mut out = session.write_file(&fileref(&name), false)?;
        while std::io::copy(&mut response.by_ref().take(1 << 20), &mut out).map_err(broken)? > 0 {
            session.engine.cancel.check()?;
        }
        out.flush().map_err(broken)?;
    }
    session.note(status.to_string());
    set_status(
        status.as_str(),
        status.canonical_reason().unwrap_or_default(),
    )
}
