//! Tensors from safetensors files. Each matrix is quantised once and kept in a file of its own.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use fnv::FnvHasher;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::LocalError;
use crate::blocking::Caller;
use crate::files::write_atomically;
use crate::llama::Matrix;

/// Change this whenever the layout of [`Matrix`] changes.
const CACHE_FOLDER: &str = "flock-q8-v1";
/// The limit that the safetensors format sets.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(crate) struct Weights {
    shards: Vec<Shard>,
    quantised: PathBuf,
}

struct Shard {
    path: PathBuf,
    tensors: Metadata,
    data_start: u64,
}

/// A stored tensor, read one row at a time.
struct Rows<'a> {
    path: &'a Path,
    file: File,
    dtype: DType,
}

impl Weights {
    pub(crate) fn open(paths: Vec<PathBuf>, cache: &Path) -> Result<Self, LocalError> {
        let mut version = FnvHasher::default();
        for path in &paths {
            let file = fs::metadata(path).map_err(LocalError::io(path))?;
            (fs::canonicalize(path).map_err(LocalError::io(path))?, file.len(), file.modified().ok())
                .hash(&mut version);
        }
        let shards = paths.into_iter().map(Shard::open).collect::<Result<_, _>>()?;
        Ok(Self { shards, quantised: cache.join(CACHE_FOLDER).join(format!("{:016x}", version.finish())) })
    }

    pub(crate) fn vector(&self, name: &str, length: usize) -> Result<Tensor, LocalError> {
        self.rows(name, &[length])?.next(length)
    }

    pub(crate) fn matrix(
        &self,
        name: &str,
        rows: usize,
        columns: usize,
        caller: &Caller,
    ) -> Result<Matrix, LocalError> {
        caller.still_waiting()?;
        let mut original = self.rows(name, &[rows, columns])?;
        let mut matrix = Matrix::zeros(rows, columns);
        let cached = self.quantised.join(name);
        if File::open(&cached).and_then(|file| matrix.read(file)).is_err() {
            for row in 0..rows {
                matrix.set_row(row, &original.next(columns)?.to_vec1()?);
            }
            write_atomically(&cached, |file| matrix.write(file).map_err(LocalError::io(&cached)))?;
        }
        Ok(matrix)
    }

    fn rows(&self, name: &str, shape: &[usize]) -> Result<Rows<'_>, LocalError> {
        let found = self.shards.iter().find_map(|shard| Some((shard, shard.tensors.info(name)?)));
        let (shard, tensor) = found.ok_or_else(|| LocalError::Unsupported(format!("no tensor `{name}`")))?;
        let path = &shard.path;
        if tensor.shape != shape {
            let reason = format!("`{name}` has the shape {:?}, but config.json implies {shape:?}", tensor.shape);
            return Err(LocalError::file(path, reason));
        }
        let dtype = match tensor.dtype {
            Dtype::BF16 => DType::BF16,
            Dtype::F16 => DType::F16,
            Dtype::F32 => DType::F32,
            other => return Err(LocalError::Unsupported(format!("weights of type {other}"))),
        };
        let mut file = File::open(path).map_err(LocalError::io(path))?;
        file.seek(SeekFrom::Start(shard.data_start + tensor.data_offsets.0 as u64)).map_err(LocalError::io(path))?;
        Ok(Rows { path, file, dtype })
    }
}

impl Shard {
    /// Reads the header alone; the safetensors crate would want the whole file in memory.
    fn open(path: PathBuf) -> Result<Self, LocalError> {
        let damaged = || LocalError::file(&path, "it is not a whole safetensors file; fetch it again");
        let mut file = File::open(&path).map_err(LocalError::io(&path))?;
        let size = file.metadata().map_err(LocalError::io(&path))?.len();
        let mut length = [0; 8];
        file.read_exact(&mut length).map_err(|_| damaged())?;
        let length = u64::from_le_bytes(length).min(MAX_HEADER_BYTES);
        let tensors: Metadata = serde_json::from_reader(BufReader::new(file.take(length))).map_err(|_| damaged())?;
        let data_start = 8 + length;
        if size.checked_sub(data_start) != Some(tensors.data_len() as u64) {
            return Err(damaged());
        }
        Ok(Self { path, tensors, data_start })
    }
}

impl Rows<'_> {
    fn next(&mut self, length: usize) -> Result<Tensor, LocalError> {
        let mut bytes = vec![0; length * self.dtype.size_in_bytes()];
        self.file.read_exact(&mut bytes).map_err(LocalError::io(self.path))?;
        Ok(Tensor::from_raw_buffer(&bytes, self.dtype, &[length], &Device::Cpu)?.to_dtype(DType::F32)?)
    }
}
