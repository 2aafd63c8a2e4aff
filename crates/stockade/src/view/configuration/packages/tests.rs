use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::judge::{Verdict, judge};
use super::managers::MANAGERS;

/// What is kept of the file at `place`.
fn filtered(place: &str, text: &str) -> Option<String> {
    let mut files = MANAGERS
        .iter()
        .flat_map(|it| it.files.iter().map(move |file| (it, file)));
    let (manager, file) = files.find(|(_, file)| file.place == place).unwrap();
    file.format
        .filter(text, &mut |key, value| match judge(manager, key, value) {
            Verdict::Source(kept) | Verdict::Text(kept) => Some(kept),
            Verdict::Path => Some(value.into()),
            Verdict::HostsOwn | Verdict::LeftOut => None,
        })
}

const SAMPLES: &[(&str, &str, &str)] = &[
    (
        ".npmrc",
        "; HUSH\r\nregistry = \"https://me:HUSH@m.test/npm/\" # HUSH\r\n@auth:registry=https://s.test/\r\n\
         //m.test/:_authToken=HUSH\n_auth=HUSH\nalways-auth=true\notp=123456\nsave-exact=true\nown=HUSH",
        "registry=\"https://m.test/npm/\"\n@auth:registry=https://s.test/\nsave-exact=true\n",
    ),
    (
        ".yarnrc",
        "# HUSH\nregistry \"https://m.test\"\n\"//m.test/:_authToken\" HUSH\nemail HUSH",
        "registry \"https://m.test\"\n",
    ),
    (
        ".yarnrc.yml",
        "npmAuthToken: HUSH\nnpmRegistryServer: \"https://m.test\"\nnpmRegistries:\n  \"//m.test\":\n    \
         npmAuthIdent: HUSH\nnpmScopes:\n  own:\n    npmAlwaysAuth: true\n    npmAuthToken: >-\n      HUSH\n    \
         npmRegistryServer: https://s.test # HUSH\n  other: { npmAuthToken: HUSH }",
        "---\nnpmRegistryServer: \"https://m.test\"\nnpmScopes:\n  own:\n    npmRegistryServer: https://s.test\n",
    ),
    (
        ".bunfig.toml",
        "[install]\nregistry = { url = 'https://m.test', token = 'HUSH' }\n\
         scopes.own = { username = 'HUSH', password = 'HUSH', url = 'https://s.test' }",
        "[install.registry]\nurl = \"https://m.test\"\n\n[install.scopes.own]\nurl = \"https://s.test\"\n",
    ),
    (
        ".config/pip/pip.conf",
        "[global]\nindex-url: https://HUSH@m.test/simple\nextra_index_url =\n    https://a:HUSH@a.test\n    \
         https://b.test\nproxy = http://HUSH.test\nclient-cert = /HUSH\n[own]\nx =\n  timeout = HUSH",
        "[global]\nindex-url=https://m.test/simple\nextra_index_url=\n\thttps://a.test\n\thttps://b.test\n",
    ),
    (
        ".config/uv/uv.toml",
        "native-tls = true\n[[index]]\nurl = 'https://a:HUSH@m.test/simple'\ndefault = true\n\
         [[index]]\nname = 'own'\nurl = 'https://s.test/?token=HUSH'",
        "native-tls = true\n\n[[index]]\ndefault = true\nurl = \"https://m.test/simple\"\n",
    ),
    (
        ".config/pypoetry/config.toml",
        "virtualenvs.in-project = true\npypi-token.own = 'HUSH'\nhttp-basic.own.password = 123",
        "[virtualenvs]\nin-project = true\n",
    ),
    (
        ".config/go/env",
        "GOPROXY=https://a:HUSH@m.test,https://b.test|direct\nGOAUTH=HUSH\nGOFLAGS=-mod=mod",
        "GOPROXY=https://m.test,https://b.test|direct\nGOFLAGS=-mod=mod\n",
    ),
    (
        ".gemrc",
        "---\n:sources:\n- https://HUSH@m.test/\n:rubygems_api_key: HUSH\ngem: --no-document",
        "---\n:sources:\n- https://m.test/\ngem: --no-document\n",
    ),
    (
        ".bundle/config",
        "---\nBUNDLE_MIRROR__HTTPS://A__TEST/: \"https://m.test\"\nBUNDLE_GEMS__S__TEST: \"me:HUSH\"\nBUNDLE_JOBS: \"4\"",
        "---\nBUNDLE_MIRROR__HTTPS://A__TEST/: \"https://m.test\"\nBUNDLE_JOBS: \"4\"\n",
    ),
    (
        ".condarc",
        "channels:\n  - https://m.test/t/HUSH/own\n  - defaults\ndefault_channels: [\n  https://a:HUSH@m.test/main\n]\n\
         proxy_servers:\n  http: http://HUSH.test",
        "---\nchannels:\n  - defaults\ndefault_channels: [\n  https://m.test/main\n]\n",
    ),
    (
        ".m2/settings.xml",
        "<?xml version=\"1.0\"?><settings xmlns=\"x\"><!-- <a>HUSH --><servers><server><id>m</id>\
         <password>HUSH</password></server></servers><proxies><proxy><active>true</active></proxy></proxies>\
         <mirrors><mirror><id>m</id><url><![CDATA[https://a:HUSH@m.test]]></url><x/></mirror>\
         <mirror><id>n</id><url>https://n.test?key=HUSH</url></mirror></mirrors></settings>",
        "<settings>\n<mirrors>\n<mirror>\n<id>m</id>\n<url>https://m.test</url>\n</mirror>\n</mirrors>\n</settings>\n",
    ),
    (
        ".cargo/config.toml",
        "registry.token = 'HUSH'\nenv.A = { value = 'HUSH', force = true }\nalias.up = ['publish', '--token', 'HUSH']\n\
         registries.own = { index = 'sparse+https://a:HUSH@m.test/', token = 'HUSH' }\n\
         patch.'https://a:HUSH@s.test'.x.path = 'x'",
        "[registries.own]\nindex = \"sparse+https://m.test/\"\n",
    ),
];

#[test]
fn each_file_keeps_its_mirror_and_loses_its_credentials() {
    for (place, text, expected) in SAMPLES {
        assert_eq!(filtered(place, text).as_deref(), Some(*expected), "{place}");
    }
}

proptest! {
    #![proptest_config(Config {
        rng_seed: RngSeed::Fixed(5), failure_persistence: None, cases: 500, ..Config::default()
    })]

    #[test]
    fn a_file_that_is_cut_short_or_damaged_is_read_or_refused(
        (place, text, _) in prop::sample::select(SAMPLES),
        at in any::<prop::sample::Index>(),
        damage in "[\"'<>:=#é\n \\[-]{0,3}",
    ) {
        let (head, tail) = text.split_at(at.index(text.len()));
        let kept = filtered(place, &format!("{head}{damage}{tail}")).unwrap_or_default();
        // Whatever is kept is a file of which all would be kept again.
        prop_assert!(filtered(place, &kept).is_some());
    }
}
