//! Running a program as on another kernel.

use super::{Invocation, World};

/// The program and arguments of `inner`, under the filter that `options` name in `outer_filter.py`.
/// It has the world's environment, not that of `inner`.
pub fn under_outer_filter(world: &World, options: &[&str], inner: Invocation) -> Invocation {
    let (python, inner) = (world.program("python3"), inner.into_command());
    let outer = python.args(["-c", include_str!("outer_filter.py")]);
    let outer = outer.args(options).args([inner.get_program()]);
    outer.args(inner.get_args())
}
