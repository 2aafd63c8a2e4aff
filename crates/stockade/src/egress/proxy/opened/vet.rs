//! Whether a request may pass, and the one form in which it does.

use hyper::body::Body;
use hyper::header::{
    CONNECTION, CONTENT_LENGTH, HOST, HeaderValue, PROXY_AUTHORIZATION, SEC_WEBSOCKET_EXTENSIONS,
    TRANSFER_ENCODING, UPGRADE,
};
use hyper::{Method, Request, Uri};
use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host, RequestRule, Rules, split_port};

/// By these, some servers take a request for another method, path or host than it has.
#[rustfmt::skip]
const OVERRIDES: &[&str] = &[
    "x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
    "x-forwarded-host",
];

pub(super) fn is_for_websocket<B>(request: &Request<B>) -> bool {
    let upgrade = request.headers().get(UPGRADE);
    upgrade.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"))
}

pub(super) fn target_of<B>(request: &Request<B>) -> &str {
    request.uri().path_and_query().map_or("/", |it| it.as_str())
}

pub(super) fn vet(
    request: &Request<impl Body>,
    to: &Destination,
    rules: &Rules,
) -> Result<(), Denial> {
    let (headers, method) = (request.headers(), request.method());
    let refuse = |what: &str, recovery: &str| {
        Err(Denial::new("request", format!("{what}, to {to}"), &[]).with_recovery(recovery))
    };
    let hosts = || {
        headers
            .get_all(HOST)
            .iter()
            .map(|it| it.to_str().unwrap_or_default())
    };
    let mut claims = hosts().chain(request.uri().authority().map(|it| it.as_str()));
    if hosts().count() > 1 || !claims.all(|it| names(it, to)) || method == Method::CONNECT {
        return refuse(
            "a request for another host",
            "connect to the name that the request is for, and grant that name",
        );
    }
    let mut codings = headers.get_all(TRANSFER_ENCODING).iter();
    if codings
        .next()
        .is_some_and(|it| !it.as_bytes().eq_ignore_ascii_case(b"chunked"))
        || codings.next().is_some()
    {
        return refuse(
            "a request whose length is ambiguous",
            "send it with one length, or chunked",
        );
    }
    if rules.requests_to(to).next().is_none() {
        return Ok(());
    }
    let is_override =
        |name: &&hyper::header::HeaderName| OVERRIDES.contains(&&*name.as_str().replace('_', "-"));
    if let Some(name) = headers.keys().find(is_override) {
        return refuse(
            &format!("a request with {name}"),
            "leave that header out, or drop the rules for this host",
        );
    }
    // A server that expects no body takes it for the next request, which nobody has vetted.
    if method.is_safe() && !request.body().is_end_stream() {
        return refuse(
            &format!("a {method} with a body"),
            "send no body, or drop the rules for this host",
        );
    }
    let (method, target) = (
        Some(method.as_str()).filter(|_| !is_for_websocket(request)),
        target_of(request),
    );
    if rules.requests_to(to).any(|it| it.matches(method, target)) {
        return Ok(());
    }
    let subject = format!(
        "{:.32} {to}{:.200}",
        method.unwrap_or("WebSocket"),
        request.uri().path()
    );
    Err(Denial::new(
        "request",
        subject,
        &[
            "--allow-request",
            &RequestRule::text_for(method, to, target),
        ],
    ))
}

fn names(claim: &str, to: &Destination) -> bool {
    let is_same = |host: Host| host.is_same_as(&to.host);
    split_port(claim).is_some_and(|(host, port)| {
        port.is_none_or(|it| it == to.port) && Host::parse(host).is_some_and(is_same)
    })
}

/// Leaves a vetted request with one host, one length, and no upgrade but to a WebSocket.
pub(super) fn tidy<B>(
    request: &mut Request<B>,
    to: &Destination,
    scheme: &str,
    is_second: bool,
) -> Option<()> {
    let in_header = request.headers().get(HOST).and_then(|it| it.to_str().ok());
    let host = request
        .uri()
        .authority()
        .map(|it| it.as_str())
        .or(in_header);
    let host = host.map_or(to.to_string(), Into::into);
    let mut uri = Uri::builder().path_and_query(target_of(request));
    if is_second {
        uri = uri.scheme(scheme).authority(&*host);
    }
    *request.uri_mut() = uri.build().ok()?;

    let is_upgrade = is_for_websocket(request) && !is_second;
    let headers = request.headers_mut();
    let closes = headers
        .get(CONNECTION)
        .is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"close"));
    // A compressed message could not be searched.
    for name in [
        CONNECTION,
        UPGRADE,
        PROXY_AUTHORIZATION,
        SEC_WEBSOCKET_EXTENSIONS,
    ] {
        headers.remove(name);
    }
    headers.remove("proxy-connection");
    if headers.contains_key(TRANSFER_ENCODING) {
        headers.remove(CONTENT_LENGTH);
    }
    match is_second {
        true => headers.remove(HOST),
        false => headers.insert(HOST, host.parse().ok()?),
    };
    if is_upgrade {
        headers.insert(UPGRADE, HeaderValue::from_static("websocket"));
        headers.insert(CONNECTION, HeaderValue::from_static("Upgrade"));
    } else if closes {
        headers.insert(CONNECTION, HeaderValue::from_static("close"));
    }
    Some(())
}
