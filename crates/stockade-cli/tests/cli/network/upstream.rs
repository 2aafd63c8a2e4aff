//! A caller who is behind an HTTP proxy.

use std::io::{BufReader, Write};

use super::server::{Server, read_head};
use super::{grant, refs};
use crate::support::{Ran, SECRET, World};

/// `me:` and the decoy, in Base64.
const CREDENTIALS: &str = "Basic bWU6ZGVjb3ktNWVjcmU3";

/// A proxy that answers for every server itself.
fn callers_proxy() -> Server {
    Server::with(|mut client, log| {
        let mut reader = BufReader::new(client.try_clone()?);
        while let Some(head) = read_head(&mut reader) {
            log.add(&head);
            client.write_all(match head.starts_with("CONNECT") {
                true => b"HTTP/1.1 200 OK\r\n\r\n",
                false => {
                    b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 8\r\n\r\nproxied\n"
                }
            })?;
        }
        Ok(())
    })
}

fn behind(world: &World, proxy: &Server, exempt: &str, port: u16, line: &str) -> Ran {
    let url = format!("http://me:{SECRET}@127.0.0.1:{}", proxy.port);
    let run = world.shell(
        &refs(&grant(port)),
        &line.replace("PORT", &port.to_string()),
    );
    run.env("http_proxy", &url)
        .env("HTTPS_PROXY", &url)
        .env("NO_PROXY", exempt)
        .run()
}

on_both_backends!(granted_traffic_goes_through_it_and_its_password_stays_outside);
fn granted_traffic_goes_through_it_and_its_password_stays_outside(world: &World) {
    let server = Server::files(&world.outside);
    for (how, first_word) in [
        ("", "GET"),
        ("--noproxy '*'", "GET"),
        ("-p", "CONNECT"),
        ("-X TRACE", "CONNECT"),
    ] {
        let proxy = callers_proxy();
        let line = format!("env; cat /proc/*/environ; curl -fsSv {how} http://good.test:PORT/");
        let ran = behind(world, &proxy, "", server.port, &line).succeeds();
        ran.stdout_has("proxied")
            .never_shows(SECRET)
            .never_shows(CREDENTIALS);
        let heard = proxy.heard();
        assert!(heard.starts_with(first_word), "{heard}");
        assert_eq!(heard.matches(CREDENTIALS).count(), 1, "{heard}");
    }
    assert_eq!(server.heard(), "");
}

as_unprivileged!(it_is_asked_only_for_what_is_granted_and_not_exempt);
fn it_is_asked_only_for_what_is_granted_and_not_exempt(world: &World) {
    let (proxy, port) = (callers_proxy(), Server::files(&world.outside).port);
    behind(world, &proxy, "", port, "curl -fsS http://other.test:PORT/").fails();
    behind(
        world,
        &proxy,
        ".test",
        port,
        "curl -fsS http://good.test:PORT/",
    )
    .prints("hello\n");
    assert_eq!(proxy.heard(), "");

    let second = r"GET http://other.test/ HTTP/1.1\r\n\r\n";
    let send = format!(r#"printf "GET / HTTP/1.1\r\n\r\n{second}" >&3"#);
    let line = format!("bash -c 'exec 3<>/dev/tcp/good.test/PORT; {send}; grep -m1 proxied <&3'");
    behind(world, &proxy, "", port, &line).succeeds();
    assert!(!proxy.heard().contains("other.test"));
}
