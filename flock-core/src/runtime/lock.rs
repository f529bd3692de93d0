//! Takes the runtime's lock without going to sleep for it.

use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};

const SPINS: u32 = 8;
const YIELDS: u32 = 64;

/// The lock is held for about a microsecond, and waking a thread that sleeps costs its holder ten times that. Backing
/// off also lets the holder take several steps while the board is in its core's cache.
pub(super) fn patiently<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    for attempt in 0..SPINS + YIELDS {
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(TryLockError::Poisoned(poisoned)) => return poisoned.into_inner(),
            Err(TryLockError::WouldBlock) if attempt < SPINS => (0..4 << attempt).for_each(|_| std::hint::spin_loop()),
            Err(TryLockError::WouldBlock) => std::thread::yield_now(),
        }
    }
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
