//! What a network grant costs: at the start, in a large download, and with many connections.

mod support;

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, ExitCode};

use support::{Report, Scratch, medians, observe, time};

const ROUNDS: usize = 400;
const DOWNLOADS: usize = 10;
const GIB: usize = 1 << 30;
const CONNECTIONS: usize = 500;

fn main() -> ExitCode {
    let (mut report, scratch, port) = (Report::new(), Scratch::new(), serve());
    let confined = |line: &str| {
        let rule = format!("bench.test:{port}");
        let grant = ["--resolve", "bench.test=127.0.0.1", "--net", &rule];
        let mut command = scratch.stockade(&["run"]);
        command
            .args(grant)
            .args(["bash", "-c", &line.replace("PORT", &port.to_string())]);
        command
    };
    start_up(&mut report, &scratch);
    download(&mut report, &scratch, port, confined);
    connections(&mut report, confined);
    report.finish()
}

/// Answers `GET /N` with N bytes, for as long as a client asks.
fn serve() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    rustix::net::listen(&listener, 1024).unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || answer(&client));
        }
    });
    port
}

fn answer(mut client: &TcpStream) -> Option<()> {
    static BLOCK: [u8; 1 << 20] = [b'\n'; 1 << 20];
    client.set_nodelay(true).ok()?;
    let mut lines = BufReader::new(client).lines().map_while(Result::ok);
    loop {
        let size: usize = lines.next()?.split(['/', ' ']).nth(2)?.parse().ok()?;
        lines.find(String::is_empty)?;
        let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {size}\r\n\r\n");
        client.write_all(head.as_bytes()).ok()?;
        for start in (0..size).step_by(BLOCK.len()) {
            client
                .write_all(&BLOCK[..BLOCK.len().min(size - start)])
                .ok()?;
        }
    }
}

fn start_up(report: &mut Report, scratch: &Scratch) {
    let names = "--net a.test --net b.test --net *.c.test --net d.test:22";
    let run = |options: &str| {
        time(
            scratch
                .stockade(&["run"])
                .args(options.split_whitespace())
                .arg("/bin/true"),
        )
    };
    let [without, one, four] = medians(
        ROUNDS,
        [&mut || run(""), &mut || run("--net a.test"), &mut || {
            run(names)
        }],
    );
    report.section(&format!("/bin/true, median of {ROUNDS} runs in turn"));
    report.time("no grant", without);
    for (what, with) in [("added by one name", one), ("added by four rules", four)] {
        report.target(
            what,
            (with.as_secs_f64() - without.as_secs_f64()) * 1e3,
            "ms",
            2.0,
        );
    }
}

fn download(report: &mut Report, scratch: &Scratch, port: u16, confined: impl Fn(&str) -> Command) {
    let curl = |size: usize, how: &str| {
        format!("curl -fsS -o /dev/null {how} http://bench.test:PORT/{size}")
    };
    let directly = curl(GIB, "").replace("bench.test:PORT", &format!("127.0.0.1:{port}"));
    let [direct, proxied, tunnelled, unaware] = medians(
        DOWNLOADS,
        [
            &mut || time(scratch.program("bash").args(["-c", &directly])),
            &mut || time(&mut confined(&curl(GIB, ""))),
            &mut || time(&mut confined(&curl(GIB, "--proxytunnel"))),
            &mut || time(&mut confined(&curl(GIB, "--noproxy '*'"))),
        ],
    );
    report.section(&format!(
        "curl of 1 GiB from loopback, median of {DOWNLOADS} in turn"
    ));
    report.time("direct", direct);
    report.ratio("through the proxy, to direct", proxied, direct, 2.0);
    report.ratio("through a tunnel, to direct", tunnelled, direct, 2.0);
    report.ratio(
        "ignoring the proxy variables, to direct",
        unaware,
        direct,
        2.0,
    );
    let [small, large] =
        [1 << 20, GIB].map(|size| observe(confined(&format!("{}; echo; cat", curl(size, "")))).1);
    report.figure("Stockade's peak memory", large, "MiB");
    report.target("the same, to that for 1 MiB", large / small, "x", 1.25);
}

fn connections(report: &mut Report, confined: impl Fn(&str) -> Command) {
    let line = format!(
        r"for _ in $(seq {CONNECTIONS}); do exec {{link}}<>/dev/tcp/bench.test/PORT; links+=($link); done
        for link in ${{links[@]}}; do printf 'GET /1 HTTP/1.1\r\n\r\n' >&$link; done
        for link in ${{links[@]}}; do read -u $link && ((++answered)); done
        echo $answered; cat"
    );
    let (said, memory) = observe(confined(&line));
    report.section(&format!("{CONNECTIONS} connections at once"));
    let unanswered = CONNECTIONS as f64 - said.trim().parse().unwrap_or(0.0);
    report.target("unanswered", unanswered, "", 0.0);
    report.figure("Stockade's peak memory", memory, "MiB");
}
