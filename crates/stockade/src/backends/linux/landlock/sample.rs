//! Finds out what `linux_landlock` would have, by installing filters in a helper.

use std::io;

use stockade_policy::{Offer, Offerings};
use stockade_sys::wire::{Report, Step};
use stockade_sys::{landlock, seccomp};

use crate::backends::linux::helper::Client;
use crate::backends::linux::steps::Part;
use crate::base::os::is_shortage;

const LISTENER_STEP: u32 = 2;

/// An error is a shortage, after which `machine` lacks what it may well have.
pub(crate) fn sample(machine: &mut Offerings) -> io::Result<()> {
    // Tests have a new kernel play an old one. The claims fall with the version.
    let played = std::env::var("STOCKADE_TEST_LANDLOCK_ABI").ok();
    let played = played.filter(|_| cfg!(debug_assertions));
    let played = played.and_then(|version| version.parse().ok());
    machine.landlock_abi = landlock::abi().min(played.unwrap_or(u32::MAX));

    let both = |offer: Offer| (offer.clone(), offer);
    let tried = try_filters();
    let failure = match &tried {
        Ok(Some(Report::Failed { errno, .. })) => Some(*errno),
        Ok(_) => None,
        Err(error) => error.raw_os_error(),
    };
    (machine.seccomp, machine.seccomp_listener) = match tried {
        Ok(Some(Report::Ended { .. })) => both(Offer::Present),
        Ok(Some(Report::Failed { step, .. })) if step == LISTENER_STEP => {
            let why = "an outer sandbox has one, or forbids it";
            (Offer::Present, Offer::Absent(why.into()))
        }
        Ok(Some(Report::Failed { errno, .. })) => both(Offer::Absent(
            io::Error::from_raw_os_error(errno).to_string(),
        )),
        Ok(_) => both(Offer::Absent("the helper was killed".into())),
        Err(error) => both(Offer::Absent(format!("the helper cannot work: {error}"))),
    };
    let shortage = failure
        .map(io::Error::from_raw_os_error)
        .filter(is_shortage);
    shortage.map_or(Ok(()), Err)
}

fn try_filters() -> io::Result<Option<Report>> {
    // Init looks the command's processes up there, by their ids.
    if std::fs::read_link("/proc/self")? != *std::process::id().to_string() {
        return Err(io::Error::other("/proc is that of another PID namespace"));
    }
    let filter = &seccomp::allow_all();
    let mut part = Part::<()>::default();
    part.steps.push(Step::Renounce);
    for (assisted, plain) in [(&[][..], &filter[..]), (filter, &[])] {
        part.steps.push(Step::Filter { assisted, plain });
    }
    let mut client = Client::spawn()?;
    client.send(part)?;
    Ok(client.receive().map(|(report, _)| report))
}
