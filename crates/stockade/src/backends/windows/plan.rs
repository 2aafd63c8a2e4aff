//! What a run's container is granted and limited to, worked out with no call to Windows.

use std::path::{Path, PathBuf};

use stockade_policy::{Answers, Assurance, Demand, Limits, SandboxError};

use crate::backends::filesystem;
use crate::backends::support::{NO_BOXES, NO_FUEL, NO_MOUNTS, ONLY_LINUX, Support};
use crate::view::{Entry, View};

const MIB: u64 = 1 << 20;
const USUAL_PROCESSES: u64 = 4096;
/// A Job's processor rate is in these parts of the whole machine.
const WHOLE_MACHINE: f64 = 10_000.0;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Grant {
    pub path: PathBuf,
    pub writes: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Machine {
    pub memory: u64,
    pub processors: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Ceilings {
    pub memory: u64,
    pub processes: u32,
    pub cpus: f64,
    /// None where `cpus` is the whole machine or more.
    pub processor_share: Option<u32>,
}

/// What a container with no capabilities can give.
#[deny(clippy::wildcard_enum_match_arm)]
pub(super) fn support(demand: Demand) -> Support {
    use Demand::*;
    match demand {
        // One path inside another is refused below, once the view is known.
        Read | Write | Tool | ReadOnly | Hide | Memory | Cpus | Pids => Support::Enforced,
        DenyNetwork => Support::Moot,
        Network | Resolve | HostPort | Publish | Socket => {
            Support::Lacking("an AppContainer has the whole network or none of it")
        }
        Hermetic => Support::Lacking("every AppContainer can run the system's programs"),
        Trace => Support::Lacking("only Linux can watch a command's calls"),
        Secret | Demand::Request | Registries | Ask | AgentHome => ONLY_LINUX,
        CpuTime | Disk | Stack | Device | Gpu => ONLY_LINUX,
        Root | Image | WorkspaceAt | Mount => NO_MOUNTS,
        Fuel => NO_FUEL,
        Demand::Box => NO_BOXES,
    }
}

/// The real paths whose access lists must admit the container.
///
/// Rights are inherited downwards, and Windows ignores an entry that denies an AppContainer
/// something. So nothing narrower can lie inside a grant, but inside a copy it can.
pub(super) fn grants(view: &View) -> Result<Vec<Grant>, SandboxError> {
    let around = |path: &Path, wanted: fn(&Entry) -> bool| {
        let mut above = path.ancestors().skip(1);
        let is_wanted = |at: &&Path| view.entries.0.get(*at).is_some_and(wanted);
        above.find(is_wanted).map(Path::to_owned)
    };
    for path in &view.hidden {
        let is_open = |entry: &Entry| matches!(entry, Entry::System | Entry::Read | Entry::Write);
        if let Some(outer) = around(path, is_open) {
            return Err(nested(format!("hide {}", path.display()), &outer));
        }
    }
    let mut grants = Vec::new();
    for (path, entry) in view.entries.iter() {
        if matches!(entry, Entry::Read | Entry::Copy)
            && let Some(outer) = around(path, |entry| *entry == Entry::Write)
        {
            return Err(nested(format!("keep {} unwritten", path.display()), &outer));
        }
        let is_readable = |entry: &Entry| matches!(entry, Entry::System | Entry::Read);
        let writes = match entry {
            Entry::Write => true,
            Entry::Read if around(path, is_readable).is_none() => false,
            _ => continue,
        };
        let path = path.into();
        grants.push(Grant { path, writes });
    }
    Ok(grants)
}

fn nested(action: String, outer: &Path) -> SandboxError {
    SandboxError::unenforceable(
        action,
        format!(
            "an AppContainer cannot be given only a part of {}",
            outer.display()
        ),
        "grant the paths beside it one by one, or grant that path too",
    )
}

/// The limits that were asked for, and generous ones for the rest.
pub(super) fn ceilings(limits: &Limits, machine: Machine) -> Result<Ceilings, SandboxError> {
    let out_of_range = |flag: &str, range: &str| {
        let (action, recovery) = (format!("enforce {flag}"), format!("give it {range}"));
        SandboxError::invalid_args(action, "the limit is out of range", recovery)
    };
    let memory = limits.memory.unwrap_or(machine.memory / MIB * 3 / 4 * MIB);
    if memory < MIB {
        return Err(out_of_range("--memory", "a size of 1M or more"));
    }
    let processes = u32::try_from(limits.pids.unwrap_or(USUAL_PROCESSES)).ok();
    let processes = processes.filter(|&count| count > 0);
    let processes = processes.ok_or_else(|| out_of_range("--pids", "from 1 to 4294967295"))?;
    let all = f64::from(machine.processors);
    let cpus = limits.cpus.unwrap_or(all);
    let share = (cpus * WHOLE_MACHINE / all).floor();
    if share.is_nan() || share < 1.0 {
        let range = format!("{} or more", all / WHOLE_MACHINE);
        return Err(out_of_range("--cpus", &range));
    }
    Ok(Ceilings {
        memory,
        processes,
        cpus,
        processor_share: (share < WHOLE_MACHINE).then_some(share as u32),
    })
}

/// `resources` is the answer of the Job that was given the ceilings.
pub(super) fn answers(view: &View, resources: Assurance) -> Answers {
    Answers {
        filesystem: filesystem::in_copy(view),
        paths: Assurance::held("AppContainer").except(
            "ALL APPLICATION PACKAGES",
            "what an access list opens to this group, or has no access list, is open to it",
        ),
        network: Assurance::held("AppContainer with no capabilities"),
        process_tree: Assurance::held("Job"),
        user: Assurance::held("AppContainer of its own")
            .except("process names", "they may be listed"),
        resources,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backends::contract::Request;
    use crate::backends::support::refuse_unmet;
    use crate::request::Command;
    use stockade_policy::{Assurances, Backend, GrantSet, Guarantee};

    fn admit(grant: &GrantSet, command: Option<&Command>) -> Result<(), SandboxError> {
        let backend = Backend::WindowsJobObject;
        let mut request = Request::dry_run(grant);
        request.command = command;
        refuse_unmet(backend, request.demands(), &Default::default(), support)
    }

    const MACHINE: Machine = Machine {
        memory: 8 << 30,
        processors: 8,
    };

    fn view(entries: &[(&str, Entry)], hidden: &[&str]) -> View {
        let mut view = View::default();
        view.entries.set("/windows", Entry::System);
        view.entries.set("/home", Entry::Private(0o700));
        view.workspace = Some("/home/work".into());
        view.entries.set("/home/work", Entry::Copy);
        (entries.iter()).for_each(|(path, entry)| view.entries.set(path, entry.clone()));
        view.hidden.extend(hidden.iter().map(Into::into));
        view
    }

    #[test]
    fn only_what_was_asked_for_is_granted() {
        let entries = [
            ("/data", Entry::Read),
            ("/data/inner", Entry::Read),
            ("/data/out", Entry::Write),
            ("/home/work/vendor", Entry::Read),
            ("/windows/fonts", Entry::Read),
        ];
        let granted = grants(&view(&entries, &["/home/work/.env"])).unwrap();
        let granted = granted
            .iter()
            .map(|it| (it.path.to_str().unwrap(), it.writes));
        let expected = [
            ("/data", false),
            ("/data/out", true),
            ("/home/work/vendor", false),
        ];
        assert_eq!(granted.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn nothing_narrower_can_lie_inside_a_grant() {
        for (entries, hidden) in [
            (&[("/data", Entry::Read)][..], &["/data/key"][..]),
            (&[], &["/windows/key"]),
            // The copy leaves it out, but the real tree can be read.
            (&[("/home", Entry::Read)], &["/home/work/.env"]),
            (&[("/out", Entry::Write), ("/out/hooks", Entry::Read)], &[]),
            (&[("/home", Entry::Write)], &[]),
        ] {
            let error = grants(&view(entries, hidden)).unwrap_err();
            assert_eq!(error.code(), "E_UNENFORCEABLE", "{entries:?}");
        }
    }

    #[test]
    fn a_grant_that_needs_a_capability_is_refused_by_name() {
        let plain = GrantSet::new;
        assert!(admit(&plain().deny_network("example.com"), None).is_ok());
        for (grant, flag) in [
            (plain().network("example.com"), "--net"),
            (plain().host_port(80), "--host-port"),
            (plain().publish(80), "--publish"),
            (plain().hermetic(), "--hermetic"),
        ] {
            let error = admit(&grant, None).unwrap_err();
            assert!(error.refusal().recovery.contains(flag), "{error}");
        }
        assert!(admit(&plain(), Some(&Command::new("a").trace())).is_err());
    }

    #[test]
    fn cores_become_a_share_of_the_machine_that_is_never_more() {
        let of = |grant: GrantSet| ceilings(&grant.limits, MACHINE);
        let share = |cpus| of(GrantSet::new().cpus(cpus)).map(|it| it.processor_share);
        assert_eq!(share(1.5), Ok(Some(1875)));
        assert_eq!(share(0.01), Ok(Some(12)));
        assert_eq!(share(8.0), Ok(None));
        assert!(share(0.0001).is_err() && share(f64::NAN).is_err());
        let usual = of(GrantSet::new()).unwrap();
        assert_eq!((usual.memory, usual.cpus), (6 << 30, 8.0));
        assert!(of(GrantSet::new().pids(0)).is_err() && of(GrantSet::new().pids(1 << 32)).is_err());
        assert!(of(GrantSet::new().memory(1)).is_err());
    }

    #[test]
    fn answers_follow_the_view_and_the_job() {
        let in_place = view(&[("/home/work", Entry::Write)], &[]);
        let answers = answers(&in_place, Assurance::not_held("no_ceilings", "test"));
        let answers = Assurances::from(answers);
        let lacking = answers.iter().filter(|(_, answer)| !answer.held);
        let lacking: Vec<_> = lacking.map(|(axis, _)| axis).collect();
        assert_eq!(lacking, [Guarantee::Filesystem, Guarantee::Resources]);
    }
}
