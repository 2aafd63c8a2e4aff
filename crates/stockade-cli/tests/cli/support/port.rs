//! A port for Stockade to listen on.

use std::net::TcpListener;

/// Bound to a port that the kernel gives to nobody by chance, so that it is still free later.
pub fn listen_apart() -> TcpListener {
    // Tests that run at once are different processes, or different threads.
    let mut ports =
        10_000 + rustix::thread::gettid().as_raw_nonzero().get() as u16 % 20_000..32_768;
    (ports.find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok())).unwrap()
}

pub fn free_port() -> u16 {
    listen_apart().local_addr().unwrap().port()
}
