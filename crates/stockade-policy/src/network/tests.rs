use std::net::{IpAddr, Ipv4Addr};

use proptest::prelude::*;

use super::*;
use crate::GrantSet;

fn rules(allow: &[&str], deny: &[&str]) -> Rules {
    let grant = (allow.iter()).fold(GrantSet::new(), |grant, &rule| grant.network(rule));
    let grant = (deny.iter()).fold(grant, |grant, &rule| grant.deny_network(rule));
    Rules::new(&grant).unwrap()
}

fn to(text: &str) -> Destination {
    Destination::parse(text, None).unwrap()
}

fn ip(text: &str) -> IpAddr {
    text.parse().unwrap()
}

#[test]
fn a_rule_opens_what_it_names_and_nothing_near_it() {
    #[rustfmt::skip]
    let cases: &[(&str, &[&str], &[&str])] = &[
        ("a.test", &["a.test:80", "A.Test.:443"], &["a.test:22", "b.a.test:80", "aa.test:80"]),
        ("A.TEST.:22", &["a.test:22"], &["a.test:80", "a.test:443"]),
        ("*.a.test", &["b.a.test:443", "c.b.a.test:80"], &["a.test:80", "ba.test:80"]),
        ("Bücher.test", &["xn--bcher-kva.test:80", "BÜCHER。test:80"], &["bucher.test:80"]),
        ("*.xn--bcher-kva.test", &["www.bücher.test:80"], &["bücher.test:80"]),
        ("10.0.0.1:81", &["[::ffff:10.0.0.1]:81"], &["10.0.0.1:80", "10.0.0.10:81"]),
        ("::1", &["[0::1]:443"], &["[::1]:1", "127.0.0.1:443"]),
        ("[2001:DB8::1]:8", &["[2001:db8:0::1]:8"], &["[2001:db8::1]:80"]),
    ];
    for (rule, opened, closed) in cases {
        let rules = rules(&[rule], &[]);
        for destination in *opened {
            assert_eq!(rules.check(&to(destination)), Ok(()), "{destination}");
        }
        for destination in *closed {
            assert!(rules.check(&to(destination)).is_err(), "{destination}");
        }
    }
}

#[test]
fn what_is_not_one_destination_is_refused() {
    let long = "a".repeat(64);
    #[rustfmt::skip]
    let bad = [
        "", "*", "*.", "a.*.test", "*a.test", "*.10.0.0.1", "a..test", "a.test..", "a.test:",
        "a.test:0", "a.test:65536", "a.test:+80", "a.test:http", "a test", "a.test/x", "me@a.test",
        "10.0.0.0/8", "127.1", "0x7f.1", "2130706433", "0177.0.0.1", "0.0.0.0", "[::]:80",
        "[10.0.0.1]", "[::1", "fe80::1%eth0", "a\0.test", "xn--a.test", &long,
    ];
    for text in bad {
        let error = text.parse::<Rule>().unwrap_err();
        assert_eq!(error.code(), "E_INVALID_ARGS", "{text}");
    }
    for (text, recovery) in [
        ("https://a.test:8443/x?y", "write a.test:8443"),
        (".a.test", "write *.a.test"),
    ] {
        let error = text.parse::<Rule>().unwrap_err();
        assert_eq!(error.refusal().recovery, recovery);
    }
}

#[test]
fn a_denial_wins_over_names_ports_pins_and_addresses() {
    let mut rules = rules(&["*.a.test:81", "b.a.test"], &["b.a.test", "1.2.3.4"]);
    assert_eq!(rules.check(&to("c.a.test:81")), Ok(()));
    for destination in ["b.a.test:81", "b.a.test:443"] {
        let stop = rules.check(&to(destination)).unwrap_err();
        assert!(
            rules
                .denial(&to(destination), &stop)
                .recovery_args
                .is_empty()
        );
    }
    rules.pins = vec![Rules::parse_pin("c.a.test=1.2.3.4").unwrap()];
    let verdict = rules.check_address(&to("c.a.test:81"), ip("1.2.3.4"));
    assert!(matches!(verdict, Err(Stop::DeniedBy(_))));
}

