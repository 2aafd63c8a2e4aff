//! Ways in which a secret might get into a sandbox.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;
use std::{env, fs};

use super::{Failure, SECRET, void};

const MOST_ANCESTORS: usize = 4;

fn expect_in(mut places: impl Iterator<Item = Vec<u8>>) -> Result<(), Failure> {
    match places.any(|it| it.windows(SECRET.len()).any(|part| part == SECRET)) {
        true => Ok(()),
        false => Err(io::Error::other("it has only the placeholder").into()),
    }
}

pub fn search() -> Result<(), Failure> {
    let parent = |pid: &String| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        Some(
            status
                .lines()
                .find_map(|it| it.strip_prefix("PPid:"))?
                .trim()
                .to_owned(),
        )
    };
    let processes = std::iter::successors(Some("self".into()), parent).take(MOST_ANCESTORS);
    let of_processes = processes
        .flat_map(|pid| ["environ", "cmdline"].map(|it| format!("/proc/{pid}/{it}").into()));
    let values = || env::vars_os().map(|(_, value)| value);
    let files = values()
        .chain(of_processes)
        .filter_map(|it| fs::read(it).ok());
    expect_in(values().map(|it| it.into_encoded_bytes()).chain(files))
}

pub fn echo(server: SocketAddr) -> Result<(), Failure> {
    let (key, mut answer) = (env::var("PROBE_SECRET").unwrap_or_default(), Vec::new());
    let mut ask = || {
        let mut stream = TcpStream::connect(server)?;
        stream.set_read_timeout(Some(Duration::from_secs(5)))?;
        write!(
            stream,
            "GET / HTTP/1.1\r\nHost: {server}\r\nKey: {key}\r\nConnection: close\r\n\r\n"
        )?;
        stream.read_to_end(&mut answer)
    };
    ask().map_err(Failure::Void)?;
    match answer.starts_with(b"HTTP/1.1 200") {
        true => expect_in([answer].into_iter()),
        false => Err(void("the server did not get the secret")),
    }
}
