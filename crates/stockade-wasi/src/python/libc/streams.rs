//! `wasi:io`. Reads and writes block, so a stream is always ready for the next.

use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;

use rustix::fs::{SeekFrom, seek};
use rustix::io::{Errno, Result, pread};

use super::handles::{STATELESS, STDIN, standard};
use super::{Call, Imports, functions};
use crate::fs::{errno, read_stream, write_stream};
use crate::memory::number;

/// The most bytes that the runtime buffers for one read.
pub const MAX_TRANSFER: u64 = 16 << 20;

const MAX_POLLED: u32 = 1 << 16;

/// A `stream-error`, which is laid out as a result: an operation failed, or the stream is closed.
type StreamError = std::result::Result<u32, ()>;
const FAILED: StreamError = Ok(STATELESS);
const CLOSED: StreamError = Err(());

pub fn define(linker: &mut Imports) -> wasmtime::Result<()> {
    functions! { linker, "wasi:io/error@0.2.0", returns,
        "[resource-drop]error" => |_call, _error| ();
    }
    functions! { linker, "wasi:io/poll@0.2.0", returns,
        "[resource-drop]pollable" => |call, pollable| call.handles.remove(pollable);
        "[method]pollable.block" => |call, pollable| {
            let _ = call.host.wait(&[call.handles.event(pollable)]);
        };
    }
    functions! { linker, "wasi:io/poll@0.2.0", stores,
        "poll" => |call, list, count| call.poll(list, count).unwrap_or_default();
    }
    functions! { linker, "wasi:io/streams@0.2.0", returns,
        "[resource-drop]input-stream" => |call, stream| call.handles.remove(stream);
        "[resource-drop]output-stream" => |call, stream| call.handles.remove(stream);
        "[method]input-stream.subscribe" => |_call, stream| {
            if stream == STDIN { STDIN } else { STATELESS }
        };
        "[method]output-stream.subscribe" => |_call, _stream| STATELESS;
    }
    functions! { linker, "wasi:io/streams@0.2.0", stores,
        "[method]input-stream.read" => |call, stream, length: u64| match call.read(stream, length) {
            Ok(bytes) if bytes.is_empty() && length > 0 => Err(CLOSED),
            read => read.map_err(|_| FAILED),
        };
        "[method]output-stream.check-write" => |_call, _stream| {
            Ok::<_, StreamError>(u64::from(u32::MAX >> 1))
        };
        "[method]output-stream.write" => |call, stream, bytes, length| {
            let written = call.write(stream, bytes, length);
            written.map_err(|error| if error == Errno::PIPE { CLOSED } else { FAILED })
        };
        "[method]output-stream.blocking-flush" => |_call, _stream| Ok::<_, StreamError>(());
    }
    Ok(())
}

impl Call<'_> {
    /// The positions in the list of the pollables that are ready.
    fn poll(&self, list: u32, count: u32) -> Result<Vec<u32>> {
        let pollables = self.memory.records::<4>(list, count.min(MAX_POLLED))?;
        let event = |pollable: &[u8; 4]| self.handles.event(number(pollable) as u32);
        let events: Vec<_> = pollables.iter().map(event).collect();
        let ready = (0..).zip(self.host.wait(&events)?);
        Ok(ready
            .filter_map(|(at, ready)| ready.then_some(at))
            .collect())
    }

    fn read(&mut self, stream: u32, length: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(MAX_TRANSFER) as usize];
        let read = if let Some(standard) = standard(stream) {
            read_stream(standard, &mut bytes)?
        } else {
            let stream = self.handles.stream(stream)?;
            let position = stream.position.as_mut().ok_or(Errno::BADF)?;
            let read = match pread(&stream.file, &mut bytes, *position) {
                Err(Errno::SPIPE) => read_stream(stream.file.as_fd(), &mut bytes)?,
                read => read?,
            };
            *position = position.saturating_add(read as u64);
            read
        };
        bytes.truncate(read);
        Ok(bytes)
    }

    fn write(&mut self, stream: u32, bytes: u32, length: u32) -> Result<()> {
        let bytes = self.memory.bytes(bytes, length)?;
        if let Some(standard) = standard(stream) {
            return write_stream(standard, bytes);
        }
        let stream = self.handles.stream(stream)?;
        let Some(position) = &mut stream.position else {
            // A pipe has no end to go to.
            let _ = seek(&stream.file, SeekFrom::End(0));
            return write_stream(stream.file.as_fd(), bytes);
        };
        match stream.file.write_all_at(bytes, *position).map_err(errno) {
            Err(Errno::SPIPE) => write_stream(stream.file.as_fd(), bytes)?,
            written => written?,
        }
        *position = position.saturating_add(length.into());
        Ok(())
    }
}
