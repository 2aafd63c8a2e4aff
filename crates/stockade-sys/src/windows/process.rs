//! Starting a process that runs no instruction until it is known to be confined.

use std::ffi::OsStr;
use std::io;
use std::marker::PhantomData;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::io::OwnedHandle;
use std::path::Path;
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::{
    HANDLE_FLAG_INHERIT, SetHandleInformation, WAIT_OBJECT_0, WAIT_TIMEOUT,
};
use windows_sys::Win32::Security::SECURITY_CAPABILITIES;
use windows_sys::Win32::System::JobObjects::IsProcessInJob;
use windows_sys::Win32::System::Threading::*;

use super::{Job, Sid, adopt, check, raw, token, wide};

/// `CREATE_NO_WINDOW` gives it a hidden console of its own, in place of the caller's.
const FLAGS: u32 = CREATE_SUSPENDED
    | CREATE_NO_WINDOW
    | CREATE_UNICODE_ENVIRONMENT
    | EXTENDED_STARTUPINFO_PRESENT
    | BELOW_NORMAL_PRIORITY_CLASS;

/// All that a new process is given.
#[derive(Debug)]
pub struct ProcessSpec<'a> {
    /// An absolute path. Nothing is searched for.
    pub program: &'a Path,
    pub command_line: &'a OsStr,
    /// `NAME=VALUE` and a NUL for each variable.
    pub environment: &'a OsStr,
    pub directory: &'a Path,
    /// Three different handles, and the only ones that it inherits.
    pub streams: [OwnedHandle; 3],
    pub job: &'a Job,
    pub container: Option<&'a Sid>,
}

/// The first process of a Job.
#[derive(Debug)]
pub struct Process(OwnedHandle);

impl ProcessSpec<'_> {
    /// Starts the process, or leaves none. `Unsupported` means that it could not be confined.
    pub fn start(self) -> io::Result<Process> {
        let (process, thread) = self.create_suspended()?;
        // SAFETY: the handle is open.
        let resume = || check((unsafe { ResumeThread(raw(&thread)) } != u32::MAX).into());
        if let Err(error) = self.verify(&process).and_then(|()| resume()) {
            // SAFETY: the handle is open.
            unsafe { TerminateProcess(raw(&process), 1) };
            return Err(error);
        }
        Ok(Process(process))
    }

    /// The Job is named at creation, so that a suspended process cannot outlive a killed caller.
    fn create_suspended(&self) -> io::Result<(OwnedHandle, OwnedHandle)> {
        let (program, directory) = (wide(self.program)?, wide(self.directory)?);
        let mut command_line = wide(self.command_line)?;
        let environment: Vec<u16> = self.environment.encode_wide().chain([0, 0]).collect();
        let (streams, jobs) = (self.streams.each_ref().map(raw), [raw(self.job)]);
        let identity = self.container.map(|sid| SECURITY_CAPABILITIES {
            AppContainerSid: sid.as_ptr(),
            ..Default::default()
        });
        let mut attributes = Attributes::new(3)?;
        attributes.add(PROC_THREAD_ATTRIBUTE_HANDLE_LIST, &streams)?;
        attributes.add(PROC_THREAD_ATTRIBUTE_JOB_LIST, &jobs)?;
        if let Some(identity) = &identity {
            attributes.add(PROC_THREAD_ATTRIBUTE_SECURITY_CAPABILITIES, identity)?;
        }
        let startup = STARTUPINFOEXW {
            StartupInfo: STARTUPINFOW {
                cb: size_of::<STARTUPINFOEXW>() as u32,
                dwFlags: STARTF_USESTDHANDLES,
                hStdInput: streams[0],
                hStdOutput: streams[1],
                hStdError: streams[2],
                ..Default::default()
            },
            lpAttributeList: attributes.as_ptr(),
        };
        let mut made = PROCESS_INFORMATION::default();
        // SAFETY: every string ends in NUL and outlives the call, as do the attributes. On success
        // both handles are new.
        unsafe {
            for stream in streams {
                check(SetHandleInformation(
                    stream,
                    HANDLE_FLAG_INHERIT,
                    HANDLE_FLAG_INHERIT,
                ))?;
            }
            check(CreateProcessW(
                program.as_ptr(),
                command_line.as_mut_ptr(),
                null(),
                null(),
                true.into(),
                FLAGS,
                environment.as_ptr().cast(),
                directory.as_ptr(),
                (&raw const startup).cast(),
                &mut made,
            ))?;
            Ok((adopt(made.hProcess)?, adopt(made.hThread)?))
        }
    }

    /// A system may accept an attribute and ignore it.
    fn verify(&self, process: &OwnedHandle) -> io::Result<()> {
        let mut is_in_job = 0;
        // SAFETY: both handles are open.
        check(unsafe { IsProcessInJob(raw(process), raw(self.job), &mut is_in_job) })?;
        let is_contained = |sid| token::is_contained(raw(process), sid).unwrap_or(false);
        let why = match self.container {
            _ if is_in_job == 0 => "the new process was outside its Job",
            Some(sid) if !is_contained(sid) => "the new process was outside its AppContainer",
            _ => return Ok(()),
        };
        Err(io::Error::new(io::ErrorKind::Unsupported, why))
    }
}

impl Process {
    /// The exit code, if the process ends within `limit`.
    pub fn wait(&self, limit: Duration) -> io::Result<Option<u32>> {
        let milliseconds = limit.as_micros().div_ceil(1000).min((INFINITE - 1).into()) as u32;
        let mut code = 0;
        // SAFETY: the handle is open.
        unsafe {
            match WaitForSingleObject(raw(&self.0), milliseconds) {
                WAIT_TIMEOUT => Ok(None),
                WAIT_OBJECT_0 => {
                    check(GetExitCodeProcess(raw(&self.0), &mut code)).map(|()| Some(code))
                }
                _ => Err(io::Error::last_os_error()),
            }
        }
    }
}

/// An attribute list, which points at values that last for `'a`.
struct Attributes<'a>(Vec<usize>, PhantomData<&'a ()>);

impl<'a> Attributes<'a> {
    fn new(most: u32) -> io::Result<Self> {
        let mut size = 0;
        // SAFETY: the first call only gives the size, and the second has that much room.
        unsafe {
            InitializeProcThreadAttributeList(null_mut(), most, 0, &mut size);
            let mut room = vec![0; size.div_ceil(size_of::<usize>())];
            let list = room.as_mut_ptr().cast();
            check(InitializeProcThreadAttributeList(list, most, 0, &mut size))?;
            Ok(Attributes(room, PhantomData))
        }
    }

    fn add<T>(&mut self, attribute: u32, value: &'a T) -> io::Result<()> {
        let (list, attribute) = (self.as_ptr(), attribute as usize);
        let (value, size) = (std::ptr::from_ref(value).cast(), size_of::<T>());
        // SAFETY: the list is initialised, and the value outlives it.
        check(unsafe {
            UpdateProcThreadAttribute(list, 0, attribute, value, size, null_mut(), null())
        })
        .map_err(|error| io::Error::new(io::ErrorKind::Unsupported, error))
    }

    fn as_ptr(&mut self) -> LPPROC_THREAD_ATTRIBUTE_LIST {
        self.0.as_mut_ptr().cast()
    }
}

impl Drop for Attributes<'_> {
    fn drop(&mut self) {
        // SAFETY: the list is initialised, and is not used again.
        unsafe { DeleteProcThreadAttributeList(self.as_ptr()) }
    }
}
