use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How long `command` takes from its start until it is reaped. It must succeed.
pub fn time(command: &mut Command) -> Duration {
    command.stdin(Stdio::null()).stdout(Stdio::null());
    let start = Instant::now();
    let status = command.status();
    let elapsed = start.elapsed();
    match status {
        Ok(status) if status.success() => elapsed,
        failure => panic!("{command:?}: {failure:?}"),
    }
}

/// The median of each contender over `rounds` rounds, after a tenth as many to warm up.
///
/// A contender returns the time of its measured part, so it may prepare and clean up around it.
/// The order is shuffled in each round, because the kernel goes on tearing down one sandbox while
/// the next starts, and a fixed order would always charge that to the same neighbour.
pub fn medians<const N: usize>(
    rounds: usize,
    contenders: [&mut dyn FnMut() -> Duration; N],
) -> [Duration; N] {
    spreads(rounds, contenders).map(|it| it.median)
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub median: Duration,
    /// The 99th percentile, which with under 100 rounds is the slowest.
    pub slow: Duration,
}

/// The same as [`medians`], with more said of each.
pub fn spreads<const N: usize>(
    rounds: usize,
    contenders: [&mut dyn FnMut() -> Duration; N],
) -> [Spread; N] {
    let mut times = [const { Vec::new() }; N];
    let mut order: [usize; N] = std::array::from_fn(|index| index);
    let mut seed = 0x570c_u64;
    let warm_up = rounds / 10;
    for _ in 0..warm_up + rounds {
        shuffle(&mut order, &mut seed);
        for index in order {
            times[index].push(contenders[index]());
        }
    }
    times.map(|mut times| {
        let times = &mut times[warm_up..];
        times.sort_unstable();
        Spread {
            median: times[rounds / 2],
            slow: times[rounds * 99 / 100],
        }
    })
}

fn shuffle(order: &mut [usize], seed: &mut u64) {
    for last in 1..order.len() {
        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1);
        order.swap(last, (*seed >> 33) as usize % (last + 1));
    }
}
