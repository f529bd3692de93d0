//! Tensors from safetensors files. Each matrix is quantised once and cached in a file of its own.

use std::fs::{self, File};
use std::hash::{Hash, Hasher};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use candle_core::{DType, Device, Tensor};
use fnv::FnvHasher;
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::LocalError;
use crate::blocking::Cancellation;
use crate::files::write_atomically;
use crate::network::Matrix;

/// The folder of quantised matrices in the cache. Raise its version whenever the layout of [`Matrix`] changes.
const CACHE_FOLDER: &str = "flock-q8-v1";
/// The limit that the safetensors format sets.
const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(crate) struct Weights {
    shards: Vec<Shard>,
    /// Named by a hash of the shards' paths, sizes and modification times, so changed weights are quantised again.
    quantised_folder: PathBuf,
}

/// One safetensors file.
struct Shard {
    path: PathBuf,
    tensors: Metadata,
    /// The offset in the file at which the header ends and the tensor data begins.
    data_start: u64,
}

/// A stored tensor, read one row at a time.
struct RowReader<'a> {
    path: &'a Path,
    file: File,
    dtype: DType,
}

impl Weights {
    pub(crate) fn open(paths: Vec<PathBuf>, cache: &Path) -> Result<Self, LocalError> {
        let mut fingerprint = FnvHasher::default();
        for path in &paths {
            let metadata = fs::metadata(path).map_err(LocalError::io(path))?;
            let canonical_path = fs::canonicalize(path).map_err(LocalError::io(path))?;
            (canonical_path, metadata.len(), metadata.modified().ok()).hash(&mut fingerprint);
        }
        let shards = paths.into_iter().map(Shard::open).collect::<Result<_, _>>()?;
        let quantised_folder = cache.join(CACHE_FOLDER).join(format!("{:016x}", fingerprint.finish()));
        Ok(Self { shards, quantised_folder })
    }

    pub(crate) fn vector(&self, name: &str, length: usize) -> Result<Tensor, LocalError> {
        self.row_reader(name, &[length])?.read_row(length)
    }

    /// Loads a quantised matrix from the cache, or else quantises the original and caches the result.
    pub(crate) fn matrix(
        &self,
        name: &str,
        rows: usize,
        columns: usize,
        cancellation: &Cancellation,
    ) -> Result<Matrix, LocalError> {
        cancellation.check()?;
        let mut original = self.row_reader(name, &[rows, columns])?;
        let mut matrix = Matrix::zeros(rows, columns);
        let cached = self.quantised_folder.join(name);
        if File::open(&cached).and_then(|file| matrix.read(file)).is_err() {
            for row in 0..rows {
                matrix.set_row(row, &original.read_row(columns)?.to_vec1()?);
            }
            write_atomically(&cached, |file| matrix.write(file).map_err(LocalError::io(&cached)))?;
        }
        Ok(matrix)
    }

    /// Opens the tensor `name`, which must have the given shape.
    fn row_reader(&self, name: &str, shape: &[usize]) -> Result<RowReader<'_>, LocalError> {
        let located = self.shards.iter().find_map(|shard| Some((shard, shard.tensors.info(name)?)));
        let (shard, tensor) = located.ok_or_else(|| LocalError::Unsupported(format!("no tensor `{name}`")))?;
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
        Ok(RowReader { path, file, dtype })
    }
}

impl Shard {
    /// Reads the header alone; the safetensors crate would want the whole file in memory.
    fn open(path: PathBuf) -> Result<Self, LocalError> {
        let damaged = || LocalError::file(&path, "it is not a whole safetensors file; fetch it again");
        let mut file = File::open(&path).map_err(LocalError::io(&path))?;
        let size = file.metadata().map_err(LocalError::io(&path))?.len();
        let mut length_bytes = [0; 8];
        file.read_exact(&mut length_bytes).map_err(|_| damaged())?;
        let header_length = u64::from_le_bytes(length_bytes).min(MAX_HEADER_BYTES);
        let header = BufReader::new(file.take(header_length));
        let tensors: Metadata = serde_json::from_reader(header).map_err(|_| damaged())?;
        let data_start = 8 + header_length;
        if size.checked_sub(data_start) != Some(tensors.data_len() as u64) {
            return Err(damaged());
        }
        Ok(Self { path, tensors, data_start })
    }
}

impl RowReader<'_> {
    fn read_row(&mut self, length: usize) -> Result<Tensor, LocalError> {
        let mut bytes = vec![0; length * self.dtype.size_in_bytes()];
        self.file.read_exact(&mut bytes).map_err(LocalError::io(self.path))?;
        Ok(Tensor::from_raw_buffer(&bytes, self.dtype, &[length], &Device::Cpu)?.to_dtype(DType::F32)?)
    }
}
