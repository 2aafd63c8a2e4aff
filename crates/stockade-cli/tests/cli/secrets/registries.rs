//! `--registries`.

use serde_json::json;

use super::{Api, KEY, SEARCH};
use crate::home::real_tools::fetched;
use crate::support::{Toolchain, World, result};

const ON: &[&str] = &["--registries"];
const NPMRC: &str = "registry=https://api.test/npm/\n//api.test/npm/:_authToken=${KEY}\nupdate-notifier=false\nfetch-retries=0\n";

offline!(npm_installs_and_cannot_publish_and_a_script_finds_no_token);
fn npm_installs_and_cannot_publish_and_a_script_finds_no_token(world: &World) {
    let Some(api) = Api::start(world) else { return };
    api.put_package(&format!("{{ {SEARCH}; echo ran; }} > ../../said"));
    world.write("package.json", r#"{"name": "own", "version": "1.0.0"}"#);
    world.write(
        &world.in_home(".npmrc"),
        NPMRC.replace("${KEY}", KEY).replace('\n', "\r\n"),
    );
    let installed = api.result(ON, "npm install greet > /dev/null && cat said");
    assert_eq!(
        (&installed["stdout"], &installed["denials"]),
        (&json!("ran\n"), &json!([])),
        "{installed}"
    );
    assert_eq!(
        installed["secrets"],
        json!([{"name": "registry api.test", "destinations": ["api.test:443"]}])
    );
    assert!(api.heard().contains(KEY));
    let publish = "npm publish --//api.test/npm/:_authToken=own";
    result::denial(&api.result(ON, publish), "request");
    assert!(!api.heard().contains("PUT"));
    api.sh(
        &["--registries", "--allow-request", "PUT api.test/*"],
        publish,
    )
    .fails();
    assert!(
        api.heard()
            .lines()
            .any(|it| it.starts_with("PUT") && !it.contains(KEY))
    );
    api.sh(
        &["--registries", "--read", &world.in_home(".npmrc")],
        "true",
    )
    .exits(125);
}

offline!(pnpm_installs);
fn pnpm_installs(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let Some(pnpm) = fetched("pnpm") else { return };
    api.put_package("true");
    world.write("package.json", "{}");
    world.write(&world.in_home(".npmrc"), NPMRC);
    let line = format!("{pnpm}/bin/pnpm add greet && ls node_modules/greet/");
    api.sh(&["--registries", "--read", &pnpm], &line)
        .succeeds()
        .stdout_has("package.json");
    api.stockade("sh", ON)
        .env_remove("KEY")
        .args(["true"])
        .run()
        .exits(125)
        .stderr_has("KEY");
}

offline!(the_workspaces_settings_grant_nothing);
fn the_workspaces_settings_grant_nothing(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let fetch = "curl -fsS https://api.test/";
    let own = world.write(".npmrc", NPMRC);
    let run = || api.stockade("sh", ON).args([fetch]);
    run().run().fails();
    run().env("npm_config_userconfig", &own).run().fails();
    assert_eq!(api.heard(), "");
    run()
        .env(
            "npm_config_userconfig",
            world.write(&world.in_outside("npmrc"), NPMRC),
        )
        .run()
        .prints("hello\n");
}

offline!(pip_and_uv_install);
fn pip_and_uv_install(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let Some(uv) = fetched("uv") else { return };
    api.put_wheel();
    let then = format!("greet && python3 lib/greet.py; {SEARCH}; true");
    let settings = world.write(
        &world.in_home(".config/pip/pip.conf"),
        format!("[global]\nindex-url = https://me:{KEY}@api.test/simple\n"),
    );
    let pip = format!("python3 -m pip install -q --disable-pip-version-check -t lib {then}");
    api.sh(ON, &pip).prints("hello\n");
    world.write(
        &settings,
        "[global]\nindex-url = https://me:pass%40word@api.test/simple\n",
    );
    api.sh(&["--registries", "--read", &settings], "true")
        .exits(125);
    world.write(&settings, "[global]\nindex-url = https://api.test/simple\n");
    api.sh(ON, &pip).never_shows("hello");
    let netrc = world.write(
        &world.in_home(".netrc"),
        format!("machine other.test password no\nmachine api.test\n login me\n password {KEY}\n"),
    );
    api.sh(ON, &pip).prints("hello\n");

    world.host(&format!("rm {settings} {netrc}"));
    world.write(
        &world.in_home(".config/uv/uv.toml"),
        "[[index]]\nname = 'our-own'\nurl = 'https://api.test/simple'\ndefault = true\n",
    );
    let line = format!("{uv}/bin/uv pip install -q --python /usr/bin/python3 --target lib {then}");
    let run = api
        .stockade("sh", &["--registries", "--read", &uv, &line])
        .env("UV_INDEX_OUR_OWN_USERNAME", "me");
    run.env("UV_INDEX_OUR_OWN_PASSWORD", KEY)
        .run()
        .prints("hello\n");
}

offline!(cargo_fetches);
fn cargo_fetches(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let Some(rust) = Toolchain::rust(world) else {
        return;
    };
    world.write(
        "greet-1.0.0/Cargo.toml",
        "[package]\nname = 'greet'\nversion = '1.0.0'\n",
    );
    world.write("greet-1.0.0/src/lib.rs", "");
    let packed = api.put("dl/greet/1.0.0/download", "");
    let sum = world
        .host(&format!(
            "tar czf {packed} greet-1.0.0; rm -r greet-1.0.0; sha256sum {packed}"
        ))
        .stdout;
    api.put(
        "index/config.json",
        json!({"dl": "https://api.test/dl", "auth-required": true}).to_string(),
    );
    api.put(
        "index/gr/ee/greet",
        json!({"name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": sum[..64]})
            .to_string(),
    );
    world.write(
        &world.in_home(".cargo/config.toml"),
        "[registries.our-own]\nindex = 'sparse+https://api.test/index/'\n",
    );
    world.write(
        &world.in_home(".cargo/credentials.toml"),
        format!("[registries.our-own]\ntoken = '{KEY}'\n"),
    );
    world.write("Cargo.toml", "[package]\nname = 'own'\n[dependencies]\ngreet = { version = '1', registry = 'our-own' }\n");
    world.write("src/lib.rs", "");
    let line = "cargo fetch && ! cat ~/.cargo/credentials.toml 2> /dev/null | grep token && env";
    rust.equip(api.stockade("sh", ON).args([line]))
        .run()
        .succeeds()
        .never_shows(KEY);
    assert!(api.heard().contains(&format!("/download 2.0 {KEY}")));
}

offline!(a_registry_at_localhost_gets_its_token_at_either_address);
fn a_registry_at_localhost_gets_its_token_at_either_address(world: &World) {
    let Some(api) = Api::start(world) else { return };
    let npmrc = NPMRC
        .replace("https://api.test", "http://localhost")
        .replace("api.test", "localhost");
    world.write(&world.in_home(".npmrc"), npmrc);
    api.sh(ON, "curl -sS http://localhost/ http://127.0.0.1/")
        .prints("hello\nhello\n");
    api.sh(&["--net", "127.0.0.1:80"], "curl -sS http://127.0.0.1/")
        .prints("no\n");
}
