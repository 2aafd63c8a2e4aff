//! Package managers keep their mirrors and lose their tokens.

use super::{BACKENDS, EVERYTHING, agrees, in_home};
use crate::network::server::Server;
use crate::support::{SECRET, World, installed};

const FILES: &[(&str, &str)] = &[
    (".npmrc", "registry=URL\n//m.test/:_authToken=KEY"),
    (".config/pnpm/rc", "registry=URL\n_auth=KEY"),
    (".yarnrc", "registry \"URL\"\n_authToken KEY"),
    (".yarnrc.yml", "npmRegistryServer: URL\nnpmAuthToken: KEY"),
    (
        ".bunfig.toml",
        "install.registry = { url = 'URL', token = 'KEY' }",
    ),
    (".config/pip/pip.conf", "[global]\nindex-url = URL\n# KEY"),
    (".pip/pip.conf", "[install]\nextra-index-url =\n  URL"),
    (".config/uv/uv.toml", "[[index]]\nurl = 'URL'"),
    (
        ".config/pypoetry/config.toml",
        "repositories.own.url = 'URL'\npypi-token.own = 'KEY'",
    ),
    (".config/go/env", "GOPROXY=URL,direct"),
    (".gemrc", ":sources:\n- URL\n:github: KEY"),
    (
        ".bundle/config",
        "BUNDLE_MIRROR__ALL: \"URL\"\nBUNDLE_M__TEST: \"KEY\"",
    ),
    (".condarc", "channel_alias: URL\nanaconda_token: KEY"),
    (
        ".cargo/config.toml",
        "source.own.registry = 'URL'\nregistry.token = 'KEY'",
    ),
    (
        ".m2/settings.xml",
        "<settings><servers><server><password>KEY</password></server></servers>\
         <mirrors><mirror><url>URL</url></mirror></mirrors></settings>",
    ),
];

for_each_user!(every_file_keeps_its_mirror_and_loses_its_token);
fn every_file_keeps_its_mirror_and_loses_its_token(world: &World) {
    for (number, (place, text)) in FILES.iter().enumerate() {
        let text = text.replace("URL", &format!("https://me:KEY@m.test/{number}/"));
        in_home(
            world,
            place,
            text.replace("KEY", SECRET).replace('\n', "\r\n"),
        );
    }
    for backend in BACKENDS {
        let mut ran = world.sh(&backend, EVERYTHING).never_shows(SECRET);
        for number in 0..FILES.len() {
            ran = ran.stdout_has(&format!("https://m.test/{number}/"));
        }
    }
    world
        .sh(&["--read", &world.home], EVERYTHING)
        .stdout_has(SECRET);
}

for_each_user!(npm_and_pip_read_what_they_read_on_the_host);
fn npm_and_pip_read_what_they_read_on_the_host(world: &World) {
    if !installed(&["npm", "python3"]) {
        return;
    }
    let npmrc = world.write(
        &world.in_outside("npmrc"),
        "registry = https://m.test/npm/\nsave-exact = true",
    );
    let pip = "[global]\nindex-url = https://m.test/simple\ntrusted-host =\n    a.test\n    b.test";
    world.write(&world.in_outside("pip/pip.conf"), pip);
    let variables = [
        ("NPM_CONFIG_USERCONFIG", &*npmrc),
        ("XDG_CONFIG_HOME", &world.outside),
    ];
    let line = "npm config get registry save-exact; python3 -m pip config list | grep '[.]test'";
    let expected = "registry=https://m.test/npm/\nsave-exact=true\n\
        global.index-url='https://m.test/simple'\nglobal.trusted-host='\\na.test\\nb.test'\n";
    agrees(world, &variables, line, expected);
}

as_unprivileged!(a_mirror_is_asked_without_the_token_once_it_is_granted);
fn a_mirror_is_asked_without_the_token_once_it_is_granted(world: &World) {
    if !installed(&["npm"]) {
        return;
    }
    let mirror = Server::files(&world.outside);
    let host = format!("127.0.0.1:{}", mirror.port);
    in_home(
        world,
        ".npmrc",
        format!("registry=http://{host}/\n//{host}/:_authToken={SECRET}\nupdate-notifier=false"),
    );
    world.sh(&["--net", &host], "npm view made-up").fails();
    assert!(mirror.heard().contains("GET /made-up") && !mirror.heard().contains(SECRET));
    world.host("npm view made-up || true");
    assert!(mirror.heard().contains(SECRET));
}

for_each_user!(variables_that_name_a_mirror_or_an_authority_pass);
fn variables_that_name_a_mirror_or_an_authority_pass(world: &World) {
    let bundle = in_home(world, "certificates/own.pem", "an authority\n");
    world.decoy(&world.in_home("certificates/own.key"));
    let line = "echo $PIP_INDEX_URL $npm_config_registry $GOPROXY; cat $SSL_CERT_FILE; env; cat ${SSL_CERT_FILE%.pem}.key";
    for backend in BACKENDS {
        let shell = (world.shell(&backend, line))
            .env(
                "PIP_INDEX_URL",
                format!("https://me:{SECRET}@m.test/simple"),
            )
            .env("npm_config_registry", "https://m.test/npm/")
            .env("GOPROXY", "off")
            .env("SSL_CERT_FILE", &bundle)
            .env("UV_INDEX_URL", format!("https://m.test/?token={SECRET}"));
        let others = [
            "npm_config__auth",
            "UV_INDEX_OWN_PASSWORD",
            "PIP_PROXY",
            "BUNDLE_M__TEST",
            "GOAUTH",
        ];
        let ran = others
            .iter()
            .fold(shell, |it, name| it.env(name, SECRET))
            .run()
            .never_shows(SECRET);
        ran.stdout_has("https://m.test/simple https://m.test/npm/ off\nan authority\n");
    }
}

as_unprivileged!(a_setting_that_is_left_out_is_told_to_its_program);
fn a_setting_that_is_left_out_is_told_to_its_program(world: &World) {
    in_home(
        world,
        ".npmrc",
        format!("own={SECRET}\n_auth={SECRET}\ncache=/absent"),
    );
    let ran = world.sh(&[], "echo npm").never_shows(SECRET);
    ran.stderr_has(".npmrc is used without own,")
        .never_shows("cache");
    world.sh(&[], "echo pip").never_shows(".npmrc");
}
