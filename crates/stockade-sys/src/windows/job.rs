//! Jobs: sets of processes that are limited, counted and ended together.

use std::io;
use std::os::windows::io::{AsHandle, BorrowedHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::IO::{CreateIoCompletionPort, GetQueuedCompletionStatus};
use windows_sys::Win32::System::JobObjects::*;
use windows_sys::Win32::System::SystemServices::{
    JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT, JOB_OBJECT_MSG_JOB_MEMORY_LIMIT,
};

use super::{adopt, check, raw};

/// No process may break away, and a crash opens no dialogue that would wait for a person.
const ALWAYS: u32 =
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;

/// A command can make messages faster than they are read.
const MOST_MESSAGES_AT_ONCE: usize = 4096;

/// The exit code of a process that was killed.
const KILLED: u32 = 137;

/// Its processes are killed when this is dropped, or when this process ends in any way.
#[derive(Debug)]
pub struct Job {
    handle: OwnedHandle,
    messages: OwnedHandle,
}

/// Limits on all of a Job's processes together.
#[derive(Clone, Copy, Debug)]
pub struct Ceilings {
    /// Committed bytes.
    pub memory: u64,
    pub processes: u32,
    /// Ten-thousandths of the machine's processor time.
    pub processor_share: Option<u32>,
}

/// What a Job's processes have done.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub alive: u32,
    pub processor_time: Duration,
    pub peak_memory: u64,
    pub was_refused_memory: bool,
    pub was_refused_a_process: bool,
}

impl Job {
    pub fn new() -> io::Result<Job> {
        // SAFETY: each handle is new. With no attributes, neither is inherited.
        let job = unsafe {
            let port = || CreateIoCompletionPort(INVALID_HANDLE_VALUE, null_mut(), 0, 1);
            Job {
                handle: adopt(CreateJobObjectW(null(), null()))?,
                messages: adopt(port())?,
            }
        };
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = ALWAYS;
        job.set(JobObjectExtendedLimitInformation, &limits)?;
        let port = JOBOBJECT_ASSOCIATE_COMPLETION_PORT {
            CompletionKey: null_mut(),
            CompletionPort: raw(&job.messages),
        };
        job.set(JobObjectAssociateCompletionPortInformation, &port)?;
        Ok(job)
    }

    /// Sets the ceilings, and reads them back: Wine, for one, accepts them and keeps none.
    pub fn limit(&self, ceilings: Ceilings) -> io::Result<()> {
        let flags = ALWAYS | JOB_OBJECT_LIMIT_JOB_MEMORY | JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION {
            JobMemoryLimit: ceilings.memory.try_into().unwrap_or(usize::MAX),
            ..Default::default()
        };
        limits.BasicLimitInformation.LimitFlags = flags;
        limits.BasicLimitInformation.ActiveProcessLimit = ceilings.processes;
        self.set(JobObjectExtendedLimitInformation, &limits)?;
        let kept = self.limits()?;
        if kept.BasicLimitInformation.LimitFlags & flags != flags || kept.JobMemoryLimit == 0 {
            return Err(io::Error::other("the Job did not keep its limits"));
        }
        let Some(share) = ceilings.processor_share else {
            return Ok(());
        };
        let rate = JOBOBJECT_CPU_RATE_CONTROL_INFORMATION {
            ControlFlags: JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP,
            Anonymous: JOBOBJECT_CPU_RATE_CONTROL_INFORMATION_0 { CpuRate: share },
        };
        self.set(JobObjectCpuRateControlInformation, &rate)
    }

    /// Starts to end every process, and does not wait.
    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(raw(self), KILLED) };
    }

    /// Brings `tally` up to date.
    pub fn count(&self, tally: &mut Tally) -> io::Result<()> {
        for _ in 0..MOST_MESSAGES_AT_ONCE {
            let (port, mut message, mut key, mut process) = (raw(&self.messages), 0, 0, null_mut());
            // SAFETY: each pointer is to a local of the right type.
            if unsafe { GetQueuedCompletionStatus(port, &mut message, &mut key, &mut process, 0) }
                == 0
            {
                break;
            }
            tally.was_refused_memory |= message == JOB_OBJECT_MSG_JOB_MEMORY_LIMIT;
            tally.was_refused_a_process |= message == JOB_OBJECT_MSG_ACTIVE_PROCESS_LIMIT;
        }
        let totals: JOBOBJECT_BASIC_ACCOUNTING_INFORMATION =
            self.get(JobObjectBasicAccountingInformation)?;
        let ticks = totals.TotalUserTime.saturating_add(totals.TotalKernelTime);
        tally.alive = totals.ActiveProcesses;
        tally.processor_time = Duration::from_micros(ticks.unsigned_abs() / 10);
        tally.peak_memory = self.limits()?.PeakJobMemoryUsed as u64;
        Ok(())
    }

    fn limits(&self) -> io::Result<JOBOBJECT_EXTENDED_LIMIT_INFORMATION> {
        self.get(JobObjectExtendedLimitInformation)
    }

    fn set<T>(&self, class: JOBOBJECTINFOCLASS, value: &T) -> io::Result<()> {
        let (value, size) = (std::ptr::from_ref(value).cast(), size_of::<T>() as u32);
        // SAFETY: Windows reads no more than `size` bytes.
        check(unsafe { SetInformationJobObject(raw(self), class, value, size) })
    }

    /// `T` is made of integers alone.
    fn get<T: Default>(&self, class: JOBOBJECTINFOCLASS) -> io::Result<T> {
        let mut value = T::default();
        let (place, size) = ((&raw mut value).cast(), size_of::<T>() as u32);
        // SAFETY: Windows writes no more than `size` bytes, and any bytes are a valid `T`.
        check(unsafe { QueryInformationJobObject(raw(self), class, place, size, null_mut()) })?;
        Ok(value)
    }
}

impl AsHandle for Job {
    fn as_handle(&self) -> BorrowedHandle<'_> {
        self.handle.as_handle()
    }
}
