//! What a secret costs: at the start, for each streamed event, and in a large download.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use support::{Report, Scratch, medians, observe, time};

const ROUNDS: usize = 400;
const DOWNLOADS: usize = 7;
const EVENTS: usize = 500;
const GIB: usize = 1 << 30;

/// Prints the median and the 99th percentile of how old the events are, in milliseconds.
const LISTENER: &str = "import sys, time
ages = sorted((time.time_ns() - int(it)) / 1e6 for it in sys.stdin if it.strip())
print(ages[len(ages) // 2], ages[len(ages) * 99 // 100])";

fn main() -> ExitCode {
    let (mut report, scratch) = (Report::new(), Scratch::new());
    let (root, port) = (scratch.home.join("root.pem"), serve(&scratch));
    let curl = |path: &str| format!(r#"curl -fsSN -H "Key: $KEY" https://localhost:{port}/{path}"#);
    let with_key = |mut command: Command| {
        command
            .env("KEY", "sk-made-up-0123456789abcdefghijklmnopqrstuvwxyz")
            .env("SSL_CERT_FILE", &root);
        command
    };
    let direct = |line: &str| {
        let mut shell = with_key(scratch.program("sh"));
        shell.args(["-c", line]);
        shell
    };
    let secret = format!("--secret=KEY=localhost:{port}");
    let confined = |line: &str| with_key(scratch.stockade(&["run", &secret, "sh", "-c", line]));

    let run = |option: &str| {
        time(&mut with_key(scratch.stockade(&[
            "run",
            option,
            "/bin/true",
        ])))
    };
    let [without, with] = medians(
        ROUNDS,
        [&mut || run("--no-box"), &mut || run("--secret=KEY=a.test")],
    );
    report.section(&format!("/bin/true, median of {ROUNDS} runs in turn"));
    report.time("no grant", without);
    report.target(
        "added by a secret",
        (with.as_secs_f64() - without.as_secs_f64()) * 1e3,
        "ms",
        3.0,
    );

    let listen = format!("{} | python3 -c '{LISTENER}'; cat", curl("events"));
    let [plain, opened] = [direct(&listen), confined(&listen)].map(|command| {
        Vec::from_iter(
            observe(command)
                .0
                .split_whitespace()
                .map(|it| it.parse::<f64>().unwrap()),
        )
    });
    report.section(&format!(
        "{EVENTS} events, from the server's write to the client's read"
    ));
    report.figure("direct, median", plain[0], "ms");
    report.target("added, median", opened[0] - plain[0], "ms", 2.0);
    report.figure("added, 99th percentile", opened[1] - plain[1], "ms");

    let download = |size: usize| curl(&size.to_string()) + " -o /dev/null";
    let [plain, opened] = medians(
        DOWNLOADS,
        [&mut || time(&mut direct(&download(GIB))), &mut || {
            time(&mut confined(&download(GIB)))
        }],
    );
    report.section(&format!(
        "curl of 1 GiB over TLS from loopback, median of {DOWNLOADS} in turn"
    ));
    report.time("direct", plain);
    report.ratio("opened and searched, to direct", opened, plain, 2.5);
    let [small, large] =
        [16 << 20, GIB].map(|size| observe(confined(&(download(size) + "; echo; cat"))).1);
    report.figure("Stockade's peak memory", large, "MiB");
    report.target("the same, to that for 16 MiB", large / small, "x", 1.25);
    report.finish()
}

/// Answers `/N` with N bytes, and anything else with events. Its certificate is its own root.
fn serve(scratch: &Scratch) -> u16 {
    let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let encoded = base64::engine::general_purpose::STANDARD.encode(made.cert.der());
    let pem = format!("-----BEGIN CERTIFICATE-----\n{encoded}\n-----END CERTIFICATE-----\n");
    std::fs::write(scratch.home.join("root.pem"), pem).unwrap();
    let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()).into();
    #[expect(deprecated, reason = "there is only one provider")]
    let settings = ServerConfig::builder().with_no_client_auth();
    let settings = Arc::new(
        settings
            .with_single_cert(vec![made.cert.into()], key)
            .unwrap(),
    );
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            answer(client, settings.clone());
        }
    });
    port
}

fn answer(client: TcpStream, settings: Arc<ServerConfig>) -> Option<()> {
    client.set_nodelay(true).ok()?;
    let mut client = StreamOwned::new(ServerConnection::new(settings).ok()?, client);
    let mut lines = BufReader::new(&mut client).lines().map_while(Result::ok);
    let size = lines.next()?.split(['/', ' ']).nth(2)?.parse::<usize>();
    lines.find(String::is_empty)?;
    let mut send = |bytes: &[u8]| client.write_all(bytes).and_then(|()| client.flush()).ok();
    if let Ok(size) = size {
        // Like compressed data, in which a search has false starts.
        let block = Vec::from_iter(
            (0..1u64 << 20).map(|it| ((it * it).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8),
        );
        send(format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n").as_bytes())?;
        return (0..size / block.len()).try_for_each(|_| send(&block));
    }
    send(
        b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
    )?;
    std::thread::sleep(Duration::from_millis(300));
    for _ in 0..EVENTS {
        std::thread::sleep(Duration::from_millis(5));
        let event = format!("{}\n\n", SystemTime::UNIX_EPOCH.elapsed().ok()?.as_nanos());
        send(format!("{:x}\r\n{event}\r\n", event.len()).as_bytes())?;
    }
    send(b"0\r\n\r\n")
}
