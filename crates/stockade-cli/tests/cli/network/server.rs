//! Loopback servers that record what reaches them.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// Its threads end with the test's process.
pub struct Server {
    pub port: u16,
    log: Log,
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<String>>);

impl Log {
    pub fn add(&self, text: &str) {
        *self.0.lock().unwrap() += text;
    }
}

impl Server {
    pub fn with(
        serve: impl Fn(TcpStream, &Log) -> io::Result<()> + Clone + Send + 'static,
    ) -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        rustix::net::listen(&listener, 2048).unwrap();
        let server = Server {
            port: listener.local_addr().unwrap().port(),
            log: Log::default(),
        };
        let log = server.log.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (serve, log) = (serve.clone(), log.clone());
                std::thread::spawn(move || serve(client, &log));
            }
        });
        server
    }

    /// Sends back whatever it gets.
    pub fn echo() -> Server {
        Server::with(|client, _| io::copy(&mut &client, &mut &client).map(drop))
    }

    /// Logs all that a client sends, as it arrives, and says nothing.
    pub fn sink() -> Server {
        Server::with(|mut client, log| {
            let mut bytes = [0; 4096];
            while let count @ 1.. = client.read(&mut bytes)? {
                log.add(&String::from_utf8_lossy(&bytes[..count]));
            }
            Ok(())
        })
    }

    /// Serves the files beneath `root` over HTTP, and `hello` at `/`.
    pub fn files(root: &str) -> Server {
        let root = PathBuf::from(root);
        Server::with(move |client, log| {
            let mut reader = BufReader::new(&client);
            while let Some(head) = read_head(&mut reader) {
                log.add(&head);
                let (status, body) = match head.split([' ', '?']).nth(1).unwrap() {
                    "/" => (200, "hello\n".into()),
                    path => std::fs::read(root.join(&path[1..]))
                        .map_or((404, vec![]), |body| (200, body)),
                };
                let head = format!(
                    "HTTP/1.1 {status} -\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                (&client).write_all(&[head.into_bytes(), body].concat())?;
            }
            Ok(())
        })
    }

    pub fn heard(&self) -> String {
        self.log.0.lock().unwrap().clone()
    }
}

pub fn read_head(reader: &mut impl BufRead) -> Option<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        reader
            .read_line(&mut head)
            .ok()
            .filter(|&count| count > 0)?;
    }
    Some(head)
}
