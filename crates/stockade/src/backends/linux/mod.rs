//! What the Linux backends share.

pub(super) mod cgroup;
pub(super) mod mount_table;

use stockade_sys::Channel;
use stockade_sys::wire::Control;

use super::steering::Remote;

impl Remote for Channel {
    fn kill(&self) {
        Channel::kill(self);
    }

    fn signal(&self, number: i32) {
        self.send(Control::Signal { number });
    }
}
