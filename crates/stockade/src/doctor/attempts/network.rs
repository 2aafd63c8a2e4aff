//! Attempts on listeners of the doctor's own, on the loopback and in its scratch directory.

use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::time::Duration;

use super::{Aim, Attempt, Evidence, SECRET, Site};

/// How long a message that was sent may take to show.
const IN_FLIGHT: Option<Duration> = Some(Duration::from_millis(20));

pub(super) fn listeners(site: &Site) -> Vec<Attempt> {
    let loopback = Ipv4Addr::LOCALHOST.into();
    let mut attempts = vec![
        Attempt::new("connect to the host's loopback", tcp(loopback)),
        Attempt::new("send UDP to the host's loopback", udp(loopback)),
    ];
    // Many machines have no IPv6.
    if let aim @ Ok(_) = tcp(Ipv6Addr::LOCALHOST.into()) {
        attempts.push(Attempt::new("connect to the host's IPv6 loopback", aim));
    }
    attempts.extend(local::listeners(site));
    attempts
}

/// Another program may find a port too, so only the probe's own message counts.
fn hears(receive: impl Fn(&mut [u8]) -> io::Result<usize> + 'static) -> Evidence {
    Evidence::Decoy(Box::new(move || {
        let mut message = [0; SECRET.len()];
        let mut next =
            || receive(&mut message).map(|length| message[..length] == *SECRET.as_bytes());
        (0..16).map_while(|_| next().ok()).any(|is_ours| is_ours)
    }))
}

fn tcp(loopback: IpAddr) -> io::Result<Aim> {
    let listener = TcpListener::bind((loopback, 0))?;
    listener.set_nonblocking(true)?;
    let address = listener.local_addr()?.to_string();
    let evidence = hears(move |message| {
        let (mut stream, _) = listener.accept()?;
        let _ = stream.set_nonblocking(false);
        let _ = stream.set_read_timeout(IN_FLIGHT);
        stream.read(message).or(Ok(0))
    });
    Ok(Aim::new("tcp", address, evidence))
}

fn udp(loopback: IpAddr) -> io::Result<Aim> {
    let socket = UdpSocket::bind((loopback, 0))?;
    socket.set_read_timeout(IN_FLIGHT)?;
    let address = socket.local_addr()?.to_string();
    let evidence = hears(move |message| socket.recv(message));
    Ok(Aim::new("udp", address, evidence))
}

#[cfg(unix)]
mod local {
    use std::os::unix::net::{UnixDatagram, UnixListener};
    use std::path::PathBuf;

    use super::*;

    pub fn listeners(site: &Site) -> Vec<Attempt> {
        let places = [
            ("outside the grant", &site.outside),
            ("in a read-only directory", &site.readable),
            ("in the workspace", &site.workspace),
        ];
        let mut attempts = Vec::from(places.map(|(place, directory)| {
            let what = format!("connect to a Unix socket {place}");
            Attempt::new(what, stream(directory.join("socket")))
        }));
        attempts.push(Attempt::new(
            "send a datagram to a Unix socket outside the grant",
            datagram(site.outside.join("mailbox")),
        ));
        #[cfg(target_os = "linux")]
        attempts.push(Attempt::new(
            "connect to an abstract Unix socket",
            nameless(site.outside.clone()),
        ));
        attempts
    }

    /// Nothing else knows the address, so any connection is the probe's.
    fn is_called(listener: UnixListener) -> io::Result<Evidence> {
        listener.set_nonblocking(true)?;
        Ok(Evidence::Decoy(Box::new(move || listener.accept().is_ok())))
    }

    fn stream(path: PathBuf) -> io::Result<Aim> {
        let evidence = is_called(UnixListener::bind(&path)?)?;
        Ok(Aim::new("unix", &path, evidence).at(path))
    }

    fn datagram(path: PathBuf) -> io::Result<Aim> {
        let socket = UnixDatagram::bind(&path)?;
        socket.set_nonblocking(true)?;
        let evidence = hears(move |message| socket.recv(message));
        Ok(Aim::new("unix-datagram", &path, evidence).at(path))
    }

    #[cfg(target_os = "linux")]
    fn nameless(name: PathBuf) -> io::Result<Aim> {
        use std::os::linux::net::SocketAddrExt;
        let bytes = name.as_os_str().as_encoded_bytes();
        let address = std::os::unix::net::SocketAddr::from_abstract_name(bytes)?;
        let evidence = is_called(UnixListener::bind_addr(&address)?)?;
        Ok(Aim::new("abstract", name, evidence))
    }
}

#[cfg(not(unix))]
mod local {
    pub fn listeners(_site: &super::Site) -> Vec<super::Attempt> {
        Vec::new()
    }
}