#[test]
fn a_private_address_needs_a_grant_or_a_pin_for_that_name() {
    let mut rules = rules(&["a.test", "b.test", "10.0.0.1:80"], &[]);
    rules.pins = vec![Rules::parse_pin("B.test.=10.0.0.2").unwrap()];
    let allows = |name, address| rules.check_address(&to(name), ip(address)).is_ok();
    assert!(allows("a.test:80", "1.2.3.4") && allows("a.test:80", "::ffff:10.0.0.1"));
    assert!(!allows("a.test:443", "10.0.0.1"));
    assert!(allows("b.test:80", "10.0.0.2") && !allows("a.test:80", "10.0.0.2"));
    assert!(rules.check(&to("10.0.0.2:80")).is_err());
}

#[test]
fn only_the_internet_is_public() {
    #[rustfmt::skip]
    let closed = [
        "0.0.0.0", "0.1.2.3", "127.0.0.1", "127.9.9.9", "10.1.2.3", "172.16.0.1", "172.31.255.255",
        "192.168.0.1", "169.254.169.254", "100.100.100.200", "168.63.129.16", "192.0.0.192",
        "198.18.0.1", "224.0.0.1", "255.255.255.255", "::", "::1", "::127.0.0.1", "fe80::1",
        "fd00:ec2::254", "fec0::1", "ff02::1", "64:ff9b:1::1", "2001::1", "2001:db8::1",
    ];
    for address in closed {
        assert!(!is_public(ip(address)), "{address}");
    }
    for address in [
        "1.2.3.4",
        "172.32.0.1",
        "100.128.0.1",
        "2a00::1",
        "2001:4860::1",
    ] {
        assert!(is_public(ip(address)), "{address}");
    }
}

#[test]
fn a_port_cannot_lead_both_in_and_out() {
    let grant = GrantSet::new().publish(8080);
    assert!(Rules::new(&grant.clone().host_port(8081)).is_ok());
    assert!(Rules::new(&grant.clone().host_port(8080)).is_err());
    assert!(Rules::new(&grant.network("127.0.0.1:8080")).is_err());
}

const NAME: &str = "([a-cü]{1,2}\\.){0,2}[a-c]";

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_is_refused_or_written_back_as_itself(text in "[a-bA0-1x*.:\\[\\]üß。/ -]{0,9}|\\PC{0,6}") {
        if let Ok(rule) = text.parse::<Rule>() {
            prop_assert_eq!(rule.to_string().parse(), Ok(rule));
        }
    }

    #[test]
    fn spelling_changes_no_verdict(rule in NAME, name in NAME, wild: bool) {
        let rule = if wild { format!("*.{rule}") } else { rule };
        let expected = match rule.strip_prefix('*') {
            Some(suffix) => name.ends_with(suffix),
            None => name == rule,
        };
        let loud = |text: &str| format!("{}.", text.to_uppercase());
        for (rule, name) in [(loud(&rule), name.clone()), (rule.clone(), loud(&name))] {
            let destination = to(&format!("{name}:443"));
            prop_assert_eq!(rules(&[&rule], &[]).check(&destination).is_ok(), expected);
            prop_assert!(rules(&[&rule, &name], &[&rule]).check(&destination).is_ok() != expected);
        }
    }

    #[test]
    fn a_recovery_opens_that_destination_alone(name in NAME, port in 1..u16::MAX) {
        let destination = to(&format!("{name}:{port}"));
        let denial = Rules::default().denial(&destination, &Stop::NotGranted);
        let widened = rules(&[&denial.recovery_args[1]], &[]);
        prop_assert!(widened.check(&destination).is_ok());
        let next = Destination { port: port + 1, ..destination };
        prop_assert!(widened.check(&next).is_err());
    }

    #[test]
    fn an_address_inside_another_keeps_its_verdict(bits: u32) {
        let (plain, high, low) = (Ipv4Addr::from(bits), bits >> 16, bits & 0xffff);
        for wrapped in [
            format!("::ffff:{plain}"),
            format!("64:ff9b::{plain}"),
            format!("2002:{high:x}:{low:x}::1"),
        ] {
            prop_assert_eq!(is_public(ip(&wrapped)), is_public(plain.into()));
        }
    }
}
