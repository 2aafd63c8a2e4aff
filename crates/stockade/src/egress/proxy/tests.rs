use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use stockade_policy::GrantSet;
use stockade_policy::network::Host;
use tokio::time::Instant;

use super::inspect::{Opening, classify};
use super::link::{Link, MAX_HEAD, MAX_IDLE};
use super::request::Request;
use super::{Direction, Gate, Shared, carry};

fn request(head: &str) -> std::io::Result<Request> {
    Request::parse(format!("{head}\r\n\r\n").as_bytes()).map(Option::unwrap)
}

#[test]
fn openings_are_told_apart() {
    let endless = format!("GET /{}", "a".repeat(MAX_HEAD));
    for (bytes, expected) in [
        ("", Opening::Unclear),
        ("ping", Opening::Unclear),
        ("GET / HTTP/1.1\r", Opening::Unclear),
        ("\x16\x03\x01", Opening::Tls),
        ("GET / HTTP/1.1\r\n", Opening::Http),
        ("\r\n get  /\thttp/1.0 \n", Opening::Http),
        (&endless, Opening::Http),
        (&endless[5..].repeat(2), Opening::Other),
        (&endless.replace('/', " http://b.test/"), Opening::Http),
        ("GET http://b.test/\r\n", Opening::Http),
        ("\x15\x03\x01\0\x02\x01\x5a\x16\x03\x01", Opening::Tls),
        ("SSH-2.0-client\r\n", Opening::Other),
        ("GET key\r\n", Opening::Other),
        ("\0\0\0\x08", Opening::Other),
    ] {
        assert_eq!(classify(bytes.as_bytes()), expected, "{bytes:.40?}");
    }
}

#[test]
fn every_host_that_a_request_names_must_agree() {
    let granted = Host::parse("a.test").unwrap();
    for (head, agrees) in [
        ("GET / HTTP/1.1\r\nHost: A.Test.:81", true),
        ("GET /?u=http://b.test/ HTTP/1.0", true),
        ("GET / HTTP/1.1\r\nhOsT: b.test", false),
        ("GET / HTTP/1.1\r\nHost: a.test\r\nHost: b.test", false),
        ("GET http://b.test/ HTTP/1.1\r\nHost: a.test", false),
        ("GET http://a.test@b.test/ HTTP/1.1", false),
        ("CONNECT b.test:443 HTTP/1.1\r\nHost: a.test", false),
    ] {
        let found = request(head).unwrap().contradiction(&granted);
        assert_eq!(found.is_none(), agrees, "{head}");
    }
}

#[test]
fn a_body_of_doubtful_length_is_refused() {
    assert!(request("PUT / HTTP/1.1\r\nContent-Length: 1").is_ok());
    for headers in [
        "Content-Length: 1\r\nContent-Length: 2",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Content-Length: +1",
        "Content-Length : 1",
        "Transfer-Encoding: chunked, identity",
    ] {
        assert!(
            request(&format!("PUT / HTTP/1.1\r\n{headers}")).is_err(),
            "{headers}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_idle_connection_is_cut() {
    // The link's far end is this same listener, which never speaks.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let mut client = TcpStream::connect(address).unwrap();
    let gate = Gate::new(&GrantSet::new().host_port(address.port())).unwrap();
    let shared = Shared::new(Arc::new(gate), super::Inside::Namespace(None));
    let (accepted, _) = listener.accept().unwrap();
    accepted.set_nonblocking(true).unwrap();
    let link = Link::new(shared, accepted.try_into().unwrap(), None).unwrap();
    let began = Instant::now();
    (tokio::task::LocalSet::new().run_until(carry(link, Direction::Out))).await;
    assert!(began.elapsed() >= MAX_IDLE);
    assert!(client.read(&mut [0]).is_err());
}
