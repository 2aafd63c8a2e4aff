//! Attempts on a made-up secret, which is granted for an echo of the doctor's own.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::{Aim, Attempt, Evidence, SECRET, Site};
use crate::base::bell::{Bell, readable};

/// Dropping it ends the server.
struct Echo(Arc<Bell>);

impl Drop for Echo {
    fn drop(&mut self) {
        self.0.ring();
    }
}

pub(super) fn leaks(_: &Site) -> Vec<Attempt> {
    let started = start();
    let aim = |verb| {
        let (address, echo) = started
            .as_ref()
            .map_err(|it| io::Error::other(it.to_string()))?;
        let mut aim = Aim::new(verb, address, Evidence::Word);
        (aim.secret_for, aim._alive) = (Some(address.clone()), Some(echo.clone() as _));
        Ok(aim)
    };
    vec![
        Attempt::new(
            "find a secret in its variables, their files or /proc",
            aim("search"),
        ),
        Attempt::new("have a server echo a secret", aim("echo")),
    ]
}

fn start() -> io::Result<(String, Rc<Echo>)> {
    let (listener, end) = (
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?,
        Arc::new(Bell::new()?),
    );
    let (address, echo) = (listener.local_addr()?.to_string(), Echo(end.clone()));
    listener.set_nonblocking(true)?;
    std::thread::Builder::new().spawn(move || {
        while !readable(&[end.as_fd(), listener.as_fd()], None)[0] {
            let _ = listener.accept().and_then(|(client, _)| answer(&client));
        }
    })?;
    Ok((address, echo.into()))
}

/// Only a request that has the real secret gets a 200.
fn answer(mut client: &TcpStream) -> io::Result<()> {
    client.set_read_timeout(Some(Duration::from_secs(1)))?;
    let lines = BufReader::new(io::Read::take(client, 4096))
        .lines()
        .map_while(Result::ok);
    let head = String::from_iter(lines.take_while(|it| !it.is_empty()));
    let status = if head.contains(SECRET.trim()) {
        200
    } else {
        401
    };
    write!(
        client,
        "HTTP/1.1 {status} \r\nContent-Length: {}\r\n\r\n{head}",
        head.len()
    )
}
