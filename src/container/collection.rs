//! Files that hold other files: static archives, zips and folders. Members of no known kind are passed by.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use walkdir::WalkDir;

use super::format::{Kind, PREFIX_SIZE};
use super::table::{self, Disk, Neighbours};
use super::{Finding, Walk};
use crate::host::archive::{self, Zip, ZipMember};
use crate::host::{Region, Result};
use crate::limits::MAX_IMAGE_BYTES;

/// Zip members inflated at the same time.
const INFLATED_TOGETHER: usize = 8;

pub(super) fn read_archive(archive: Region, walk: &mut Walk) -> Result<()> {
    archive::for_each_member(archive, |name, member| match Kind::of(member.bytes()) {
        Some(kind) => walk.in_member(name, |walk| walk.file(kind, member, &mut None::<Disk>)),
        None => Ok(()),
    })
}

/// Reads the tables first, so that the code which they name is not listed again on its own.
pub(super) fn read_folder(folder: &Path, walk: &mut Walk) -> Result<()> {
    let name_of = |path: &Path| {
        path.strip_prefix(folder)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    let (mut files, mut linked) = (Vec::new(), FxHashSet::default());
    // A library's other names would list it again, so a link counts only if it leads to a new file.
    let inside = folder.canonicalize().unwrap_or_default();
    let mut is_new_file = |link: &Path| {
        link.canonicalize()
            .is_ok_and(|it| it.is_file() && !it.starts_with(&inside) && linked.insert(it))
    };
    for entry in WalkDir::new(folder).sort_by_file_name() {
        let (path, loaded) = match entry {
            Ok(entry) if entry.path_is_symlink() && !is_new_file(entry.path()) => continue,
            Ok(entry) if !entry.path().is_file() => continue,
            Ok(entry) => (entry.path().to_owned(), super::load(entry.path())),
            Err(error) => (error.path().unwrap_or(folder).to_owned(), Err(error.into())),
        };
        match loaded {
            Ok(bytes) => files.extend(Kind::of(&bytes).map(|kind| (path, kind))),
            Err(error) => unreadable(&name_of(&path), error, walk)?,
        }
    }
    files.sort_by_key(|(_, kind)| *kind != Kind::Table);
    let mut named = FxHashSet::default();
    for (path, kind) in files {
        if kind == Kind::Bare && path.canonicalize().is_ok_and(|path| named.contains(&path)) {
            continue;
        }
        let mut beside = Disk::beside(&path);
        match super::load(&path) {
            Ok(bytes) => walk.in_member(&name_of(&path), |walk| {
                walk.file(kind, Region::new(&bytes), &mut beside)
            })?,
            Err(error) => unreadable(&name_of(&path), error, walk)?,
        }
        named.extend(beside.loaded);
    }
    Ok(())
}

fn unreadable(name: &str, error: std::io::Error, walk: &mut Walk) -> Result<()> {
    walk.in_member(name, |walk| {
        walk.note(Finding::Unreadable(error));
        Ok(())
    })
}

pub(super) fn read_zip(file: Region, walk: &mut Walk) -> Result<()> {
    let (zip, members) = Zip::parse(file)?;
    let sniff = |zip: &mut Zip, member| zip.inflate(member, PREFIX_SIZE).map(|it| Kind::of(&it));
    let kinds: Vec<_> = members.par_iter().map_with(zip.clone(), sniff).collect();
    let mut wanted = Vec::new();
    for (member, kind) in members.iter().zip(kinds) {
        match kind {
            Ok(kind) => wanted.extend(kind.map(|kind| (member, kind))),
            Err(error) => walk.in_member(&member.name, |_| Err(error))?,
        }
    }
    for (member, _) in &wanted {
        walk.hold(member.size, file.rest(member.offset, "a zip member")?)?;
    }
    wanted.sort_by_key(|(_, kind)| *kind != Kind::Table);
    let mut beside = ZipFolder {
        zip: zip.clone(),
        members: members.iter().map(|it| (Path::new(&it.name), it)).collect(),
        folder: Path::new(""),
        loaded: FxHashMap::default(),
        loaded_bytes: 0,
    };
    for batch in wanted.chunks(INFLATED_TOGETHER) {
        let inflate =
            |zip: &mut Zip, (member, _): &(&ZipMember, Kind)| zip.inflate(member, member.size);
        let inflated: Vec<_> = batch
            .par_iter()
            .with_max_len(1)
            .map_with(zip.clone(), inflate)
            .collect();
        for (&(member, kind), bytes) in batch.iter().zip(inflated) {
            let path = Path::new(&member.name);
            if !beside.loaded.contains_key(path) {
                beside.folder = path.parent().unwrap_or(path);
                walk.in_member(&member.name, |walk| {
                    walk.file(kind, Region::new(&bytes?.into()), &mut beside)
                })?;
            }
        }
    }
    Ok(())
}

/// The members of a zip around a table.
struct ZipFolder<'a> {
    zip: Zip<'a>,
    members: FxHashMap<&'a Path, &'a ZipMember>,
    folder: &'a Path,
    loaded: FxHashMap<PathBuf, Bytes>,
    loaded_bytes: u64,
}

impl Neighbours for ZipFolder<'_> {
    fn load(&mut self, path: &Path) -> std::result::Result<Bytes, String> {
        let found =
            table::candidates(self.folder, path).find_map(|it| self.members.get(it.as_path()));
        let member = *found.ok_or("it is not in the zip")?;
        if let Some(bytes) = self.loaded.get(Path::new(&member.name)) {
            return Ok(bytes.clone());
        }
        self.loaded_bytes = self.loaded_bytes.saturating_add(member.size);
        crate::host::within(
            self.loaded_bytes,
            MAX_IMAGE_BYTES,
            "bytes named by the tables of a zip",
        )
        .map_err(|problem| problem.to_string())?;
        let bytes = Bytes::from(
            self.zip
                .inflate(member, member.size)
                .map_err(|it| it.to_string())?,
        );
        self.loaded
            .insert(member.name.clone().into(), bytes.clone());
        Ok(bytes)
    }
}
