//! The encoding of messages: fields in order, little-endian, with a count before each list.

use std::io::{self, Read, Write};

/// A value that can cross the socket.
pub trait Wire: Sized {
    fn put(&self, out: &mut impl Write) -> io::Result<()>;
    fn take(input: &mut impl Read) -> io::Result<Self>;

    fn put_all(items: &[Self], out: &mut impl Write) -> io::Result<()> {
        items.iter().try_for_each(|item| item.put(out))
    }

    fn take_all(count: u64, input: &mut impl Read) -> io::Result<Vec<Self>> {
        (0..count).map(|_| Self::take(input)).collect()
    }

    /// Writes a whole message.
    fn send(&self, out: &mut impl Write) -> io::Result<()> {
        self.put(out)?;
        out.flush()
    }
}

impl Wire for u8 {
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&[*self])
    }

    fn take(input: &mut impl Read) -> io::Result<Self> {
        let mut byte = [0];
        input.read_exact(&mut byte)?;
        Ok(byte[0])
    }

    fn put_all(items: &[Self], out: &mut impl Write) -> io::Result<()> {
        out.write_all(items)
    }

    fn take_all(count: u64, input: &mut impl Read) -> io::Result<Vec<Self>> {
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(count as usize)?;
        if input.take(count).read_to_end(&mut bytes)? as u64 != count {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    }
}

impl Wire for bool {
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        u8::from(*self).put(out)
    }

    fn take(input: &mut impl Read) -> io::Result<Self> {
        Ok(u8::take(input)? != 0)
    }
}

impl Wire for usize {
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&(*self as u64).to_le_bytes())
    }

    fn take(input: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; 8];
        input.read_exact(&mut bytes)?;
        Ok(u64::from_le_bytes(bytes) as usize)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        self.len().put(out)?;
        T::put_all(self, out)
    }

    fn take(input: &mut impl Read) -> io::Result<Self> {
        T::take_all(usize::take(input)? as u64, input)
    }
}

impl Wire for String {
    fn put(&self, out: &mut impl Write) -> io::Result<()> {
        self.len().put(out)?;
        out.write_all(self.as_bytes())
    }

    fn take(input: &mut impl Read) -> io::Result<Self> {
        String::from_utf8(Vec::take(input)?).map_err(io::Error::other)
    }
}

/// Declares enums that cross the socket, each variant as its name and then its fields.
macro_rules! messages {
    ($($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident $({ $($field:ident: $type:ty),* $(,)? })?),* $(,)?
    })*) => {$(
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* $variant $({ $($field: $type),* })?),*
        }

        impl Wire for $name {
            fn put(&self, out: &mut impl std::io::Write) -> std::io::Result<()> {
                match self {$(
                    Self::$variant $({ $($field),* })? => {
                        String::from(stringify!($variant)).put(out)?;
                        $($($field.put(out)?;)*)?
                    }
                )*}
                Ok(())
            }

            fn take(input: &mut impl std::io::Read) -> std::io::Result<Self> {
                match String::take(input)?.as_str() {
                    $(stringify!($variant) => Ok(Self::$variant $({ $($field: Wire::take(input)?),* })?),)*
                    _ => Err(std::io::ErrorKind::InvalidData.into()),
                }
            }
        }
    )*};
}

pub(super) use messages;
