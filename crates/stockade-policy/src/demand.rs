//! What a grant asks of a backend, as a list that each backend must answer in full.

use crate::{GrantSet, Limits};

/// One thing that a request asks for beyond the default view.
///
/// It is exhaustive on purpose: a new variant does not compile until every backend has answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    Read,
    Write,
    Tool,
    ReadOnly,
    Hide,
    DenyNetwork,
    Resolve,
    Network,
    HostPort,
    Publish,
    Secret,
    Request,
    Registries,
    Ask,
    AgentHome,
    Socket,
    Hermetic,
    Root,
    Image,
    WorkspaceAt,
    Mount,
    Device,
    Gpu,
    Memory,
    Cpus,
    Pids,
    Fuel,
    CpuTime,
    Disk,
    Stack,
    Trace,
    /// To stay up, and take many commands.
    Box,
}

impl Demand {
    /// The demands of `grant`, for a command that may be traced.
    pub fn all_of(grant: &GrantSet, is_traced: bool) -> impl Iterator<Item = Demand> {
        // With no `..`, a new field does not compile until it is sorted here.
        let GrantSet {
            // These are served before any backend is asked, in the same way for all.
            workspace: _,
            keep: _,
            from: _,
            files: _,
            execute: _,
            env: _,
            read_only,
            read,
            write,
            hide,
            root,
            image,
            workspace_at,
            mounts,
            devices,
            gpus,
            hermetic,
            tools,
            network,
            deny_network,
            resolve,
            host_ports,
            publish,
            secrets,
            requests,
            registries,
            ask,
            agent_home,
            sockets,
            limits:
                Limits {
                    memory,
                    cpus,
                    pids,
                    fuel,
                    cpu_time,
                    output: _,
                    disk,
                    stack,
                },
        } = grant;
        let all = [
            (Demand::Fuel, fuel.is_some()),
            (Demand::Root, root.is_some()),
            (Demand::Image, image.is_some()),
            (Demand::WorkspaceAt, workspace_at.is_some()),
            (Demand::Mount, !mounts.is_empty()),
            (Demand::Device, !devices.is_empty()),
            (Demand::Gpu, gpus.is_some()),
            (Demand::Read, !read.is_empty()),
            (Demand::Write, !write.is_empty()),
            (Demand::Tool, !tools.is_empty()),
            (Demand::ReadOnly, *read_only),
            (Demand::Hide, !hide.is_empty()),
            // Before the grants that they narrow, so that no refusal advises a useless --waive.
            (Demand::DenyNetwork, !deny_network.is_empty()),
            (Demand::Resolve, !resolve.is_empty()),
            (Demand::Secret, !secrets.is_empty()),
            (Demand::Request, !requests.is_empty()),
            (Demand::Registries, *registries),
            (Demand::Ask, ask.is_some()),
            (Demand::AgentHome, agent_home.is_some()),
            (Demand::Network, !network.is_empty()),
            (Demand::HostPort, !host_ports.is_empty()),
            (Demand::Publish, !publish.is_empty()),
            (Demand::Socket, !sockets.is_empty()),
            (Demand::Hermetic, *hermetic),
            (Demand::Memory, memory.is_some()),
            (Demand::Cpus, cpus.is_some()),
            (Demand::Pids, pids.is_some()),
            (Demand::CpuTime, cpu_time.is_some()),
            (Demand::Disk, disk.is_some()),
            (Demand::Stack, stack.is_some()),
            (Demand::Trace, is_traced),
        ];
        (all.into_iter()).filter_map(|(demand, is_made)| is_made.then_some(demand))
    }

    /// What a user calls it.
    pub fn name(self) -> &'static str {
        match self {
            Demand::Read => "--read",
            Demand::Write => "--write",
            Demand::Tool => "--tool",
            Demand::ReadOnly => "--read-only",
            Demand::Hide => "--hide",
            Demand::DenyNetwork => "--deny-net",
            Demand::Resolve => "--resolve",
            Demand::Network => "--net",
            Demand::HostPort => "--host-port",
            Demand::Publish => "--publish",
            Demand::Secret => "--secret",
            Demand::Request => "--allow-request",
            Demand::Registries => "--registries",
            Demand::Ask => "--ask",
            Demand::AgentHome => "--agent-home",
            Demand::Socket => "--socket",
            Demand::Hermetic => "--hermetic",
            Demand::Root => "--root",
            Demand::Image => "--image",
            Demand::WorkspaceAt => "--workspace-at",
            Demand::Mount => "--mount",
            Demand::Device => "--device",
            Demand::Gpu => "--gpu",
            Demand::Memory => "--memory",
            Demand::Cpus => "--cpus",
            Demand::Pids => "--pids",
            Demand::Fuel => "--fuel",
            Demand::CpuTime => "--cpu-time",
            Demand::Disk => "--disk",
            Demand::Stack => "--stack",
            Demand::Trace => "the trace",
            Demand::Box => "--box",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_option_makes_its_own_demand_and_no_other() {
        let plain = || crate::workspace_grant("/w", "cc").env("A", "b");
        let grants = [
            (plain().read("/p"), "--read"),
            (plain().write("/p"), "--write"),
            (plain().tool("cc"), "--tool"),
            (plain().root("/p"), "--root"),
            (plain().image("i"), "--image"),
            (plain().workspace_at("/p"), "--workspace-at"),
            (plain().mount("/p", "/q"), "--mount"),
            (plain().device("/dev/d"), "--device"),
            (plain().gpus("all"), "--gpu"),
            (plain().read_only(), "--read-only"),
            (plain().hide("/p"), "--hide"),
            (plain().deny_network("h"), "--deny-net"),
            (plain().resolve("h=::1"), "--resolve"),
            (plain().network("h"), "--net"),
            (plain().host_port(1), "--host-port"),
            (plain().publish(1), "--publish"),
            (plain().secret("A=h"), "--secret"),
            (plain().allow_request("* h/*"), "--allow-request"),
            (plain().registries(), "--registries"),
            (plain().ask(crate::ASK_TIMEOUT), "--ask"),
            (plain().socket("/s"), "--socket"),
            (plain().hermetic(), "--hermetic"),
            (plain().memory(1), "--memory"),
            (plain().cpus(1.0), "--cpus"),
            (plain().pids(1), "--pids"),
            (plain().fuel(1), "--fuel"),
            (plain().cpu_time(crate::ASK_TIMEOUT), "--cpu-time"),
            (plain().disk(1), "--disk"),
            (plain().stack(1), "--stack"),
        ];
        for (grant, flag) in grants {
            assert!(Demand::all_of(&grant, false).map(Demand::name).eq([flag]));
        }
        assert!(Demand::all_of(&plain(), true).eq([Demand::Trace]));
    }
}
