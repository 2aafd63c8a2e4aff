//! The calls that concern no file: arguments, clocks, waiting, randomness and sockets.

use std::ffi::OsString;
use std::time::Duration;

use rustix::io::{Errno, Result};

use super::table::Object;
use super::{Call, abi};
use crate::host::{Event, fill_random, nanoseconds, wall_clock};
use crate::memory::{Memory, number};

const MAX_SUBSCRIPTIONS: u32 = 1 << 16;

const EVENT_CLOCK: u8 = 0;
const EVENT_READ: u8 = 1;
const EVENT_WRITE: u8 = 2;

impl Call<'_> {
    pub fn args_sizes_get(&mut self, count: u32, size: u32) -> Result<()> {
        put_sizes(&mut self.memory, &self.process.args, count, size)
    }

    pub fn args_get(&mut self, pointers: u32, text: u32) -> Result<()> {
        put_strings(&mut self.memory, &self.process.args, pointers, text)
    }

    pub fn environ_sizes_get(&mut self, count: u32, size: u32) -> Result<()> {
        put_sizes(&mut self.memory, &self.process.environment, count, size)
    }

    pub fn environ_get(&mut self, pointers: u32, text: u32) -> Result<()> {
        put_strings(&mut self.memory, &self.process.environment, pointers, text)
    }

    /// The two clocks of processor time run with the monotonic one.
    fn now(&self, clock: u32) -> Result<Duration> {
        match clock {
            0 => Ok(wall_clock()),
            1..=3 => Ok(self.host.uptime()),
            _ => Err(Errno::INVAL),
        }
    }

    pub fn clock_res_get(&mut self, clock: u32, out: u32) -> Result<()> {
        self.now(clock)?;
        self.memory.put_u64(out, 1)
    }

    pub fn clock_time_get(&mut self, clock: u32, _precision: u64, out: u32) -> Result<()> {
        self.memory.put_u64(out, nanoseconds(self.now(clock)?))
    }

    fn event(&self, subscription: &[u8; 48]) -> Result<Event> {
        let subject = number(&subscription[16..20]) as u32;
        match subscription[8] {
            EVENT_CLOCK => {
                let mut wait = Duration::from_nanos(number(&subscription[24..32]));
                if subscription[40] & 1 != 0 {
                    wait = wait.saturating_sub(self.now(subject)?);
                }
                Ok(Event::Time(self.host.uptime() + wait))
            }
            EVENT_READ => Ok(match self.process.table.get(subject)?.object {
                Object::Standard(stream) => Event::Readable(stream),
                Object::Opened(_) => Event::AT_ONCE,
            }),
            EVENT_WRITE => self.process.table.get(subject).map(|_| Event::AT_ONCE),
            _ => Err(Errno::INVAL),
        }
    }

    pub fn poll_oneoff(&mut self, list: u32, events: u32, count: u32, out: u32) -> Result<()> {
        if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
            return Err(Errno::INVAL);
        }
        let subscriptions = self.memory.records::<48>(list, count)?;
        let wanted: Vec<_> = subscriptions.iter().map(|one| self.event(one)).collect();
        // A bad subscription is an event with an error, which is ready at once.
        let awaited = wanted.iter().map(|event| event.unwrap_or(Event::AT_ONCE));
        let happened = self.host.wait(&awaited.collect::<Vec<_>>())?;
        let mut records = Vec::new();
        for ((subscription, event), happened) in subscriptions.iter().zip(wanted).zip(happened) {
            if happened {
                let error = u64::from(event.map_or_else(abi::error_number, |_| 0));
                let error_and_type = error | u64::from(subscription[8]) << 16;
                let user_data = number(&subscription[..8]);
                records.push(abi::record(&[user_data, error_and_type, 1, 0]));
            }
        }
        self.memory.put(events, &records.concat())?;
        self.memory.put_u32(out, records.len() as u32)
    }

    pub fn random_get(&mut self, buffer: u32, length: u32) -> Result<()> {
        fill_random(self.memory.bytes_mut(buffer, length)?)
    }

    pub fn sched_yield(&mut self) -> Result<()> {
        std::thread::yield_now();
        Ok(())
    }

    pub fn proc_raise(&mut self, _signal: u32) -> Result<()> {
        Err(Errno::NOTSUP)
    }

    /// wasip1 cannot make a socket, and a guest is given none.
    fn no_socket(&self, fd: u32) -> Result<()> {
        self.process.table.get(fd).and(Err(Errno::NOTSOCK))
    }

    pub fn sock_accept(&mut self, fd: u32, _flags: u32, _out: u32) -> Result<()> {
        self.no_socket(fd)
    }

    pub fn sock_recv(&mut self, fd: u32, _: u32, _: u32, _: u32, _: u32, _: u32) -> Result<()> {
        self.no_socket(fd)
    }

    pub fn sock_send(&mut self, fd: u32, _: u32, _: u32, _: u32, _: u32) -> Result<()> {
        self.no_socket(fd)
    }

    pub fn sock_shutdown(&mut self, fd: u32, _how: u32) -> Result<()> {
        self.no_socket(fd)
    }
}

fn put_sizes(memory: &mut Memory, strings: &[OsString], count: u32, size: u32) -> Result<()> {
    let bytes: usize = strings.iter().map(|string| string.len() + 1).sum();
    memory.put_u32(count, strings.len() as u32)?;
    memory.put_u32(size, bytes.try_into().map_err(|_| Errno::OVERFLOW)?)
}

fn put_strings(memory: &mut Memory, strings: &[OsString], pointers: u32, at: u32) -> Result<()> {
    let (mut addresses, mut text) = (Vec::new(), Vec::new());
    for string in strings {
        addresses.extend(at.wrapping_add(text.len() as u32).to_le_bytes());
        text.extend(string.as_encoded_bytes());
        text.push(0);
    }
    memory.put(pointers, &addresses)?;
    memory.put(at, &text)
}
