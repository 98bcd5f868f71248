//! The resources that a job needs beyond its own buffers.

use bytes::Bytes;
use indexmap::IndexMap;

use crate::job::data::ElementType;
use crate::job::plan::{Buffer, Contents};
use crate::schedule::Resource;

/// Numbered after the job's buffers. Steps that ask for the same one share it.
pub struct Extras {
    first: usize,
    /// One that only orders commands has no buffer.
    listed: IndexMap<Key, Option<Buffer>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Console,
    Global(String),
    Constants(Bytes),
    Scratch(String),
}

impl Extras {
    pub fn after(first: usize) -> Self {
        Self {
            first,
            listed: IndexMap::new(),
        }
    }

    /// Each one's name and buffer.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Option<&Buffer>)> {
        self.listed.iter().map(|(key, buffer)| {
            let name = match key {
                Key::Console => "printed output",
                Key::Constants(_) => "specialization constants",
                Key::Global(name) | Key::Scratch(name) => name,
            };
            (name, buffer.as_ref())
        })
    }

    /// What orders printed output.
    pub fn add_console(&mut self) -> Resource {
        self.add(Key::Console, None)
    }

    /// What orders the uses of a device global.
    pub fn add_global(&mut self, key: &str) -> Resource {
        self.add(Key::Global(key.into()), None)
    }

    /// The buffer that a `kernel_handler` points to.
    pub fn add_constants(&mut self, values: &Bytes) -> Resource {
        self.add(
            Key::Constants(values.clone()),
            Some((values.len(), Contents::Bytes(values.clone()))),
        )
    }

    /// A buffer whose contents are up to its users.
    pub fn add_scratch(&mut self, name: &str, len: usize) -> Resource {
        self.add(Key::Scratch(name.into()), Some((len, Contents::Undefined)))
    }

    /// What orders printed output, if any kernel prints.
    pub fn console(&self) -> Option<Resource> {
        self.find(&Key::Console)
    }

    /// What orders the uses of a device global, if any kernel reaches it.
    pub fn global(&self, key: &str) -> Option<Resource> {
        self.find(&Key::Global(key.into()))
    }

    fn find(&self, key: &Key) -> Option<Resource> {
        self.listed
            .get_index_of(key)
            .map(|index| Resource(self.first + index))
    }

    fn add(&mut self, key: Key, bytes: Option<(usize, Contents)>) -> Resource {
        let buffer = |(len, contents)| Buffer {
            element: ElementType::U8,
            shape: vec![len],
            len,
            contents,
            addresses: Vec::new(),
        };
        let entry = self.listed.entry(key);
        let resource = Resource(self.first + entry.index());
        entry.or_insert_with(|| bytes.map(buffer));
        resource
    }
}
