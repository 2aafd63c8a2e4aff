//! The standard streams, clocks, randomness, the absent network, and the overridden functions.

use std::time::Duration;

use rustix::termios::isatty;
use stockade_wasi_protocol::{Ending, Refused};
use wasmtime::Result;

use super::handles::{Resource, STATELESS, STDERR, STDIN, STDOUT};
use super::streams::MAX_TRANSFER;
use super::{Call, Imports, functions};
use crate::fs::standard_stream;
use crate::guest::Stop;
use crate::host::{fill_random, nanoseconds, wall_clock};
use crate::python::PREFIX;

/// A socket's `error-code`.
const ACCESS_DENIED: u8 = 1;

pub fn define(linker: &mut Imports) -> Result<()> {
    define_process(linker)?;
    define_clocks(linker)?;
    define_network(linker)?;
    functions! { linker, "wasi:random/random@0.2.0", stores,
        "get-random-bytes" => |_call, length: u64| {
            let mut bytes = vec![0; length.min(MAX_TRANSFER) as usize];
            // The C library traps on a short answer, which is better than a predictable one.
            fill_random(&mut bytes).map(|()| bytes).unwrap_or_default()
        };
    }
    Ok(())
}

/// What CPython reads as it starts, before the snapshot. The driver sets the run's own variables.
fn boot_environment() -> Vec<(Vec<u8>, Vec<u8>)> {
    let variables = [
        ("LC_ALL", "C.UTF-8"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
        ("PYTHONHOME", PREFIX),
        ("PYTHONNOUSERSITE", "1"),
    ];
    (variables.map(|(name, value)| (name.into(), value.into()))).into()
}

fn define_process(linker: &mut Imports) -> Result<()> {
    functions! { linker, "wasi:cli/environment@0.2.0", stores,
        "get-environment" => |_call| boot_environment();
    }
    functions! { linker, "wasi:cli/stdin@0.2.0", returns, "get-stdin" => |_call| STDIN; }
    functions! { linker, "wasi:cli/stdout@0.2.0", returns, "get-stdout" => |_call| STDOUT; }
    functions! { linker, "wasi:cli/stderr@0.2.0", returns, "get-stderr" => |_call| STDERR; }
    functions! { linker, "wasi:cli/terminal-stdin@0.2.0", stores,
        "get-terminal-stdin" => |_call| None::<u32>;
    }
    functions! { linker, "wasi:cli/terminal-stdout@0.2.0", stores,
        "get-terminal-stdout" => |_call| None::<u32>;
    }
    functions! { linker, "wasi:cli/terminal-stderr@0.2.0", stores,
        "get-terminal-stderr" => |_call| None::<u32>;
    }
    functions! { linker, "env", returns,
        "isatty" => |_call, fd| u32::from(standard_stream(fd).is_some_and(isatty));
        "dlopen" => |_call, _path, _flags| 0;
        "dlerror" => |_call| 0;
    }
    for name in ["exit", "_exit"] {
        linker.func_wrap("env", name, |code: u32| -> Result<()> {
            Err(Stop(Ending::Exited(code as u8)).into())
        })?;
    }
    Ok(())
}

fn define_clocks(linker: &mut Imports) -> Result<()> {
    functions! { linker, "wasi:clocks/monotonic-clock@0.2.0", returns,
        "now" => |call| nanoseconds(call.host.uptime());
        "resolution" => |_call| 1_u64;
        "subscribe-instant" => |call, time: u64| call.timer(Duration::from_nanos(time));
        "subscribe-duration" => |call, wait: u64| {
            call.timer(call.host.uptime() + Duration::from_nanos(wait))
        };
    }
    functions! { linker, "wasi:clocks/wall-clock@0.2.0", stores,
        "now" => |_call| wall_clock();
        "resolution" => |_call| Duration::from_nanos(1);
    }
    Ok(())
}

fn define_network(linker: &mut Imports) -> Result<()> {
    functions! { linker, "wasi:sockets/instance-network@0.2.0", returns,
        "instance-network" => |_call| STATELESS;
    }
    functions! { linker, "wasi:sockets/tcp-create-socket@0.2.0", stores,
        "create-tcp-socket" => |call, _family| call.refuse_network();
    }
    functions! { linker, "wasi:sockets/udp-create-socket@0.2.0", stores,
        "create-udp-socket" => |call, _family| call.refuse_network();
    }
    functions! { linker, "wasi:sockets/ip-name-lookup@0.2.0", stores,
        "resolve-addresses" => |call, _network, _name, _length| call.refuse_network();
    }
    Ok(())
}

impl Call<'_> {
    /// With no handle to spare, the wait ends at once.
    fn timer(&mut self, time: Duration) -> u32 {
        let timer = self.handles.insert(Resource::Timer(time));
        timer.unwrap_or(STATELESS)
    }

    fn refuse_network(&self) -> Result<u32, u8> {
        self.mounts.refusals.add(Refused::Network);
        Err(ACCESS_DENIED)
    }
}
