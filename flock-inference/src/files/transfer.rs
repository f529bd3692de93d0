//! Brings one file's bytes into the cache, going on from what an earlier attempt or process left on disk.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::thread;

use indicatif::ProgressBar;

use super::cache::{BlobPaths, create_parent_folder};
use super::checksum::{is_sha256, sha256};
use super::client::{Client, FileMetadata};
use super::retry::{Failure, POLL_INTERVAL, Retries};
use crate::blocking::Cancellation;
use crate::{LocalError, progress};

pub(super) struct Transfer<'a> {
    pub(super) client: &'a Client,
    pub(super) file: &'a str,
    /// What the progress bars call the file.
    pub(super) label: String,
    pub(super) metadata: &'a FileMetadata,
    pub(super) paths: BlobPaths,
    pub(super) cancellation: &'a Cancellation,
}

impl Transfer<'_> {
    /// Leaves the whole blob in the cache, or after a failure the part that came.
    pub(super) fn run(&self, retries: Retries) -> Result<(), Failure> {
        let _lock = self.lock()?;
        if !self.is_complete() {
            let outcome = self.download(retries).and_then(|()| self.finish());
            // Where locks do not work, another process may have finished first and moved the partial file.
            if !self.is_complete() {
                return outcome;
            }
        }
        // Of no use once another tool has fetched the blob.
        fs::remove_file(&self.paths.partial).ok();
        Ok(())
    }

    fn is_complete(&self) -> bool {
        file_size(&self.paths.complete) == Some(self.metadata.size)
    }

    /// Waits until no other process downloads this blob. The system releases the lock of one that is killed.
    fn lock(&self) -> Result<File, LocalError> {
        let path = &self.paths.lock;
        create_parent_folder(path)?;
        // Another user's lock file in a shared cache may be open to reading only, which is enough to lock it.
        let lock = open_for_writing(path).or_else(|error| File::open(path).map_err(|_| error))?;
        let mut bar = None;
        while let Err(TryLockError::WouldBlock) = lock.try_lock() {
            self.cancellation.check()?;
            let bar = bar.get_or_insert_with(|| self.progress_bar("waiting for another download of"));
            bar.set_position(file_size(&self.paths.partial).unwrap_or(0));
            thread::sleep(POLL_INTERVAL);
        }
        Ok(lock)
    }

    fn download(&self, mut retries: Retries) -> Result<(), Failure> {
        let path = &self.paths.partial;
        create_parent_folder(path)?;
        if file_size(path).is_some_and(|size| size > self.metadata.size) {
            fs::remove_file(path).map_err(LocalError::io(path))?;
        }
        let mut partial = open_for_writing(path)?;
        let stored = |partial: &File| partial.metadata().map(|metadata| metadata.len()).map_err(LocalError::io(path));
        let bar = self.progress_bar("downloading");
        let mut offset = stored(&partial)?;
        while offset < self.metadata.size {
            let outcome = self.receive(&mut partial, offset, &bar);
            let previous = std::mem::replace(&mut offset, stored(&partial)?);
            // Bytes that came before are no progress, or a server that ignores ranges could be asked for ever.
            if offset > previous {
                retries.reset();
            }
            outcome.or_else(|failure| retries.pause_after(failure))?;
        }
        Ok(partial.sync_all().map_err(LocalError::io(path))?)
    }

    /// One attempt at the rest of the file.
    fn receive(&self, partial: &mut File, offset: u64, bar: &ProgressBar) -> Result<(), Failure> {
        let (size, io_error) = (self.metadata.size, LocalError::io(&self.paths.partial));
        let (body, mut position) = self.client.content(self.file, self.metadata, offset)?;
        // Neither appending nor truncating: where locks do not work, two writers put the same bytes in the same place.
        partial.seek(SeekFrom::Start(position)).map_err(&io_error)?;
        bar.set_position(position);
        bar.reset_eta();
        let mut body = body.into_reader().take(size - position);
        let mut buffer = vec![0; 1 << 16];
        while position < size {
            self.cancellation.check()?;
            let Ok(count @ 1..) = body.read(&mut buffer) else {
                let reason = format!("the transfer stopped after {position} of {size} bytes; try again to resume it");
                return Err(Failure::transient(reason));
            };
            partial.write_all(&buffer[..count]).map_err(&io_error)?;
            position += count as u64;
            bar.set_position(position);
        }
        Ok(())
    }

    /// Turns the whole partial file into the blob.
    fn finish(&self) -> Result<(), Failure> {
        let partial = &self.paths.partial;
        let etag = &self.metadata.etag;
        if is_sha256(etag) {
            let actual = sha256(partial, &self.label, self.cancellation)?;
            if !actual.eq_ignore_ascii_case(etag) {
                fs::remove_file(partial).map_err(LocalError::io(partial))?;
                let reason = format!("its SHA-256 is {actual} and not {etag}, so it was discarded; try again");
                return Err(Failure::Permanent(reason));
            }
        }
        Ok(fs::rename(partial, &self.paths.complete).map_err(LocalError::io(partial))?)
    }

    fn progress_bar(&self, activity: &str) -> ProgressBar {
        progress::bytes(format!("{activity} {}", self.label), self.metadata.size)
    }
}

fn open_for_writing(path: &Path) -> Result<File, LocalError> {
    File::options().write(true).create(true).truncate(false).open(path).map_err(LocalError::io(path))
}

fn file_size(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|metadata| metadata.len())
}
