//! A list whose elements are decoded from a cache entry on first access, so that a run pays only for those it uses.

use std::fmt;
use std::ops::Index;
use std::sync::{Arc, OnceLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, ser};

use super::tables::{Tables, get_current_tables, with_tables};

/// A list that is read like a `Vec`. Iterating decodes every element that it reaches.
pub struct LazyVec<T> {
    elements: Vec<OnceLock<T>>,
    /// The encoded elements, and the offset of each. A pushed element has none, since it is never decoded.
    bytes: Vec<u8>,
    offsets: Vec<usize>,
    tables: Arc<Tables>,
}

impl<T: DeserializeOwned> LazyVec<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.elements.len()
    }

    /// The element at `index`, if there is one.
    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        Some(self.elements.get(index)?.get_or_init(|| self.decode_element(index)))
    }

    /// The element at `index`, for editing.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        self.get(index)?;
        self.elements[index].get_mut()
    }

    /// The elements, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        (0..self.len()).map(|index| &self[index])
    }

    /// Adds an element at the end.
    pub fn push(&mut self, element: T) {
        self.elements.push(element.into());
    }

    #[cold]
    fn decode_element(&self, index: usize) -> T {
        with_tables(self.tables.clone(), || postcard::from_bytes(&self.bytes[self.offsets[index]..]))
            .expect("this executable wrote the entry, and its checksum was verified")
    }
}

impl<T> Default for LazyVec<T> {
    fn default() -> Self {
        Self { elements: Vec::new(), bytes: Vec::new(), offsets: Vec::new(), tables: Arc::default() }
    }
}

impl<T: DeserializeOwned> Index<usize> for LazyVec<T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.get(index).expect("the index is in range")
    }
}

impl<'a, T: DeserializeOwned> IntoIterator for &'a LazyVec<T> {
    type Item = &'a T;
    type IntoIter = Box<dyn Iterator<Item = &'a T> + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}

impl<T: DeserializeOwned + fmt::Debug> fmt::Debug for LazyVec<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

impl<T: DeserializeOwned + Serialize> Serialize for LazyVec<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut offsets, mut bytes) = (Vec::new(), Vec::new());
        for element in self.iter() {
            offsets.push(bytes.len());
            bytes.extend(postcard::to_vec(element).map_err(ser::Error::custom)?);
        }
        (offsets, bytes).serialize(serializer)
    }
}

impl<'de, T> Deserialize<'de> for LazyVec<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // postcard encodes a sequence of `u8` and a byte string alike.
        let (offsets, bytes) = <(Vec<usize>, &[u8])>::deserialize(deserializer)?;
        let elements = offsets.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { elements, bytes: bytes.to_vec(), offsets, tables: get_current_tables() })
    }
}
