//! An open device.

use std::sync::Arc;

use super::{Backend, Device, DeviceInfo, Handle, Object, Result};

/// An open device. Clones share it, and all that is made in it keeps it open.
#[derive(Clone, Debug)]
pub struct Context(Arc<Open>);

#[derive(Debug)]
struct Open {
    device: Device,
    handle: Handle,
}

impl Context {
    /// Opens `device`.
    pub fn new(device: &Device) -> Result<Self> {
        let handle = device.backend.create_context(device.handle)?;
        Ok(Self(Arc::new(Open {
            device: device.clone(),
            handle,
        })))
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// What its device supports.
    pub fn info(&self) -> &DeviceInfo {
        self.0.device.info()
    }

    pub(super) fn backend(&self) -> &dyn Backend {
        &*self.0.device.backend
    }

    pub(super) fn handle(&self) -> Handle {
        self.0.handle
    }

    /// Takes charge of a new object.
    pub(super) fn own(&self, object: Object) -> Owned {
        Owned {
            context: self.clone(),
            object,
        }
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        // Nothing can be done about a failed release, and a lost device fails them all.
        let _ = self.device.backend.release(Object::Context(self.handle));
    }
}

/// A driver object that is released when this is dropped.
#[derive(Debug)]
pub(super) struct Owned {
    pub context: Context,
    object: Object,
}

impl Owned {
    pub fn backend(&self) -> &dyn Backend {
        self.context.backend()
    }

    pub fn handle(&self) -> Handle {
        match self.object {
            Object::Context(handle)
            | Object::Queue(handle)
            | Object::Program(handle)
            | Object::Kernel(handle)
            | Object::Event(handle)
            | Object::Memory { memory: handle, .. } => handle,
        }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let _ = self.backend().release(self.object);
    }
}
