//! Refusals that the gateway saw only a part of, or could not see.

use stockade_policy::Denial;
use stockade_policy::network::{Destination, Host, Rules, Stop};

/// How clients report an address that no route leads to, in lower case.
const NO_ROUTE: &[&str] = &[
    "network is unreachable",
    "enetunreach",
    "failed to connect to",
];
const MAX_UNROUTABLE: usize = 8;

/// A lookup carries no port, so it is taken from where `texts` give one with the name.
pub(super) fn failed_lookup(name: &Host, rules: &Rules, texts: [&str; 2]) -> Denial {
    let (host, word) = (name.clone(), name.to_string());
    let texts = texts.map(str::to_ascii_lowercase);
    let port = texts.iter().find_map(|text| port_beside(text, &word));
    let by_ssh = texts[0].contains(&format!("ssh: could not resolve hostname {word}:"));
    let port = port.or(by_ssh.then_some(22));
    let destination = Destination {
        host,
        port: port.unwrap_or(443),
    };
    match rules.check(&destination) {
        Err(stop @ Stop::DeniedBy(_)) => rules.denial(&destination, &stop),
        _ if port.is_some() => rules.denial(&destination, &Stop::NotGranted),
        _ => Denial::new("network", &word, &["--net", &word]),
    }
}

/// The port in `host:1`, `host port 1`, `host='host', port=1` or `('host', 1)`.
fn port_beside(text: &str, host: &str) -> Option<u16> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || c == '.' || c == '-';
    text.match_indices(host).find_map(|(start, _)| {
        let after = &text[start + host.len()..];
        let mut joints = [":", " port ", "', port=", "', ", "\", ", "',", "\","].iter();
        let rest = joints.find_map(|joint| after.strip_prefix(joint))?;
        let digits = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
        let is_whole = !text[..start].ends_with(is_part);
        digits.parse().ok().filter(|&port| is_whole && port != 0)
    })
}

pub(super) fn speaks_of_no_route(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    NO_ROUTE.iter().any(|words| lower.contains(words))
}

/// A connection to an address that is not granted fails before any packet is made.
pub(super) fn unroutable(output: &str, rules: &Rules) -> Vec<Denial> {
    let lower = output.to_ascii_lowercase();
    let lines = lower.lines().filter(|line| speaks_of_no_route(line));
    let denials = lines.filter_map(|line| {
        let mut words = line.split(|c: char| !c.is_ascii_digit() && c != '.');
        let (address, word) =
            words.find_map(|word| Some((word.parse::<std::net::IpAddr>().ok()?, word)))?;
        let destination = Destination {
            host: address.into(),
            port: port_beside(line, word)?,
        };
        let is_elsewhere =
            !address.is_loopback() && !address.is_unspecified() && !address.is_multicast();
        let stop = rules.check(&destination).err().filter(|_| is_elsewhere)?;
        Some(rules.denial(&destination, &stop))
    });
    denials.take(MAX_UNROUTABLE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use stockade_policy::GrantSet;

    #[test]
    fn a_failed_lookup_takes_its_port_from_the_text() {
        let name = Host::parse("a.test").unwrap();
        for (output, command, rule) in [
            (
                "Could not resolve host: a.test",
                "curl http://A.test:81/",
                "a.test:81",
            ),
            (
                "HTTPSConnectionPool(host='a.test', port=443): no",
                "",
                "a.test:443",
            ),
            (
                "ssh: Could not resolve hostname a.test: no",
                "git clone a.test:2x/y",
                "a.test:22",
            ),
            ("ba.test:81 and a.test: 7 tries", "", "a.test"),
        ] {
            let denial = failed_lookup(&name, &Rules::default(), [output, command]);
            assert_eq!(denial.recovery_args, ["--net", rule]);
        }
    }

    #[test]
    fn only_an_address_that_is_not_granted_is_unroutable() {
        let rules = Rules::new(&GrantSet::new().network("192.0.2.2")).unwrap();
        let output = "connect ENETUNREACH 192.0.2.1:81 - Local (0.0.0.0:0)\n\
            Failed to connect to 192.0.2.2 port 80\nFailed to connect to 127.0.0.1 port 80\n\
            Network is unreachable\nserving 192.0.2.3:80";
        let found = unroutable(output, &rules);
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].recovery, "--net 192.0.2.1:81");
    }
}
