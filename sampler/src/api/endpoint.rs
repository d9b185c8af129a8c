//! Where requests go, and with which key.

use reqwest::header::{HeaderMap, HeaderValue};
use skillodds_suites::Problem;
use url::{Host, Url};

use super::Protocol;
use crate::secrets::{ANTHROPIC_KEY, OPENAI_KEY, variable};

pub(crate) struct Provider {
    pub(crate) key_variable: &'static str,
    url_variable: &'static str,
    default_url: &'static str,
    /// The header that carries the key, and what comes before the key in it.
    key_header: (&'static str, &'static str),
    headers: &'static [(&'static str, &'static str)],
}

pub(super) const ANTHROPIC: Provider = Provider {
    key_variable: ANTHROPIC_KEY,
    url_variable: "ANTHROPIC_BASE_URL",
    default_url: "https://api.anthropic.com",
    key_header: ("x-api-key", ""),
    headers: &[("anthropic-version", "2023-06-01")],
};

pub(super) const OPENAI: Provider = Provider {
    key_variable: OPENAI_KEY,
    url_variable: "OPENAI_BASE_URL",
    default_url: "https://api.openai.com/v1",
    key_header: ("authorization", "Bearer "),
    headers: &[],
};

pub(crate) struct Endpoint {
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    has_key: bool,
}

impl Endpoint {
    pub(super) fn new(protocol: &dyn Protocol, base_url: Option<&str>) -> Result<Self, Problem> {
        let provider = protocol.provider();
        let base = base_url.map(str::to_owned).or_else(|| variable(provider.url_variable));
        let url = request_url(base.as_deref().unwrap_or(provider.default_url), protocol.path())?;

        let mut headers = HeaderMap::new();
        for &(name, value) in provider.headers {
            headers.insert(name, HeaderValue::from_static(value));
        }
        // An answer from a gateway's cache would be counted as a fresh trial.
        headers.insert("cache-control", HeaderValue::from_static("no-cache"));
        let name = provider.key_variable;
        let key = variable(name);
        if let Some(key) = &key {
            let (header, prefix) = provider.key_header;
            let mut value = HeaderValue::from_str(&format!("{prefix}{key}")).map_err(|_| {
                Problem::error(
                    format!("{name} holds a character that no key has"),
                    "copy the key again",
                )
            })?;
            value.set_sensitive(true);
            headers.insert(header, value);
        } else if Url::parse(provider.default_url).is_ok_and(|default| default.host() == url.host())
        {
            let help =
                format!("export {name}, or give `--base-url` for a server that needs no key");
            return Err(Problem::error(format!("{name} is not set"), help));
        }
        Ok(Self { url, headers, has_key: key.is_some() })
    }

    /// Without the user name, password or query, any of which may be a secret.
    pub(crate) fn shown(&self) -> String {
        format!("{}{}", self.url.origin().ascii_serialization(), self.url.path())
    }

    pub(crate) fn exposes_key(&self) -> bool {
        self.has_key && self.url.scheme() == "http" && !is_loopback(self.url.as_str())
    }
}

/// Whether the URL names this machine.
pub fn is_loopback(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    })
}

/// People give the base with or without `/v1`, and sometimes the whole URL.
fn request_url(base: &str, path: &str) -> Result<Url, Problem> {
    let mut url = Url::parse(base.trim())
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()))
        .ok_or_else(|| {
            Problem::error(
                "the base URL is not an http or https URL",
                "write it as `http://localhost:8080/v1`",
            )
        })?;
    let given = url.path().trim_end_matches('/');
    let prefix = given.strip_suffix(path).unwrap_or(given);
    // Anthropic's bases leave the version out, and OpenAI's have it unless they are a bare host.
    let lacks_version = prefix.is_empty() || (path == "/messages" && !prefix.ends_with("/v1"));
    let whole = if given.ends_with(path) {
        given.to_owned()
    } else {
        format!("{prefix}{}{path}", if lacks_version { "/v1" } else { "" })
    };
    url.set_path(&whole);
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_base_works_however_it_is_written() {
        for (base, path, expected) in [
            ("http://localhost:1", "/messages", "/v1/messages"),
            ("http://localhost:1/v1/", "/messages", "/v1/messages"),
            ("http://localhost:1/anthropic", "/messages", "/anthropic/v1/messages"),
            ("http://localhost:1/v1/messages", "/messages", "/v1/messages"),
            ("http://localhost:1/", "/responses", "/v1/responses"),
            (
                "http://localhost:1/v1beta/openai",
                "/chat/completions",
                "/v1beta/openai/chat/completions",
            ),
        ] {
            assert_eq!(request_url(base, path).unwrap().path(), expected);
        }
        assert!(request_url("localhost:8080", "/responses").is_err());
    }

    #[test]
    fn only_this_machine_is_loopback() {
        assert!(
            ["http://localhost:1", "http://127.0.0.2", "http://[::1]/v1"]
                .into_iter()
                .all(is_loopback)
        );
        assert!(
            !["http://localhost.example", "http://127.0.0.1@x.example", "x"]
                .into_iter()
                .any(is_loopback)
        );
    }
}
