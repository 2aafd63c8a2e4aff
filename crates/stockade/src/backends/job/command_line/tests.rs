use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn words(words: &[&str]) -> Vec<OsString> {
    words.iter().map(Into::into).collect()
}

fn run(program: &str, arguments: &[&str]) -> Result<String, SandboxError> {
    let system = Interpreters {
        cmd: "cmd.exe".into(),
        powershell: "powershell.exe".into(),
    };
    let line = CommandLine::of_program(program.as_ref(), &words(arguments), &system)?;
    Ok(line.text.into_string().unwrap())
}

fn sh(shell: &str, line: &str) -> Result<String, SandboxError> {
    let line = CommandLine::of_shell(shell.as_ref(), &words(&["-c", "--", line]))?;
    Ok(line.text.into_string().unwrap())
}

/// The C runtime's rules for the words after the first.
fn split(text: &str) -> Vec<String> {
    let (mut words, mut word) = (Vec::new(), None::<String>);
    let (mut quoted, mut backslashes) = (false, 0);
    let mut characters = text.chars().chain([' ']).peekable();
    while let Some(character) = characters.next() {
        if character == '\\' {
            backslashes += 1;
            word.get_or_insert_default();
            continue;
        }
        let count = std::mem::take(&mut backslashes);
        let kept = "\\".repeat(if character == '"' { count / 2 } else { count });
        word.iter_mut().for_each(|word| *word += &kept);
        match character {
            '"' if count % 2 == 0 && !(quoted && characters.next_if_eq(&'"').is_some()) => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            ' ' | '\t' if !quoted => words.extend(word.take()),
            other => word.get_or_insert_default().push(other),
        }
    }
    words
}

#[test]
fn the_reader_agrees_with_the_documented_examples() {
    for (text, expected) in [
        (r#""a b c" d e"#, &["a b c", "d", "e"][..]),
        (r#""ab\"c" "\\" d"#, &["ab\"c", "\\", "d"]),
        (r#"a\\\b d"e f"g h"#, &[r"a\\\b", "de fg", "h"]),
        (r#"a\\\"b c d"#, &[r#"a\"b"#, "c", "d"]),
        (r#"a\\\\"b c" d e"#, &[r"a\\b c", "d", "e"]),
    ] {
        assert_eq!(split(text), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_program_gets_the_words_that_were_given(
        given in prop::collection::vec("[a é\t\n\"\\\\%^&]{0,6}", 0..5),
    ) {
        let text = run("a b.exe", &given.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
        prop_assert_eq!(split(text.strip_prefix("\"a b.exe\"").unwrap()), given);
    }

    #[test]
    fn cmd_meets_no_sign_of_a_batch_files_arguments_outside_quotes(
        given in prop::collection::vec("[a &|<>^()!,;=\\\\]{0,6}", 0..5),
    ) {
        let text = run("x.bat", &given.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
        let line = text.split_once("/c \"x.bat").unwrap().1.strip_suffix('"').unwrap();
        let outside: String = line.split('"').step_by(2).collect();
        prop_assert!(outside.chars().all(|it| "a \\".contains(it)), "{}", text);
        prop_assert_eq!(split(line), given);
    }
}

#[test]
fn a_batch_file_is_refused_what_quotes_cannot_protect() {
    let safe = run("a b.CMD", &["-x", "a&b"]).unwrap();
    assert_eq!(
        safe,
        r#""cmd.exe" /d /e:on /v:off /s /c ""a b.CMD" -x "a&b"""#
    );
    for word in ["\"&calc", "%PATH%", "a\nb", "a\r"] {
        assert_eq!(run("x.bat", &[word]).unwrap_err().code(), "E_INVALID_ARGS");
    }
    assert!(run("%TEMP%.bat", &[]).is_err());
}

#[test]
fn cmd_gets_a_line_as_it_was_typed() {
    let line = r#"echo "a b" ^& %X% > "c\""#;
    let expected = format!(r#""cmd.exe" /d /e:on /v:off /s /c "{line}""#);
    assert_eq!(sh("cmd.exe", &format!("{line}\n")).unwrap(), expected);
    let named = run("CMD.EXE", &["/u", "/C", line]).unwrap();
    assert_eq!(named, format!(r#""CMD.EXE" /u /s /c "{line}""#));
    let several = run("cmd.exe", &["/c", "dir", r"a b\"]).unwrap();
    assert_eq!(several, r#""cmd.exe" /s /c "dir "a b\"""#);
    assert!(sh("cmd.exe", "echo a\necho b").is_err());
}

#[test]
fn powershell_gets_a_line_or_a_script_as_one_word() {
    let line = "'a \"b\"'\n$env:X";
    let words = split(&sh("pwsh.exe", line).unwrap());
    assert_eq!(words[3..], ["-NonInteractive", "-Command", line]);
    let words = split(&run("a b.ps1", &["$x; y"]).unwrap());
    assert_eq!(words[0], "powershell.exe");
    assert_eq!(words[3..], ["-File", "a b.ps1", "$x; y"]);
    assert_eq!(
        split(&sh("bash.exe", line).unwrap())[1..],
        ["-c", "--", line]
    );
}

#[test]
fn a_line_that_would_be_cut_short_is_refused() {
    assert!(sh("cmd.exe", &"é".repeat(8100)).is_ok());
    assert!(sh("cmd.exe", &"é".repeat(8200)).is_err());
    assert!(run("a.exe", &[&"a".repeat(32_700)]).is_ok());
    assert!(run("a.exe", &[&"a".repeat(32_800)]).is_err());
}
