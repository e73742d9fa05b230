//! A ledger's journal in a file: each record behind its length and its CRC-32, both 32 bits, big-endian.
//!
//! Nothing is synced. The journal has to outlive the NodeManager's process, and whatever loses the page cache
//! ends the ApplicationMaster too.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use crate::ledger::{Journal, Record};

/// The file is folded into one record once it is this much larger than `GROWTH` times its size after the last fold.
const SLACK: u64 = 256 * 1024;
const GROWTH: u64 = 16;

pub(crate) struct JournalFile {
    path: PathBuf,
    file: File,
    sum: Journal,
    length: u64,
    folded_length: u64,
}

impl JournalFile {
    /// Reads what is there, if anything, and leaves the file ready for more.
    pub(crate) fn open(path: &Path) -> io::Result<(Self, Journal)> {
        let journal = read(path)?;
        // Writing it afresh also drops a last record that a crash cut short. No reply depended on that one.
        Ok((Self::create(path, journal.clone())?, journal))
    }

    fn create(path: &Path, sum: Journal) -> io::Result<Self> {
        let draft = path.with_extension("draft");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        let length = write_frame(&mut file, &sum.clone().into_checkpoint())?;
        fs::rename(&draft, path)?;
        Ok(Self { path: path.to_owned(), file, sum, length, folded_length: length })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// After an error, open the file again before appending.
    pub(crate) fn append(&mut self, record: Record) -> io::Result<()> {
        self.length += write_frame(&mut self.file, &record)?;
        self.sum.add(record);
        if self.length > GROWTH * self.folded_length + SLACK {
            *self = Self::create(&self.path, std::mem::take(&mut self.sum))?;
        }
        Ok(())
    }
}

/// Gives its length.
fn write_frame(file: &mut File, record: &Record) -> io::Result<u64> {
    let body = record.encode();
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    let frame = [&length.to_be_bytes()[..], &crc32fast::hash(&body).to_be_bytes(), &body].concat();
    file.write_all(&frame).map(|()| frame.len() as u64)
}

fn read(path: &Path) -> io::Result<Journal> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        bytes => bytes?,
    };
    let damaged = |cause: String| io::Error::new(io::ErrorKind::InvalidData, cause);
    let mut journal = Journal::default();
    let mut rest = bytes.as_slice();
    while let Some((checksum, body, after)) = split_frame(rest) {
        if crc32fast::hash(body) != checksum {
            return Err(damaged(format!(
                "the record at byte {} fails its checksum",
                bytes.len() - rest.len()
            )));
        }
        journal.add(Record::decode(body).map_err(|error| damaged(error.to_string()))?);
        rest = after;
    }
    Ok(journal)
}

fn split_frame(bytes: &[u8]) -> Option<(u32, &[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let (body, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some((u32::from_be_bytes(*checksum), body, rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ledger::tests::sample_records;

    fn sum(records: &[Record]) -> Journal {
        let mut journal = Journal::default();
        records.iter().for_each(|record| journal.add(record.clone()));
        journal
    }

    #[test]
    fn a_file_cut_anywhere_gives_the_records_that_are_whole() {
        let folder = tempfile::tempdir().unwrap();
        let (path, records) = (folder.path().join("journal"), sample_records());
        let (mut file, _) = JournalFile::open(&path).unwrap();
        let mut ends = vec![file.length];
        for record in &records {
            file.append(record.clone()).unwrap();
            ends.push(file.length);
        }
        let bytes = fs::read(&path).unwrap();
        for cut in ends[0]..=file.length {
            fs::write(&path, &bytes[..cut as usize]).unwrap();
            let whole = ends.iter().filter(|end| **end <= cut).count() - 1;
            assert_eq!(JournalFile::open(&path).unwrap().1, sum(&records[..whole]), "cut at {cut}");
        }
    }

    #[test]
    fn the_file_stays_small_and_loses_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let records: Vec<_> = sample_records().into_iter().cycle().take(3000).collect();
        let (mut file, _) = JournalFile::open(&path).unwrap();
        records.iter().for_each(|record| file.append(record.clone()).unwrap());
        assert!(records.iter().map(|record| record.encode().len() as u64).sum::<u64>() > 2 * SLACK);
        assert!(fs::metadata(&path).unwrap().len() < SLACK + GROWTH * 4096);
        assert_eq!(JournalFile::open(&path).unwrap().1, sum(&records));
    }

    #[test]
    fn damage_is_reported_and_the_file_left_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        JournalFile::open(&path).unwrap();
        let mut bytes = fs::read(&path).unwrap();
        bytes[12] ^= 1;
        fs::write(&path, &bytes).unwrap();
        let error = JournalFile::open(&path).err().unwrap();
        assert_eq!(error.to_string(), "the record at byte 0 fails its checksum");
        assert_eq!(fs::read(&path).unwrap(), bytes);
    }
}
