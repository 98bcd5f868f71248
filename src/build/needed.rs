//! Finds the shared libraries that a program would load, without running anything.

use std::collections::{HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::elf::{self, FileHeader64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadCache, ReadRef};

const LOADER_CACHE: &str = "/etc/ld.so.cache";
const SYSTEM_FOLDERS: [&str; 4] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];

/// A library that a file needs, directly or not.
#[derive(Clone, Debug)]
pub struct Needed {
    /// The name that it is asked for by, such as `libsycl.so.8`.
    pub name: OsString,
    /// Where the loader would find it, if anywhere.
    pub path: Option<PathBuf>,
}

/// The libraries that `files` need, in the order in which the loader would load them.
pub fn needed_libraries<'a>(files: impl IntoIterator<Item = &'a Path>) -> Vec<Needed> {
    let loader_cache = std::fs::read(LOADER_CACHE).unwrap_or_default();
    let environment = library_path();
    let mut queue: VecDeque<_> = files
        .into_iter()
        .map(|file| (file.to_owned(), Vec::new()))
        .collect();
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some((file, inherited)) = queue.pop_front() {
        let dynamic = Dynamic::read(&file).unwrap_or_default();
        // A file's RPATH also serves all that it loads, and counts only where there is no RUNPATH.
        let rpath = [dynamic.rpath, inherited].concat();
        let first = if dynamic.runpath.is_empty() {
            &rpath[..]
        } else {
            &[]
        };
        for name in dynamic
            .needed
            .into_iter()
            .filter(|name| seen.insert(name.clone()))
        {
            let folders = first.iter().chain(&environment).chain(&dynamic.runpath);
            let known = loader_cache
                .split(|byte| *byte == 0)
                .map(|path| Path::new(OsStr::from_bytes(path)));
            let path = (folders.map(|folder| folder.join(&name)))
                .chain(
                    known
                        .filter(|path| path.is_absolute() && path.ends_with(&name))
                        .map(Path::to_owned),
                )
                .chain(
                    SYSTEM_FOLDERS
                        .iter()
                        .map(|folder| Path::new(folder).join(&name)),
                )
                .find(|path| Dynamic::read(path).is_some());
            queue.extend(path.clone().map(|path| (path, rpath.clone())));
            found.push(Needed { name, path });
        }
    }
    found
}

/// The folders of `LD_LIBRARY_PATH`.
pub(super) fn library_path() -> Vec<PathBuf> {
    let list = std::env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
    list.iter().flat_map(std::env::split_paths).collect()
}

/// What the dynamic table of a 64-bit ELF file says about libraries.
#[derive(Default)]
struct Dynamic {
    needed: Vec<OsString>,
    rpath: Vec<PathBuf>,
    runpath: Vec<PathBuf>,
}

impl Dynamic {
    /// Goes by program headers, as the loader does, since section headers may be gone.
    fn read(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok().filter(|path| path.is_file())?;
        let data = &ReadCache::new(File::open(&path).ok()?);
        let segments = FileHeader64::<LE>::parse(data)
            .ok()?
            .program_headers(LE, data)
            .ok()?;
        let table = segments
            .iter()
            .find_map(|segment| segment.dynamic(LE, data).ok()?)?;
        let values = |tag| {
            table
                .iter()
                .filter(move |entry| entry.d_tag(LE) == tag)
                .map(|entry| entry.d_val(LE))
        };
        let address = values(elf::DT_STRTAB).next()?;
        let start = segments
            .iter()
            .filter(|segment| segment.p_type(LE) == elf::PT_LOAD)
            .find_map(|segment| {
                let inside = address
                    .checked_sub(segment.p_vaddr(LE))
                    .filter(|inside| *inside < segment.p_filesz(LE))?;
                segment.p_offset(LE).checked_add(inside)
            })?;
        let text = data
            .read_bytes_at(start, values(elf::DT_STRSZ).next()?)
            .ok()?;
        let strings = |tag| {
            values(tag)
                .filter_map(|offset| text.get(offset as usize..)?.split(|byte| *byte == 0).next())
        };
        let origin = path.parent()?;
        let folders = |tag| {
            strings(tag)
                .flat_map(|list| list.split(|byte| *byte == b':'))
                .map(|folder| expand(folder, origin))
                .collect()
        };
        Some(Self {
            needed: strings(elf::DT_NEEDED)
                .map(|name| OsStr::from_bytes(name).into())
                .collect(),
            rpath: folders(elf::DT_RPATH),
            runpath: folders(elf::DT_RUNPATH),
        })
    }
}

fn expand(folder: &[u8], origin: &Path) -> PathBuf {
    let rest = [&b"$ORIGIN"[..], b"${ORIGIN}"]
        .iter()
        .find_map(|token| folder.strip_prefix(*token));
    let expanded = rest.map_or(folder.to_vec(), |rest| {
        [origin.as_os_str().as_bytes(), rest].concat()
    });
    OsStr::from_bytes(&expanded).into()
}
