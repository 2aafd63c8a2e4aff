//! A gateway for a sandbox that can be let reach one port of the host's loopback, and no more.

use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use base64::Engine;
use stockade_policy::SandboxError;

use super::proxy::Inside;
use super::{Gate, Gateway, cannot};

const USER: &str = "stockade";

impl Gateway {
    /// Every program on the machine can connect to it, so it asks for a password.
    pub fn on_one_port(gate: Arc<Gate>) -> Result<Gateway, SandboxError> {
        let open = || {
            let mut secret = [0; 16];
            std::io::Read::read_exact(&mut std::fs::File::open("/dev/urandom")?, &mut secret)?;
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            let password = format!("{:032x}", u128::from_ne_bytes(secret));
            Ok((listener.local_addr()?.port(), password, listener))
        };
        let (port, password, listener) =
            open().map_err(|error| cannot("start the proxy", &error))?;
        let encoded =
            base64::engine::general_purpose::STANDARD.encode(format!("{USER}:{password}"));
        let inside = Inside::OnePort(format!("Basic {encoded}"));
        let mut gateway = Gateway::serving(gate, vec![listener], inside)?;
        gateway.door = (port, password);
        Ok(gateway)
    }

    pub fn port(&self) -> u16 {
        self.door.0
    }

    /// The variables that tell clients of it.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let (port, password) = &self.door;
        (self.gate).variables_for(&format!("http://{USER}:{password}@127.0.0.1:{port}"))
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpStream;

    use stockade_policy::GrantSet;

    use super::*;

    #[test]
    fn only_a_client_with_the_password_is_carried_and_only_to_what_is_granted() {
        let [granted, other] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [granted, other] = [&granted, &other].map(|it| it.local_addr().unwrap().to_string());
        let gate = Gate::new(&GrantSet::new().network(&granted)).unwrap();
        let gateway = Arc::new(Gateway::on_one_port(gate.into()).unwrap());
        let url = gateway.variables()[0].1.clone();
        let right = url["http://".len()..].split('@').next().unwrap();
        let status = |credentials: &str, target: &str| {
            let mut client = TcpStream::connect(("127.0.0.1", gateway.port())).unwrap();
            let encoded = base64::engine::general_purpose::STANDARD.encode(credentials);
            let head = format!("CONNECT {target} HTTP/1.1\r\nProxy-Authorization: Basic {encoded}");
            client
                .write_all(format!("{head}\r\n\r\n").as_bytes())
                .unwrap();
            BufReader::new(client).lines().next().unwrap().unwrap()[9..12].to_owned()
        };
        assert_eq!(status("stockade:wrong", &granted), "407");
        assert_eq!(status(right, &other), "403");
        assert_eq!(status(right, &granted), "200");
        assert_eq!(gateway.finish(Default::default()).destinations, [granted]);
    }
}
