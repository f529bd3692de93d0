//! Takes the runtime's lock, backing off for a while before it parks the thread.

use parking_lot::{Mutex, MutexGuard};

const SPINS: u32 = 8;
const YIELDS: u32 = 64;

/// The lock is held for about a microsecond, and to wake a parked thread costs its holder ten times that. Backing off
/// also lets the holder take several steps while the board is in its core's cache. `Mutex::lock` alone parks sooner,
/// which shows in the benchmark.
pub(super) fn spin_lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for attempt in 0..SPINS + YIELDS {
        if let Some(guard) = mutex.try_lock() {
            return guard;
        }
        if attempt < SPINS {
            for _ in 0..4 << attempt {
                std::hint::spin_loop();
            }
        } else {
            std::thread::yield_now();
        }
    }
    mutex.lock()
}
