//! Asking at the terminal, where the command can neither type on it nor draw on it.

use std::fs::File;
use std::io::{IsTerminal, Read, Write, stderr, stdin, stdout};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{FileType, fstat};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use stockade::Question;

use super::Answer;

/// None if it cannot be asked here. With `is_captured`, the command's output
/// does not go to ours.
pub fn ask(question: &Question, is_captured: bool) -> Option<Answer> {
    let (stdout, stderr) = (stdout(), stderr());
    let outputs = Vec::from_iter(
        [stdout.as_fd(), stderr.as_fd()]
            .into_iter()
            .filter(|_| !is_captured),
    );
    let is_commands = stdin().is_terminal() || outputs.iter().any(IsTerminal::is_terminal);
    let mut terminal = File::options()
        .read(true)
        .write(true)
        .open("/dev/tty")
        .ok()
        .filter(|_| !is_commands)?;
    (tcgetpgrp(&terminal).ok()? == rustix::process::getpgrp()).then_some(())?;
    // A pipe may lead to the screen, where the command could draw another host over this one.
    let is_piped = outputs.iter().any(|it| {
        fstat(it).is_ok_and(|it| {
            matches!(
                FileType::from_raw_mode(it.st_mode),
                FileType::Fifo | FileType::Socket
            )
        })
    });
    let destination = &question.destination;
    let choices = if is_piped {
        "Type it out for yes:"
    } else {
        "[y]es, [a]lways here, [N]o:"
    };
    tcflush(&terminal, QueueSelector::IFlush).ok()?;
    write!(
        terminal,
        "stockade: let the command reach {destination}? {choices} "
    )
    .ok()?;

    let patience = Duration::from_secs(question.seconds_left).try_into().ok()?;
    let ready = poll(
        &mut [PollFd::new(&terminal, PollFlags::IN)],
        Some(&patience),
    );
    let mut typed = [0; 512];
    let length = if ready == Ok(1) {
        terminal.read(&mut typed).ok()?
    } else {
        0
    };
    if length == 0 {
        writeln!(terminal, "no answer").ok()?;
        return Some(Answer::Unanswered);
    }
    let typed = String::from_utf8_lossy(&typed[..length])
        .trim()
        .to_ascii_lowercase();
    let host = destination.rsplit_once(':').map_or("", |it| it.0);
    Some(match &*typed {
        name if name == destination || name == host => Answer::Yes,
        "y" | "yes" if !is_piped => Answer::Yes,
        "a" | "always" if !is_piped => Answer::Always,
        _ => Answer::No,
    })
}
